// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/process/claim.h"
#include "ctl/record/attachment.h"
#include "ctl/record/restore.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/* A library may replace another of the very same size. */
#define POLLS_PER_SCAN	 50
#define POLLS_PER_NAMING 50

static void on_exit_of_process(struct watch *watch)
{
	struct attachment *attachment =
		container_of(watch, struct attachment, exited);

	if (!attachment->end)
		attachment->end = END_EXIT;
}

static int take_stock(struct attachment *attachment)
{
	const struct process *process = &attachment->process;
	struct maps maps;
	int err = maps_read(process, &maps);

	if (err)
		return err;
	arenas_find(process, &maps, &attachment->arenas);
	maps_release(&maps);

	/* Nobody else holds the claim, so its tracer has vanished. */
	if (arenas_armed(&attachment->arenas))
		err = restore_leftovers(process, &ptrace_backend);
	return min(err, 0);
}

int attachment_open(struct attachment_context *context, struct family *family,
		    struct process *process, struct attachment **result)
{
	struct attachment *attachment = xmalloc(sizeof(*attachment));
	struct ring_context rings = {
		.sleds = &attachment->loaded.sleds,
		.threads = &attachment->threads,
	};
	int err;

	*attachment = (struct attachment){
		.context = context,
		.family = family,
		.process = *process,
		.exited = { process->pidfd, on_exit_of_process },
		.filling.fd = -1,
		.must_scan = true,
		.opened_ns = now_ns(),
	};
	loaded_init(&attachment->loaded, &context->binaries);
	err = claim_take(process)	     ?:
		      take_stock(attachment) ?:
		      loop_add(context->loop, &attachment->exited);
	if (err) {
		attachment_close(attachment);
		return err;
	}

	rings.process = catalog_add_process(&context->catalog, process->pid,
					    process->comm);
	attachment->threads.catalog = &context->catalog;
	attachment->threads.process = rings.process;
	stream_init(&attachment->stream, &rings);
	*result = attachment;
	return 0;
}

static void warn_of_overwriting(const struct attachment *attachment)
{
	bool overwritten = attachment->backend->overwritten;

	for_each_object(object, &attachment->loaded)
		overwritten |= object_was_overwritten(object);
	if (overwritten)
		pr_warn("a breakpoint or XRay's runtime has overwritten a patched sled of process %d, so calls may be missing; if a debugger puts the patch back, 'xtracectl detach %d' removes it",
			attachment->process.pid, attachment->process.pid);
}

static int close_backend(struct attachment *attachment)
{
	struct attachment_context *context = attachment->context;
	struct backend *backend = attachment->backend;
	int err = backend->ops->detach(backend);

	warn_of_overwriting(attachment);
	if (attachment->filling.fd >= 0)
		loop_remove(context->loop, &attachment->filling);
	if (attachment->stream.backend)
		context->ring_bytes -=
			xtrace_rings_size(&attachment->stream.context.shape);
	context->longest_pause_ns =
		max(context->longest_pause_ns, backend->longest_pause_ns);
	backend->ops->close(backend);
	return err == -ESRCH ? 0 : err;
}

int attachment_close(struct attachment *attachment)
{
	int err;

	probes_release(&attachment->probes);
	err = attachment->backend ? close_backend(attachment) : 0;
	loop_remove(attachment->context->loop, &attachment->exited);
	attachment->family->events += attachment->stream.events;
	attachment->family->lost += attachment->stream.lost;
	dotnet_release(attachment);
	stream_release(&attachment->stream);
	threads_release(&attachment->threads);
	arenas_release(&attachment->arenas);
	loaded_release(&attachment->loaded);
	maps_release(&attachment->maps);
	process_close(&attachment->process);
	free(attachment);
	return err;
}

/* Kilobytes of executable mappings: cheaper to ask for than the maps. */
static u64 read_code_size(const struct process *process)
{
	char *status = proc_read_file(process->memory_dir, "status");
	u64 program = 0, libraries = 0;

	if (status) {
		proc_status_number(status, "VmExe", &program);
		proc_status_number(status, "VmLib", &libraries);
	}
	free(status);
	return program + libraries;
}

static bool rings_are_mapped(const struct attachment *attachment)
{
	const struct xtrace_rings *rings = &attachment->stream.context.shape;
	u64 end = rings->address + xtrace_rings_size(rings);

	for (u64 at = rings->address; at < end;) {
		const struct mapping *mapping =
			maps_find(&attachment->maps, at);

		if (!mapping || !mapping->writable ||
		    !strstr(mapping->path, XTRACE_RINGS_NAME) ||
		    mapping->offset != mapping->start - rings->address)
			return false;
		at = mapping->end;
	}
	return true;
}

static int read_maps(struct attachment *attachment)
{
	const struct process *process = &attachment->process;
	struct gap gap = { .cause = GAP_DAMAGE, .object = NO_OBJECT };
	u64 since = attachment->scanned_ns;
	int err;

	attachment->scanned_ns = now_ns();
	attachment->code_size = read_code_size(process);
	maps_release(&attachment->maps);
	err = maps_read(process, &attachment->maps);
	/* After an exec, those would be another program's maps. */
	if (err || process_memory_is_gone(process))
		return err ?: -ESRCH;
	if (rings_are_mapped(attachment))
		return 0;

	gap.end = now_ns();
	stream_note_gap(&attachment->stream, since, &gap);
	return fail(
		-EFAULT,
		"process %d has unmapped or remapped its rings, so its trace is damaged and ends here",
		process->pid);
}

/* A process cannot change while this stands still. */
static u64 progress_of(const struct attachment *attachment)
{
	return attachment->cpu_ns + attachment->stream.events;
}

