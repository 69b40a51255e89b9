// SPDX-License-Identifier: GPL-2.0-or-later
/* The backend for machines without the module. See Documentation/backends.rst. */
#include <sys/random.h>

#include "ctl/backend/ptrace/guard.h"
#include "ctl/backend/ptrace/object.h"
#include "ctl/backend/ptrace/rings.h"
#include "ctl/util/units.h"
#include "trampolines/detour.h"
#include "trampolines/patch.h"

struct tracer {
	struct backend backend;
	struct pause pause;
	unsigned int batch_depth;
	/* By handle. */
	struct map objects;
	u32 last_handle;
	int rings_file;
	u64 strays;
	/* There is something to undo, and the guard knows. */
	bool attached;
};

/* What a job works on, and what it finds. */
struct job {
	struct tracer *tracer;
	struct object *object;
	u64 thread_pointer;
	u32 tid;
};

static struct tracer *to_tracer(struct backend *backend)
{
	return container_of(backend, struct tracer, backend);
}

static void resume(struct tracer *tracer)
{
	pause_end(&tracer->pause);
	tracer->backend.longest_pause_ns = tracer->pause.longest_ns;
}

static int run(int (*work)(void *context), struct job *job)
{
	struct tracer *tracer = job->tracer;
	int err = pause_run(&tracer->pause, work, job);

	if (err || !tracer->batch_depth)
		resume(tracer);
	return err;
}

static void ptrace_begin_batch(struct backend *backend)
{
	to_tracer(backend)->batch_depth++;
}

static void ptrace_end_batch(struct backend *backend)
{
	struct tracer *tracer = to_tracer(backend);

	if (!--tracer->batch_depth)
		resume(tracer);
}

static int ptrace_open(const struct process *process, struct backend **backend)
{
	struct tracer *tracer = xmalloc(sizeof(*tracer));

	*tracer = (struct tracer){
		.backend.ops = &ptrace_backend,
		.backend.process = process,
		.backend.wake_fd = -1,
		.pause.process = process,
		.rings_file = -1,
	};
	*backend = &tracer->backend;
	return 0;
}

static int note_attachment(struct tracer *tracer)
{
	int err = tracer->attached ? 0 : guard_watch(tracer->backend.process);

	tracer->attached = !err;
	return err;
}

static int sample_job(void *context)
{
	struct job *job = context;
	struct pause *pause = &job->tracer->pause;
	int err = pause_insist(pause);

	if (err)
		return err;
	vec_for_each(thread, &pause->hold.threads) {
		if (job->thread_pointer || !thread_can_run_code(*thread))
			continue;
		job->thread_pointer = (*thread)->registers.thread_pointer;
		job->tid = thread_status(*thread, "NSpid") ?:
							     (u32)(*thread)->tid;
	}
	return 0;
}

static int ptrace_sample_thread(struct backend *backend, u64 *pointer, u32 *tid)
{
	struct job job = { .tracer = to_tracer(backend) };
	int err = run(sample_job, &job);

	/* The caller goes on to read files, or waits for the target. */
	resume(job.tracer);
	*pointer = job.thread_pointer;
	*tid = job.tid;
	return err;
}

static int rings_job(void *context)
{
	struct tracer *tracer = ((struct job *)context)->tracer;

	tracer->rings_file =
		rings_create(&tracer->pause, &tracer->backend.rings);
	return min(tracer->rings_file, 0);
}

static int ptrace_map_rings(struct backend *backend,
			    const struct xtrace_rings *rings, u32 watermark)
{
	struct tracer *tracer = to_tracer(backend);
	__u64 *seed = &backend->rings.seed;
	int err;

	if (tracer->rings_file >= 0 || !xtrace_rings_valid(rings))
		return fail(-EINVAL, "cannot make %u rings of %s",
			    rings->nr_rings,
			    pretty_size(rings->ring_size).text);
	backend->rings = *rings;
	if (getrandom(seed, sizeof(*seed), GRND_INSECURE) != sizeof(*seed))
		*seed = now_ns();

	err = note_attachment(tracer);
	if (err)
		return err;
	err = run(rings_job, &(struct job){ .tracer = tracer });
	resume(tracer);
	return err ?: rings_populate(backend, tracer->rings_file);
}

