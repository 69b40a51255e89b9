// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking the files that are due from planned to patched. */
#include "ctl/record/source/detours/loaded.h"

/* Registering fails for a library that is being unloaded. */
#define MISSES_ALLOWED 2

static bool will_reuse(struct source *source, const struct known_arena *known)
{
	for_each_loaded(loaded, source)
		if ((*loaded)->due &&
		    loaded_will_reuse(*loaded, source->tracee, known))
			return true;
	return false;
}

/* Close what a parent's tracer, or a dead one, has left open in other arenas. */
int detours_restore(struct source *source)
{
	struct tracee *tracee = source->tracee;
	int count = 0;

	vec_for_each(known, &tracee->arenas.known) {
		int result;

		if (!known->header.nr_detours || will_reuse(source, known) ||
		    hook_inherited(tracee, known))
			continue;
		result =
			tracee_open_backend(tracee) ?:
				tracee_unlocked(tracee, backend_restore_detours(
								tracee->backend,
								known));
		if (result < 0)
			return result;
		count += result;
	}
	to_detours(source)->is_clean = true;
	return count;
}

/* Once recording runs, one library's trouble does not end it. */
static int forgive(struct loaded *loaded, struct tracee *tracee, int err)
{
	const char *path = loaded->view->path;

	if (!err || err == -ESRCH)
		return err;
	if (err == -ENXIO && loaded->nr_misses++ < MISSES_ALLOWED &&
	    tracee->complete_ns) {
		loaded_unload(loaded, tracee);
		tracee->must_scan = true;
		return 0;
	}
	/* The user has not asked for what is only followed. */
	if (!loaded->nr_wanted && !loaded->nr_live)
		error_take(err);
	else if (err == -ENXIO)
		tracee_warn(
			tracee,
			"%s is not traced: its code is not in a private, executable mapping of that file",
			path);
	else if (err == -ERANGE || err == -ENOBUFS)
		tracee_warn(
			tracee,
			"%s is not traced%s: process %d has no room for trampolines within a jump's range of it, clear of its heap and stack; choose fewer functions with -f",
			path, loaded->nr_live ? " any further" : "",
			tracee->process->pid);
	else if (tracee->complete_ns)
		tracee_report(tracee, err);
	else
		return err;
	/* What is live stays so, and known: a debugger may only be in the way for now. */
	if (err == -ENXIO)
		loaded_unregister(loaded, tracee);
	loaded->refused = true;
	loaded->due = false;
	return 0;
}

static int install_due(struct source *source)
{
	struct detours *detours = to_detours(source);
	struct tracee *tracee = source->tracee;
	int err = detours->is_clean ? 0 : min(detours_restore(source), 0);

	for_each_loaded(item, source) {
		struct loaded *loaded = *item;
		int result;

		if (err || !loaded->due)
			continue;
		result = loaded_switch(loaded, tracee, detours->why);
		if (!result) {
			loaded->due = false;
			loaded->nr_misses = 0;
		}
		err = forgive(loaded, tracee, result);
	}
	return err;
}

int detours_install(struct source *source)
{
	struct tracee *tracee = source->tracee;
	bool any = false;
	int err;

	for_each_loaded(loaded, source)
		any |= (*loaded)->due;
	if (!any)
		return install_due(source);

	err = tracee_connect(tracee);
	for_each_loaded(loaded, source)
		if (!err && (*loaded)->due)
			err = forgive(*loaded, tracee,
				      loaded_plan(*loaded, source));
	if (!err)
		err = tracee_map_rings(tracee);
	if (err)
		return err;

	tracee_begin_batch(tracee);
	return tracee_end_batch(tracee, install_due(source));
}

int detours_arm(struct source *source)
{
	for_each_loaded(item, source) {
		struct loaded *loaded = *item;

		if (!loaded->is_new || loaded->due || !loaded->mapped ||
		    (loaded->is_searched && !loaded->chosen))
			continue;
		if (loaded->nr_live)
			tracee_note_late(source->tracee, loaded->view);
		loaded->is_new = false;
	}
	return 0;
}
