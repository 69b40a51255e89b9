/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One recording: its attachments, and the way of their events to the output. It
 * waits for nothing itself, so that one event loop can run many.
 *
 *	recorder_new(), recorder_add() each process, recorder_start(),
 *	recorder_step() until recorder_is_done(), recorder_finish()
 */
#ifndef XTRACE_RECORD_RECORDER_H
#define XTRACE_RECORD_RECORDER_H

#include "ctl/record/children.h"
#include "ctl/record/drain/drain.h"
#include "ctl/record/policy/budget.h"
#include "ctl/record/policy/storage.h"

struct recorder_totals {
	u64 events;
	u64 lost;
	u32 nr_processes;
	u32 nr_functions;
};

struct recorder {
	struct attachment_context context;
	VEC(struct family *) families;
	VEC(struct attachment *) attachments;
	struct children children;
	struct drain drain;
	struct budget budget;
	struct storage storage;
	/* Optional: sees every round before the output does. */
	void (*observe)(void *context, const struct round *round);
	/* Optional: hears of each process that is no longer attached. */
	void (*left)(void *context, pid_t pid, enum attachment_end end);
	void *observer;

	struct monitor *monitor;
	struct watch notices;
	u64 next_poll_ns;
	u64 next_clock_ns;
	/* Of the attachments that have ended. */
	u64 cpu_ns;
	/* Of the families that have no member left. */
	struct recorder_totals past;
	/* How the last attachment ended. */
	enum attachment_end last_end;
	int error;
	bool started;
};

/* @options and @loop outlive the recorder. */
struct recorder *recorder_new(const struct record_options *options,
			      struct loop *loop);
/* Restores whatever is still attached. */
void recorder_free(struct recorder *recorder);

/* Take over @process, even on failure, and find its sleds. It stays untouched. */
int recorder_add(struct recorder *recorder, struct process *process);
/* Check that there is something to record, patch it and open the output. */
int recorder_start(struct recorder *recorder);

/*
 * After the start: take over @process, even on failure, and trace it too. Returns
 * -EAGAIN, silently, if it is still starting up.
 */
int recorder_admit(struct recorder *recorder, struct process *process);

/* Only read the rings: this is fit for meanwhile(). */
void recorder_keep_up(struct recorder *recorder);
/* Do what is due. Returns how long it can then be left alone. */
u64 recorder_step(struct recorder *recorder);

static inline bool recorder_is_done(const struct recorder *recorder)
{
	return !recorder->attachments.count;
}

/* Have the next step detach from all of @family. */
void recorder_release(struct recorder *recorder, struct family *family);
/* Detach from everything now. */
void recorder_detach(struct recorder *recorder);
/* The same, and complete the output. */
int recorder_finish(struct recorder *recorder);

struct attachment *recorder_find(const struct recorder *recorder, pid_t pid);
/* Of @family, or of all if that is NULL. */
struct recorder_totals recorder_totals(const struct recorder *recorder,
				       const struct family *family);
/* Apply changes to the selection of @family, or of all if that is NULL. */
void recorder_reselect(struct recorder *recorder, const struct family *family,
		       enum function_change why);

#endif
