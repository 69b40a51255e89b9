/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A job is one recording of the daemon's: all the processes of a rule, or a caller's
 * one. A rule's job gets a recorder with its first process, and loses it once that
 * has finished. Any other job is retired: it is freed with its recorder.
 */
#ifndef CTL_DAEMON_JOB_H
#define CTL_DAEMON_JOB_H

#include <jansson.h>

#include "ctl/daemon/discovery.h"
#include "ctl/daemon/identity.h"
#include "ctl/daemon/latencies.h"
#include "ctl/daemon/rules.h"
#include "ctl/record/recorder.h"
#include "ctl/util/loop.h"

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
	/* The first warning while it started, for the caller. */
	char *warning;
};

struct job {
	struct daemon *daemon;
	/* A job has one of these two. */
	struct rule *rule;
	struct background_job *background;

	/* NULL while a rule has no process. */
	struct recorder *recorder;
	struct watch watch;
	char *output;
	u64 due_ns;
	struct latencies latencies;
	/* The recorder's own are added when it ends. */
	struct job_counters counters;
	/* Its rule is no longer in force, or it never had one. */
	bool is_retired;
	/* Its recorder is being replaced, and its processes are to come back. */
	bool is_renewing;
	bool told_of_limit;
	bool told_of_no_sleds;
};

/* Takes over @rule. */
struct job *job_new(struct daemon *daemon, struct rule *rule);
/* It must have no recorder. */
void job_free(struct job *job);

/* Give it a recorder, to be started with the job's identity. */
int job_open_recorder(struct job *job, const struct record_options *options);
/* Try to trace @pid under the job's rule. Discovery hears if that succeeds. */
enum verdict job_admit(struct job *job, pid_t pid);
/* Do what is due, and set @due_ns. */
void job_step(struct job *job);
struct job_counters job_count(const struct job *job);

static inline const struct identity *job_identity(const struct job *job)
{
	return job->background ? job->background->caller : NULL;
}

#endif
