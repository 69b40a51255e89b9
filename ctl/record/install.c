// SPDX-License-Identifier: GPL-2.0-or-later
/* Putting rings, arenas and patches into a process, and arming them. */
#include "ctl/bpf/tap.h"
#include "ctl/process/libc.h"
#include "ctl/record/attachment.h"
#include "ctl/record/drain/ring_size.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/* A traced parent may have passed on patches that this tracer does not want. */
static bool may_be_patched(const struct attachment *attachment,
			   const struct object *object)
{
	vec_for_each(known, &attachment->arenas.known)
		for_each_part(part, object)
			if (known->header.nr_sleds ==
			    part->placed.arena.header.nr_sleds)
				return !attachment->stream.backend;
	return false;
}

static bool is_due(const struct attachment *attachment,
		   const struct object *object)
{
	if (object->binary->listing)
		return false;
	return object->mapped && !object->registered && !object->refused &&
	       (object->nr_wanted || object == attachment->dotnet.profiler ||
		may_be_patched(attachment, object));
}

static bool needs_atomics(const struct attachment *attachment)
{
	for_each_object(object, &attachment->loaded)
		if (object->mapped && object->binary->shares_memory)
			return true;
	return false;
}

static int choose_protocol(struct attachment *attachment)
{
	struct backend *backend = attachment->backend;
	struct thread_layout layout;
	u64 pointer;
	u32 tid;
	int err;

	err = backend->ops->sample_thread(backend, &pointer, &tid) ?:
		      thread_layout_find(&attachment->process,
					 &attachment->maps, pointer, tid,
					 &layout);
	if (err)
		return err;

	attachment->threads.stale_tid = layout.stale_tid;
	attachment->threads.true_tid = tid;
	attachment->plan.tid_offset = layout.tid_offset;
	attachment->plan.protocol = XTRACE_PROTOCOL_ATOMIC;
	if (layout.has_rseq && !needs_atomics(attachment)) {
		attachment->plan.protocol = XTRACE_PROTOCOL_RSEQ;
		attachment->plan.rseq_offset = layout.rseq_offset;
	}
	return 0;
}

/* Each backend uses only its own again, and the module's are shared. */
static u64 find_parked_rings(const struct attachment *attachment, u64 size)
{
	bool shared = attachment->backend->ops == &kmod_backend;

	vec_for_each(mapping, &attachment->maps.mappings)
		if (strstr(mapping->path, XTRACE_PARKED_NAME) &&
		    mapping->shared == shared &&
		    mapping->end - mapping->start - size < XTRACE_ARENA_PAGE)
			return mapping->start;
	return 0;
}

/* The recorder drains after every wake-up. */
static void on_filling(struct watch *watch)
{
}

static int map_rings(struct attachment *attachment)
{
	struct attachment_context *context = attachment->context;
	struct xtrace_rings rings = { .protocol = attachment->plan.protocol };
	struct backend *backend = attachment->backend;
	int err;

	err = rings_choose_shape(&attachment->process,
				 attachment->loaded.risks[RISK_LOCKS_ALL] &&
					 !context->options->force_sleds,
				 context->options->ring_size,
				 context->ring_bytes, &rings);
	if (err)
		return err;
	if (rings.protocol == XTRACE_PROTOCOL_ATOMIC)
		rings.address = find_parked_rings(attachment,
						  xtrace_rings_size(&rings));
	err = backend->ops->map_rings(backend, &rings, rings.ring_size / 4);
	if (err)
		return err;

	stream_connect(&attachment->stream, backend);
	context->ring_bytes += xtrace_rings_size(&rings);
	attachment->filling = (struct watch){ backend->wake_fd, on_filling };
	if (backend->wake_fd >= 0)
		return loop_add(context->loop, &attachment->filling);
	return 0;
}

static int connect_backend(struct attachment *attachment)
{
	const struct backend_ops *ops =
		attachment->context->options->backend_ops;
	int err;

	if (!attachment->backend) {
		err = ops->open(&attachment->process, &attachment->backend);
		if (err) {
			attachment->backend = NULL;
			return err;
		}
	}
	if (!attachment->plan.protocol)
		return choose_protocol(attachment);
	if (attachment->plan.protocol == XTRACE_PROTOCOL_RSEQ &&
	    needs_atomics(attachment))
		return -ERESTART;
	return 0;
}

/* Registering can fail for a library that is being unloaded, or a bad table. */
static int explain_unmapped(struct attachment *attachment,
			    struct object *object)
{
	if (++object->nr_misses < 3 && attachment->complete_ns) {
		attachment->must_scan = true;
		return 0;
	}
	object->refused = true;
	pr_warn("%s is not traced: its sleds are not in a private, executable mapping of that file",
		object->binary->path);
	return 0;
}

