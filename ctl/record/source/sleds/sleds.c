// SPDX-License-Identifier: GPL-2.0-or-later
/* The source for functions that the compiler has given sleds. */
#include "ctl/record/source/sleds/object.h"

struct sleds {
	struct source source;
	struct objects objects;
};

static struct objects *objects_of(const struct source *source)
{
	return &container_of(source, struct sleds, source)->objects;
}

/* A traced parent may have passed on patches that this tracer does not want. */
static bool may_be_patched(const struct tracee *tracee,
			   const struct object *object)
{
	vec_for_each(known, &tracee->arenas.known)
		for_each_part(part, object)
			if (known->header.nr_sleds ==
			    part->placed.arena.header.nr_sleds)
				return !tracee->stream.backend;
	return false;
}

static void find_objects(struct source *source)
{
	for_each_object(object, objects_of(source))
		object->mapped = false;
	vec_for_each(file, &source->tracee->files)
		if (!file->is_taken && objects_get(objects_of(source), file))
			source->tracee->needs_atomics |=
				file->binary->shares_memory;
}

static int sleds_scan(struct source *source)
{
	struct tracee *tracee = source->tracee;

	find_objects(source);
	/* A program whose sled table is damaged was built to be traced by it. */
	tracee->is_instrumented |= objects_of(source)->list.count ||
				   (tracee->program && !tracee->program->image);
	for_each_object(object, objects_of(source)) {
		if (!object->mapped && object->registered)
			object_unregister(object, tracee);
		if (object->mapped && !object->chosen)
			object_choose(object, tracee->selection);
		object->due = object->mapped && !object->registered &&
			      !object->refused &&
			      (object->nr_wanted || object->nr_followed ||
			       may_be_patched(tracee, object));
	}
	return 0;
}

static void sleds_find_tails(struct source *source)
{
	objects_find_tails(objects_of(source), source->tracee);
}

static bool sleds_follow(struct source *source, const struct mapped_file *file,
			 u64 address)
{
	return objects_follow(objects_of(source), source->tracee, file,
			      address);
}

static int sleds_install(struct source *source)
{
	struct tracee *tracee = source->tracee;
	int err = objects_install(objects_of(source), tracee);

	for_each_object(object, objects_of(source))
		if (!err && object->registered && object->must_switch)
			err = object_switch(object, tracee, &tracee->stream,
					    CHANGE_BY_USER);
	return err;
}

static int sleds_arm(struct source *source)
{
	for_each_object(object, objects_of(source)) {
		if (object->is_new && object->nr_live)
			tracee_note_late(source->tracee, object->binary);
		object->is_new = false;
	}
	return 0;
}

/* Whether some patched text has been unmapped, or mapped afresh. */
static bool sleds_poll(struct source *source)
{
	struct tracee *tracee = source->tracee;
	bool changed = false;

	for_each_object(object, objects_of(source)) {
		u64 bytes;

		if (!object->sentinel)
			continue;
		if (!tracee_read(tracee, object->sentinel, &bytes,
				 sizeof(bytes)) &&
		    bytes == object->sentinel_bytes)
			continue;
		object_unregister(object, tracee);
		tracee_doubt_file(tracee, object->binary);
		changed = true;
	}
	return changed;
}

static int sleds_reselect(struct source *source, enum function_change why)
{
	struct tracee *tracee = source->tracee;
	int err = 0;

	for_each_object(object, objects_of(source)) {
		object_choose(object, tracee->selection);
		if (object->registered && !err)
			err = object_switch(object, tracee, &tracee->stream,
					    why);
	}
	return err;
}

static void sleds_release(struct source *source)
{
	objects_release(objects_of(source), source->tracee);
}

static u32 sleds_count_live(const struct source *source)
{
	u32 count = 0;

	for_each_object(object, objects_of(source))
		count += object->nr_live;
	return count;
}

static void sleds_survey(const struct source *source, struct survey *survey)
{
	for_each_object(object, objects_of(source))
		if (object->mapped)
			survey_add(survey, object->binary, object->nr_wanted);
}

static int sleds_explain_nothing(const struct source *source,
				 const struct survey *survey)
{
	const struct tracee *tracee = source->tracee;
	u64 nr_wanted = 0, nr_out_of_reach = 0;
	pid_t pid = tracee->process->pid;

	for_each_object(object, objects_of(source)) {
		nr_wanted += object->mapped ? object->nr_wanted : 0;
		nr_out_of_reach += object->nr_out_of_reach;
	}
	if (nr_wanted && nr_out_of_reach == nr_wanted)
		return fail(
			-ENOSPC,
			"none of the chosen functions of process %d is within a branch's range of free addresses; choose others",
			pid);
	if (nr_wanted)
		return fail(
			-EBUSY,
			"none of the chosen functions of process %d can be patched; remove what has changed their sleds",
			pid);
	if (survey->images.count || !tracee->program)
		return 0;
	if (tracee->program->image)
		return image_fail_no_sleds(tracee->program->image, NULL);
	return fail(-EBADMSG, "process %d has no usable sleds", pid);
}

static bool sleds_takes(const struct source *source, const struct binary *file,
			u64 address)
{
	return file->image && image_function_at(file->image, address) >= 0;
}

static bool sleds_explain_record(struct source *source, u32 number, u32 type,
				 struct site_meaning *meaning)
{
	return objects_explain_record(objects_of(source), source->tracee,
				      number, type, meaning);
}

static u32 sleds_function_at(struct source *source, u64 address)
{
	return objects_function_at(objects_of(source), source->tracee, address);
}

static u32 sleds_function_named(struct source *source, const char *symbol)
{
	return objects_function_named(objects_of(source), symbol);
}

static int sleds_restore(struct source *source)
{
	int count = 0;

	find_objects(source);
	for_each_object(object, objects_of(source)) {
		int result = object_restore(object, source->tracee);

		if (result < 0)
			return result;
		count += result;
	}
	return count;
}

static int sleds_list(struct listing *listing, struct mapped_file *file)
{
	struct image *image = file->binary->image;

	if (image && image->nr_sleds) {
		vec_push(&listing->images,
			 (struct listed_image){ image, NULL });
		listing->is_instrumented = true;
	} else if (image && !listing->why_empty.code) {
		listing->why_empty =
			error_take(image_fail_no_sleds(image, NULL));
	}
	return 0;
}

const struct source_ops sleds_source = {
	.size = sizeof(struct sleds),
	.scan = sleds_scan,
	.find_tails = sleds_find_tails,
	.follow = sleds_follow,
	.install = sleds_install,
	.arm = sleds_arm,
	.poll = sleds_poll,
	.reselect = sleds_reselect,
	.release = sleds_release,
	.count_live = sleds_count_live,
	.survey = sleds_survey,
	.explain_nothing = sleds_explain_nothing,
	.takes = sleds_takes,
	.explain_record = sleds_explain_record,
	.function_at = sleds_function_at,
	.function_named = sleds_function_named,
	.restore = sleds_restore,
	.list = sleds_list,
};
