// SPDX-License-Identifier: GPL-2.0-or-later
#include <time.h>

#include "ctl/bpf/tap.h"
#include "ctl/process/claim.h"
#include "ctl/record/members.h"
#include "ctl/record/restore.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define FOLLOW_TRIES 100

static u64 read_cpu_time(struct attachment *attachment)
{
	struct timespec time;

	if (!attachment->cpu_clock)
		clock_getcpuclockid(attachment->process.pid,
				    &attachment->cpu_clock);
	if (attachment->cpu_clock &&
	    !clock_gettime(attachment->cpu_clock, &time))
		attachment->cpu_ns =
			max(attachment->cpu_ns,
			    time.tv_sec * NSEC_PER_SEC + time.tv_nsec);
	return attachment->cpu_ns;
}

u64 members_cpu_time(struct recorder *recorder)
{
	u64 ns = recorder->cpu_ns;

	vec_for_each(attachment, &recorder->attachments)
		ns += read_cpu_time(*attachment);
	return ns;
}

int members_join(struct recorder *recorder, struct family *family,
		 struct process *process, struct attachment **result)
{
	struct attachment *attachment;
	int err = attachment_open(&recorder->context, family, process,
				  &attachment);

	if (err)
		return err;
	/* What it used before now does not count. */
	recorder->cpu_ns -= read_cpu_time(attachment);
	vec_push(&recorder->attachments, attachment);
	drain_add(&recorder->drain, &attachment->stream);
	children_watch(&recorder->children, attachment);
	*result = attachment;
	return 0;
}

/* A process that has gone meanwhile is no news. */
static void warn_unless_gone(int err, const char *what, pid_t pid)
{
	if (err < 0 && err != -ESRCH && err != -ENOENT)
		error_warn(
			error_prefix(err, "cannot %s process %d: ", what, pid));
}

/* Opening the process anew is the fresh permission check. */
static void follow(struct recorder *recorder, struct family *family, pid_t pid,
		   u64 since_ns)
{
	struct attachment *attachment;
	struct process process;
	int err;

	err = process_open(pid, &process);
	for (int tries = 1; !err; tries++) {
		err = members_join(recorder, family, &process, &attachment);
		/* It may not have exited, but called exec once more. */
		if (err != -ESRCH || tries == FOLLOW_TRIES)
			break;
		err = process_open(pid, &process);
	}
	warn_unless_gone(err, "follow", pid);
	if (err)
		return;

	if (recorder->started) {
		attachment->complete_ns = since_ns;
		attachment_poll(attachment);
	}
}

static void restore_child(struct recorder *recorder, pid_t pid)
{
	struct attachment_context *context = &recorder->context;
	struct process process;
	int err;

	err = process_open(pid, &process);
	if (!err) {
		/* Another tracer adopts what the child has inherited. */
		if (!claim_holder(&process) && !claim_take(&process))
			err = restore_with(&process,
					   context->options->backend_ops,
					   &context->binaries);
		if (process_memory_is_gone(&process))
			err = 0;
		process_close(&process);
		warn_unless_gone(err, "restore the code of child", pid);
	}
}

void members_found_child(struct children *children, struct family *family,
			 pid_t pid, u64 since_ns)
{
	struct recorder *recorder =
		container_of(children, struct recorder, children);

	if (recorder->context.options->follow && !family->released)
		follow(recorder, family, pid, since_ns);
	else
		restore_child(recorder, pid);
}

static void leave(struct recorder *recorder, struct attachment *attachment)
{
	enum attachment_end end = attachment->end;
	struct family *family = attachment->family;
	u64 since_ns = attachment->complete_ns;
	pid_t pid = attachment->process.pid;
	int err;

	recorder->cpu_ns += read_cpu_time(attachment);
	recorder->last_end = end;
	children_retire(&recorder->children, attachment);
	vec_remove(&recorder->attachments, attachment);

	err = attachment_close(attachment);
	if (end == END_FAILURE && pid == family->pid)
		err = err ?: -EIO;
	recorder->error = recorder->error ?: err;

	if (!family->released &&
	    (end == END_RESTART ||
	     (end == END_EXEC && recorder->context.options->follow)))
		follow(recorder, family, pid, since_ns);
	if (recorder->left && !recorder_find(recorder, pid))
		recorder->left(recorder->observer, pid, end);
}

void members_reap(struct recorder *recorder)
{
	VEC(struct attachment *) ended = {};

	vec_for_each(attachment, &recorder->attachments)
		if ((*attachment)->end)
			vec_push(&ended, *attachment);
	if (!ended.count)
		return;

	/* The first pass shows which threads there are to say goodbye to. */
	drain_run(&recorder->drain);
	vec_for_each(attachment, &ended)
		attachment_wind_up(*attachment);
	drain_run(&recorder->drain);

	vec_for_each(attachment, &ended) {
		tap_leave(recorder->context.tap, *attachment);
		drain_remove(&recorder->drain, &(*attachment)->stream);
	}
	vec_for_each(attachment, &ended)
		leave(recorder, *attachment);
	vec_free(&ended);

	/* A daemon's parent exits at once, and its child must not be missed. */
	children_look(&recorder->children);
}

void members_forget_families(struct recorder *recorder)
{
	struct map known = {};
	size_t kept = 0;

	if (recorder->families.count <= recorder->attachments.count)
		return;

	/* A lineage outlasts its attachment. */
	vec_for_each(lineage, &recorder->children.lineages)
		map_put(&known, (uintptr_t)lineage->family, lineage);
	vec_for_each(item, &recorder->families) {
		struct family *family = *item;

		if (map_get(&known, (uintptr_t)family)) {
			recorder->families.items[kept++] = family;
			continue;
		}
		recorder->past.events += family->events;
		recorder->past.lost += family->lost;
		selection_release(&family->selection);
		free(family);
	}
	recorder->families.count = kept;
	map_release(&known, NULL);
}
