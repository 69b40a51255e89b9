// SPDX-License-Identifier: GPL-2.0-or-later
/* Which compilers that can make sleds are installed. */
#include <dirent.h>
#include <fnmatch.h>
#include <unistd.h>

#include "ctl/binary/isa.h"
#include "ctl/doctor/doctor.h"

struct names {
	VEC(char *) all;
};

static int is_compiler(const struct dirent *entry)
{
	return !fnmatch(isa_native()->has_gcc_sleds ?
				"@(clang|gcc|rustc)?(-+([0-9.]))" :
				"@(clang|rustc)?(-+([0-9.]))",
			entry->d_name, FNM_EXTMATCH);
}

static void add_once(struct names *names, const char *name)
{
	vec_for_each(known, &names->all)
		if (!strcmp(*known, name))
			return;
	vec_push(&names->all, xstrdup(name));
}

static void search(const char *folder, struct names *names)
{
	struct dirent **entries __free = NULL;
	int count = scandir(folder, &entries, is_compiler, versionsort);

	for (int i = 0; i < count; i++) {
		char *path __free = format("%s/%s", folder, entries[i]->d_name);

		if (!access(path, X_OK))
			add_once(names, entries[i]->d_name);
		free(entries[i]);
	}
}

void check_compilers(struct doctor *doctor, const char *search_path)
{
	char *folders __free = xstrdup(search_path), *rest = folders,
		      *list __free = NULL;
	struct names names = {};

	for (const char *folder; (folder = strsep(&rest, ":"));)
		search(folder, &names);

	vec_for_each(name, &names.all)
		append_listed(&list, *name);
	free_texts(names.all.items, names.all.count);
	if (list)
		doctor_note(doctor, "compilers", VERDICT_OK, NULL,
			    "%s; 'xtracectl flags' says how to build with each",
			    list);
	else
		doctor_note(
			doctor, "compilers", VERDICT_WARNING,
			isa_native()->has_gcc_sleds ?
				"install clang or gcc, or build elsewhere with 'xtracectl flags'" :
				"install clang, or build elsewhere with 'xtracectl flags'",
			"none on PATH, so programs cannot be given sleds here");
}
