// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking the objects that are due from planned to patched. */
#include "ctl/record/source/sleds/object.h"

/* Registering fails for a library that is being unloaded, or a bad table. */
#define MISSES_ALLOWED 2

static int install(struct object *object, struct tracee *tracee)
{
	int err = object_register(object, tracee);

	if (!err) {
		object->nr_misses = 0;
		object->is_new = true;
		return object_switch(object, tracee, NULL, CHANGE_BY_USER);
	}
	if (err != -ENXIO)
		return err;

	object_unregister(object, tracee);
	if (object->nr_misses++ < MISSES_ALLOWED && tracee->complete_ns) {
		tracee->must_scan = true;
		return 0;
	}
	object->refused = true;
	tracee_warn(
		tracee,
		"%s is not traced: its sleds are not in a private, executable mapping of that file",
		object->binary->path);
	return 0;
}

/* Once recording runs, one library's trouble does not end it. */
static int forgive(struct object *object, struct tracee *tracee, int err)
{
	if (!err || err == -ESRCH || !tracee->complete_ns)
		return err;
	tracee_report(tracee, err);
	if (object->registered)
		object_unregister(object, tracee);
	object->due = false;
	object->refused = true;
	return 0;
}

int objects_install(struct objects *objects, struct tracee *tracee)
{
	bool any = false;
	int err;

	for_each_object(object, objects)
		any |= object->due;
	if (!any)
		return 0;

	err = tracee_connect(tracee);
	for_each_object(object, objects)
		if (!err && object->due)
			err = forgive(object, tracee,
				      object_plan(object, &tracee->plan));
	if (!err)
		err = tracee_map_rings(tracee);
	if (err)
		return err;

	tracee_begin_batch(tracee);
	for_each_object(object, objects)
		if (!err && object->due)
			err = forgive(object, tracee, install(object, tracee));
	err = tracee_end_batch(tracee, err);
	for_each_object(object, objects) {
		if (!err && object->due && object->registered)
			object_post_sentinel(object, tracee);
		object->due = false;
	}
	return err;
}