static int add_job(void *context)
{
	struct job *job = context;
	struct pause *pause = &job->tracer->pause;
	struct object *object = job->object;
	int err = pause_settle(pause);

	err = err ?: object_locate(object, &pause->maps);
	if (err)
		return err;
	if (object->shared->reuse)
		return object_adopt(object, pause->process);
	err = pause_borrow(pause, NULL);
	return err   ?:
		       remote_map_arena(&pause->injector,
					&object->shared->arena);
}

static void free_object(void *memory)
{
	struct object *object = memory;

	vec_free(&object->ranges);
	free(object);
}

static int ptrace_add_object(struct backend *backend,
			     struct backend_object *shared)
{
	struct tracer *tracer = to_tracer(backend);
	const struct xtrace_arena *arena = &shared->arena;
	struct object *object;
	int err;

	if (xtrace_arena_has_detours(arena) &&
	    (!xtrace_detours_valid(arena) || (!arena->stubs && !shared->reuse)))
		return fail(
			-EINVAL,
			"cannot put detours into process %d: their table makes no sense",
			backend->process->pid);

	object = xcalloc(1, sizeof(*object));
	object->shared = shared;
	err = note_attachment(tracer);
	err = err ?: run(add_job, &(struct job){ tracer, object, 0, 0 });
	if (err) {
		free_object(object);
		return err;
	}

	/* Those so far were another attachment's. */
	object_take_strays(object, backend->process);
	shared->handle = ++tracer->last_handle;
	map_put(&tracer->objects, shared->handle, object);
	return 0;
}

#define UNSTOPPABLE \
	"a debugger, a seccomp filter or a transfer keeps a thread from being stopped"

static const char *why_unsafe(const struct job *job)
{
	if (xtrace_arena_has_detours(&job->object->shared->arena))
		return "its instructions could be in use meanwhile, as " UNSTOPPABLE;
	return "it could be unloaded meanwhile, as " UNSTOPPABLE;
}

static const char *library_name(const struct job *job)
{
	const struct maps *maps = &job->tracer->pause.maps;

	vec_for_each(mapping, &maps->mappings)
		if (mapping->inode == job->object->shared->inode)
			return mapping->path;
	return "a library";
}

static int patch_job(void *context)
{
	struct job *job = context;
	int err = object_patch(job->object, &job->tracer->pause);

	if (err != -EBUSY)
		return err;
	return fail(
		err,
		"cannot patch %s in process %d: %s; try again, leave it out with --object, or use the kernel module (--backend kmod)",
		library_name(job), job->tracer->pause.process->pid,
		why_unsafe(job));
}

static int ptrace_patch(struct backend *backend, struct backend_object *shared,
			const u8 *modes, u8 *results)
{
	struct tracer *tracer = to_tracer(backend);
	struct xtrace_arena *arena = &shared->arena;
	struct job job = {
		.tracer = tracer,
		.object = map_get(&tracer->objects, shared->handle),
	};
	int err;

	if (!job.object ||
	    xtrace_patch_request(arena, 0, xtrace_arena_sites(arena), modes))
		return fail(-EINVAL, "cannot patch: no such object or mode");
	err = run(patch_job, &job);
	for (u32 i = 0; results && i < xtrace_arena_sites(arena); i++)
		results[i] = arena->sites[i].result;
	return err;
}

static int restore_job(void *context)
{
	struct job *job = context;
	pid_t pid = job->tracer->pause.process->pid;
	int err;

	xtrace_patch_request_restore(&job->object->shared->arena);
	err = object_patch(job->object, &job->tracer->pause);
	if (err != -EBUSY)
		return err;
	/* Its arena is disarmed, so this is no error. */
	worker_warn(format(
		"%s keeps its idle patches: %s; 'xtracectl detach %d' removes them later",
		library_name(job), why_unsafe(job), pid));
	return 0;
}