int attachment_scan(struct attachment *attachment)
{
	struct loaded *loaded = &attachment->loaded;
	int err = read_maps(attachment);

	if (err)
		return err;
	attachment->must_scan = false;
	attachment->scanned_progress = progress_of(attachment);
	loaded_scan(loaded, &attachment->process, &attachment->maps);
	err = dotnet_scan(attachment);
	if (err)
		return err;
	for_each_object(object, loaded) {
		if (!object->mapped && object->registered)
			object_unregister(object, attachment->backend);
		if (object->mapped && !object->chosen)
			object_choose(object, &attachment->family->selection);
	}
	return probes_scan(attachment);
}

static bool libraries_changed(struct attachment *attachment)
{
	bool changed = read_code_size(&attachment->process) !=
		       attachment->code_size;

	for_each_object(object, &attachment->loaded) {
		if (!object_lost_its_text(object, &attachment->process))
			continue;
		object_unregister(object, attachment->backend);
		loaded_doubt(&attachment->loaded, object);
		changed = true;
	}
	return changed;
}

static void on_thread_end(void *stream, u32 tid)
{
	stream_note_thread_end(stream, tid);
}

static void refresh_threads(struct attachment *attachment)
{
	threads_refresh(&attachment->threads, &attachment->process,
			on_thread_end, &attachment->stream);
	attachment->next_naming_ns =
		now_ns() + POLLS_PER_NAMING * attachment->context->poll_ns;
}

static void take_error(struct attachment *attachment, int err)
{
	if (err == -ERESTART)
		attachment->end = END_RESTART;
	else if (err == -EAGAIN || err == -ESRCH)
		attachment->must_scan = true;
	else if (err)
		attachment->end = END_FAILURE;
}

static bool scan_is_due(const struct attachment *attachment, u64 now)
{
	return attachment->must_scan ||
	       (progress_of(attachment) != attachment->scanned_progress &&
		now - attachment->scanned_ns >
			POLLS_PER_SCAN * attachment->context->poll_ns);
}

static bool has_slept(struct attachment *attachment, u64 now)
{
	u64 before = attachment->polled_progress,
	    since_ns = attachment->polled_ns;

	attachment->polled_progress = progress_of(attachment);
	attachment->polled_ns = now;
	if (attachment->polled_progress != before || !attachment->cpu_ns ||
	    scan_is_due(attachment, now))
		return false;
	/* Not until now: a running thread's CPU time lags by a tick. */
	attachment->complete_ns = max(attachment->complete_ns, since_ns);
	return true;
}

/* Calls since the last poll that found all well may be missing. */
static bool check_counter(struct attachment *attachment)
{
	struct backend *backend = attachment->stream.backend;
	struct gap gap = { now_ns(), 0, GAP_LOST, NO_OBJECT };

	if (!backend || !backend->ops->lost_counter ||
	    !backend->ops->lost_counter(backend))
		return true;
	stream_note_gap(&attachment->stream, attachment->complete_ns, &gap);
	log_message(
		LOG_LEVEL_ERROR,
		"process %d has turned off the cycle counter, with PR_SET_TSC or strict seccomp, so its trace ends here",
		attachment->process.pid);
	attachment->end = END_FAILURE;
	return false;
}

void attachment_poll(struct attachment *attachment)
{
	const struct process *process = &attachment->process;
	u64 now = now_ns();
	int err = 0;

	if (attachment->end || has_slept(attachment, now) ||
	    !check_counter(attachment))
		return;
	attachment->stream.may_have_strays = true;
	if (process_memory_is_gone(process)) {
		attachment->end = process_is_exiting(process) ? END_EXIT :
								END_EXEC;
		return;
	}

	if (libraries_changed(attachment) || dotnet_has_news(attachment) ||
	    scan_is_due(attachment, now))
		err = attachment_scan(attachment)	     ?:
			      attachment_install(attachment) ?:
			      attachment_arm(attachment);
	take_error(attachment, err);
	if (!err)
		attachment->complete_ns = now;

	if (attachment->threads.has_news || now >= attachment->next_naming_ns)
		refresh_threads(attachment);
}

void attachment_reselect(struct attachment *attachment,
			 enum function_change why)
{
	const struct selection *selection = &attachment->family->selection;
	int err = 0;

	if (attachment->end)
		return;
	for_each_object(object, &attachment->loaded) {
		object_choose(object, selection);
		if (object->registered && !err)
			err = object_switch(object, attachment->backend,
					    selection, &attachment->stream,
					    why);
	}
	probes_reselect(&attachment->probes);
	site_map_reset(&attachment->loaded.sleds);
	take_error(attachment, err);

	/* Objects that had no function wanted until now. */
	attachment->must_scan = true;
	attachment->dotnet.why = why;
	attachment_poll(attachment);
	if (why == CHANGE_BY_USER && !attachment->end)
		take_error(attachment, dotnet_settle(attachment));
}

void attachment_wind_up(struct attachment *attachment)
{
	if (attachment->end != END_FAILURE)
		check_counter(attachment);
	if (attachment->end == END_DETACH && attachment->stream.backend &&
	    read_maps(attachment) == -EFAULT)
		attachment->end = END_FAILURE;
	if (attachment->end != END_EXIT && attachment->end != END_EXEC)
		refresh_threads(attachment);
	attachment->stream.ending = true;
}

u32 attachment_count_live(const struct attachment *attachment)
{
	u32 count = probes_count_live(&attachment->probes);

	for_each_object(object, &attachment->loaded)
		count += object->binary->mailbox ? 0 : object->nr_live;
	return count;
}
