// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/finding/identify.h"

#define MAX_USUAL_VALUES 65536
/* A value sets stalls apart if this many have it, and so many of them, but few others. */
#define APART_STALLS 3
#define APART_SHARE  0.8
#define USUAL_SHARE  0.2

static u64 key_of(const struct captured *value)
{
	return captured_hash(value) * UINT64_C(0xbf58476d1ce4e5b9) +
	       value->label;
}

/* Returns the new count. */
static uintptr_t count_up(struct map *counts, u64 key)
{
	uintptr_t count = (uintptr_t)map_get(counts, key) + 1;

	map_put(counts, key, (void *)count);
	return count;
}

void usual_values_add(struct usual_values *usual, const struct clues *identity)
{
	vec_for_each(clue, &identity->list) {
		u64 key = key_of(clue->value);

		if (usual->counts.count < MAX_USUAL_VALUES ||
		    map_get(&usual->counts, key))
			count_up(&usual->counts, key);
		else
			usual->nr_uncounted++;
	}
}

static double usual_share(const struct stalls *stalls,
			  const struct captured *value)
{
	u64 count = (uintptr_t)map_get(&stalls->usual.counts, key_of(value)) ?:
			    stalls->usual.nr_uncounted;

	return stalls->nr_ordinary ?
		       (double)count / (double)stalls->nr_ordinary :
		       1;
}

static struct named_value name_value(const struct groups *groups,
				     const struct captured *value)
{
	return (struct named_value){
		xstrdup(captured_name(groups->paths->catalog, value)),
		captured_copy(value)
	};
}

static void find_apart(struct incident *incident, const struct groups *groups,
		       const struct group *group)
{
	const struct captured *best = NULL;
	struct map counts = {};
	u64 most = 0;

	vec_for_each(verdict, &group->verdicts)
		vec_for_each(clue, &verdict->stall->identity.list) {
			u64 count = count_up(&counts, key_of(clue->value));

			if (count <= most || captured_is_null(clue->value) ||
			    usual_share(groups->stalls, clue->value) >
				    USUAL_SHARE)
				continue;
			most = count;
			best = clue->value;
		}
	map_release(&counts, NULL);
	if (!best || most < APART_STALLS ||
	    (double)most < APART_SHARE * (double)group->verdicts.count)
		return;
	incident->apart = name_value(groups, best);
	incident->apart_calls = most;
	incident->apart_usual_share = usual_share(groups->stalls, best);
}

/* A span that was long in a queue is only the victim of another. */
static u64 worked_ns(const struct stall *stall)
{
	return stall_ns(stall) - stall->queued_ns;
}

void incident_identify(struct incident *incident, const struct groups *groups,
		       const struct group *group)
{
	const struct stall *worst = group->verdicts.items->stall;

	vec_for_each(verdict, &group->verdicts) {
		incident->queued_ns += verdict->stall->queued_ns;
		incident->worked_ns += worked_ns(verdict->stall);
		if (worked_ns(verdict->stall) > worked_ns(worst))
			worst = verdict->stall;
	}
	vec_for_each(clue, &worst->identity.list) {
		if (clue->value->label == NO_LABEL)
			incident->payload = captured_copy(clue->value);
		else
			vec_push(&incident->captured,
				 name_value(groups, clue->value));
	}
	find_apart(incident, groups, group);
}

static void release_value(struct named_value *named)
{
	free(named->name);
	free(named->value);
}

void incident_release_values(struct incident *incident)
{
	vec_for_each(named, &incident->captured)
		release_value(named);
	vec_free(&incident->captured);
	release_value(&incident->apart);
	free(incident->payload);
}