static int ptrace_remove_object(struct backend *backend,
				struct backend_object *shared)
{
	struct tracer *tracer = to_tracer(backend);
	struct object *object = map_remove(&tracer->objects, shared->handle);
	int err;

	if (!object)
		return 0;
	if (object_has_arena(object, backend->process))
		arena_disarm(backend->process, shared->arena.address);
	err = run(restore_job, &(struct job){ tracer, object, 0, 0 });
	tracer->strays += object_take_strays(object, backend->process);
	free_object(object);
	return err;
}

static int ptrace_arm(struct backend *backend)
{
	const struct process *process = backend->process;

	if (!backend->ring_memory)
		return fail(-ENOBUFS, "cannot record without rings");

	map_for_each(slot, &to_tracer(backend)->objects) {
		struct object *object = slot->value;
		int err = object->armed ?
				  0 :
				  object_arm(object, process, &backend->rings);

		if (err == -ESRCH)
			return err;
		if (err)
			return fail(
				err,
				"cannot record in process %d (%s): it has unmapped our trampolines",
				process->pid, process->comm);
	}
	return 0;
}

static int ptrace_fetch_strays(struct backend *backend)
{
	struct tracer *tracer = to_tracer(backend);

	map_for_each(slot, &tracer->objects)
		tracer->strays +=
			object_take_strays(slot->value, backend->process);
	return 0;
}

static u64 ptrace_count_strays(struct backend *backend)
{
	return to_tracer(backend)->strays;
}

/* One failure must not keep the rest from being undone. */
static int detach_job(void *context)
{
	struct job *job = context;
	struct tracer *tracer = job->tracer;
	int err = rings_remove(&tracer->pause, tracer->rings_file >= 0 ?
						       &tracer->backend.rings :
						       NULL);

	map_for_each(slot, &tracer->objects) {
		int restore_err;

		job->object = slot->value;
		restore_err = restore_job(job);
		err = err ?: restore_err;
	}
	return err;
}

/* Unmapping their pages would take the borrowed thread most of the pause. */
static void empty_rings(struct tracer *tracer)
{
	const struct process *process = tracer->backend.process;

	map_for_each(slot, &tracer->objects) {
		struct object *object = slot->value;

		if (object_has_arena(object, process))
			arena_disarm(process, object->shared->arena.address);
	}
	rings_discard(&tracer->backend, tracer->rings_file);
}

static int ptrace_detach(struct backend *backend)
{
	struct tracer *tracer = to_tracer(backend);
	int err;

	if (tracer->rings_file >= 0)
		empty_rings(tracer);
	err = run(detach_job, &(struct job){ .tracer = tracer });
	resume(tracer);
	map_release(&tracer->objects, free_object);
	if (tracer->attached)
		guard_forget(backend->process);
	tracer->attached = false;
	return err;
}

static void ptrace_close(struct backend *backend)
{
	struct tracer *tracer = to_tracer(backend);

	if (tracer->attached)
		ptrace_detach(backend);
	resume(tracer);
	if (tracer->rings_file >= 0)
		rings_release(backend, tracer->rings_file);
	free(tracer);
}

const struct backend_ops ptrace_backend = {
	.name = "ptrace",
	.open = ptrace_open,
	.sample_thread = ptrace_sample_thread,
	.map_rings = ptrace_map_rings,
	.add_object = ptrace_add_object,
	.remove_object = ptrace_remove_object,
	.patch = ptrace_patch,
	.arm = ptrace_arm,
	.count_strays = ptrace_count_strays,
	.fetch_strays = ptrace_fetch_strays,
	.detach = ptrace_detach,
	.close = ptrace_close,
	.begin_batch = ptrace_begin_batch,
	.end_batch = ptrace_end_batch,
};
