/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One recording of the daemon's: all the processes of a rule, or a caller's one. */
#ifndef CTL_DAEMON_JOB_H
#define CTL_DAEMON_JOB_H

#include <jansson.h>

#include "ctl/daemon/identity.h"
#include "ctl/daemon/latencies.h"
#include "ctl/daemon/rules.h"
#include "ctl/record/recorder.h"

struct daemon;

/* Each only grows. */
struct job_counters {
	u64 events;
	u64 lost;
	u64 slow_calls;
	u64 snapshots;
	u64 attaches;
	u64 refusals;
};

/* What came with "attach --background". */
struct background_job {
	struct record_options options;
	/* The name of the folder points into this. */
	json_t *request;
	/* Whose rights it runs with, if not the daemon's. */
	struct identity *caller;
	/* The output's folder, and the caller's name for that. */
	int folder;
	const char *folder_name;
	/* 0 for no limit. */
	u64 deadline_ns;
};

struct job {
	struct daemon *daemon;
	/* A job has one of these two. */
	struct rule *rule;
	struct background_job *background;

	/* NULL while a rule has no process. */
	struct recorder *recorder;
	char *output;
	u64 due_ns;
	struct latencies latencies;
	/* The recorder's own are added when it ends. */
	struct job_counters counters;
	bool told_of_limit;
	bool told_of_no_sleds;
};

/* Takes over @rule. */
struct job *job_new(struct daemon *daemon, struct rule *rule);
void job_free(struct job *job);

/* Trace @pid under the job's rule. Says why not, if @explain. */
int job_admit(struct job *job, pid_t pid, bool explain);
/* Do what is due, and set @due_ns. */
void job_step(struct job *job);
/* Restore its processes and complete its output. */
void job_stop(struct job *job);
struct job_counters job_count(const struct job *job);

static inline const struct identity *job_identity(const struct job *job)
{
	return job->background ? job->background->caller : NULL;
}

#endif
