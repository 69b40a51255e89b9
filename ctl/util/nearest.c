// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>

#include "ctl/util/alloc.h"
#include "ctl/util/nearest.h"

#define WANTED_LIMIT 64
#define NAME_LIMIT   256

/*
 * The fewest edits that turn @wanted into some part of @name, whatever the
 * case. Among equals, a name with less besides that part is nearer.
 */
static unsigned int distance(const char *wanted, const char *name)
{
	unsigned int length = strnlen(wanted, WANTED_LIMIT), least;
	unsigned int name_length = strnlen(name, NAME_LIMIT - 1);
	unsigned int edits[WANTED_LIMIT + 1] = {};

	for (unsigned int i = 0; i < length; i++)
		edits[i + 1] = edits[i] + (wanted[i] != '*');
	least = edits[length];

	for (unsigned int n = 0; n < name_length; n++) {
		unsigned int diagonal = 0;

		for (unsigned int i = 0; i < length; i++) {
			unsigned int gap = min(edits[i], edits[i + 1]);
			bool same = wanted[i] == '?' ||
				    tolower((u8)wanted[i]) ==
					    tolower((u8)name[n]);
			unsigned int swap = diagonal + !same;

			diagonal = edits[i + 1];
			edits[i + 1] = wanted[i] == '*' ? gap :
							  min(gap + 1, swap);
		}
		least = min(least, edits[length]);
	}
	return least * NAME_LIMIT + name_length;
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	unsigned int far = distance(nearest->wanted, name);

	for (size_t i = 0; i < NEAREST_NAMES; i++) {
		__typeof__(&nearest->best[0]) place = &nearest->best[i];

		if (place->name && !strcmp(place->name, name))
			return;
		if (place->name && place->distance <= far)
			continue;
		free(nearest->best[NEAREST_NAMES - 1].name);
		memmove(place + 1, place,
			(NEAREST_NAMES - 1 - i) * sizeof(*place));
		place->name = xstrdup(name);
		place->distance = far;
		return;
	}
}

char *nearest_finish(struct nearest *nearest)
{
	char *list = nearest->best[0].name;

	for (size_t i = 1; i < NEAREST_NAMES && nearest->best[i].name; i++) {
		append_listed(&list, nearest->best[i].name);
		free(nearest->best[i].name);
	}
	return list;
}