static int install_object(struct attachment *attachment, struct object *object)
{
	struct backend *backend = attachment->backend;
	int err;

	attachment->arenas.may_block_heap =
		attachment->context->options->force_sleds;
	err = object_register(object, backend, &attachment->arenas,
			      &attachment->maps);
	if (err == -ENXIO)
		return explain_unmapped(attachment, object);
	if (err)
		return err;
	object->nr_misses = 0;
	object->awaits_arming = true;
	return object_switch(object, backend, &attachment->family->selection,
			     NULL, CHANGE_BY_USER);
}

/* Once recording runs, one library's trouble does not end it. */
static int forgive(struct attachment *attachment, struct object *object,
		   int err)
{
	if (!err || err == -ESRCH || !attachment->complete_ns)
		return err;
	if (object->registered)
		object_unregister(object, attachment->backend);
	object->awaits_arming = false;
	object->refused = true;
	return 0;
}

static int install_objects(struct attachment *attachment)
{
	struct backend *backend = attachment->backend;
	int err = 0;

	if (backend->ops->begin_batch)
		backend->ops->begin_batch(backend);
	for_each_object(object, &attachment->loaded)
		if (!err && object->due)
			err = forgive(attachment, object,
				      install_object(attachment, object));
	if (backend->ops->end_batch)
		backend->ops->end_batch(backend);
	site_map_reset(&attachment->loaded.sleds);
	return err;
}

static int plan_objects(struct attachment *attachment)
{
	for_each_object(object, &attachment->loaded) {
		int err = object->due ? object_plan(object, &attachment->plan) :
					0;

		if (forgive(attachment, object, err))
			return err;
		object->due &= !err;
	}
	return 0;
}

static int check_risks(const struct attachment *attachment)
{
	const struct record_options *options = attachment->context->options;
	const struct backend_ops *ops = options->backend_ops;
	const char *const *risks = attachment->loaded.risks;
	pid_t pid = attachment->process.pid;

	if (options->force_sleds)
		return 0;
	if (risks[RISK_PATCHES_ITSELF])
		return fail(
			-EPERM,
			"tracing could crash process %d, since %s can call __xray_patch() or a function like it, which write over live sleds; link it without XRay's runtime, as 'xtracectl flags' does, or give --force-sleds if it will not patch meanwhile",
			pid, risks[RISK_PATCHES_ITSELF]);
	if (risks[RISK_STOPS_COUNTER] &&
	    !(ops->guards_counter && ops->guards_counter()))
		return fail(
			-EPERM,
			"tracing could crash process %d, since %s can turn off the cycle counter, with PR_SET_TSC or strict seccomp; use the module on a kernel with kprobes, or give --force-sleds if it will not do so meanwhile",
			pid, risks[RISK_STOPS_COUNTER]);
	return 0;
}

int attachment_install(struct attachment *attachment)
{
	int err = probes_install(attachment);
	bool any = false;

	if (err)
		return err;
	for_each_object(object, &attachment->loaded) {
		object->due = is_due(attachment, object);
		any |= object->due;
	}
	/* A library without sleds may bring a risk to those that are live. */
	err = any || attachment->backend ? check_risks(attachment) : 0;
	if (err || !any)
		return err;

	err = connect_backend(attachment) ?: plan_objects(attachment);
	if (!err && !attachment->stream.backend)
		err = map_rings(attachment);
	err = err ?: install_objects(attachment);
	/* Recording starts with all methods ready, if it has yet to start. */
	return err ?: attachment->complete_ns ? 0 : dotnet_settle(attachment);
}

int attachment_arm(struct attachment *attachment)
{
	struct gap gap = { .cause = GAP_LATE };
	int err = tap_join(attachment->context->tap, attachment);
	bool any = false;

	if (err)
		return err;
	probes_arm(attachment);
	for_each_object(object, &attachment->loaded)
		any |= object->awaits_arming;
	err = any ? attachment->backend->ops->arm(attachment->backend) : 0;
	if (err)
		return err;

	gap.end = now_ns();
	for_each_object(object, &attachment->loaded) {
		if (object->awaits_arming && object->nr_live &&
		    !object->binary->mailbox) {
			gap.object = binary_object(object->binary);
			if (attachment->complete_ns)
				stream_note_gap(&attachment->stream,
						attachment->complete_ns, &gap);
		}
		object->awaits_arming = false;
	}
	return dotnet_switch(attachment);
}
