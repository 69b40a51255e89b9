/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's recordings, and what each one keeps. */
#ifndef CTL_DAEMON_JOB_H
#define CTL_DAEMON_JOB_H

#include <jansson.h>

#include "ctl/analysis/calls/stats.h"
#include "ctl/daemon/discovery.h"
#include "ctl/record/recorder.h"

/* Acting for a caller with no more than its rights to files and processes. */
struct identity {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
};

/* Whoever connected @socket. */
int identity_of_peer(int socket, struct identity *identity);

/*
 * Give this thread those file-system ids and no capability, or with NULL its
 * own. Returns what it had. The daemon exits rather than go on as the wrong user.
 */
const struct identity *identity_assume(const struct identity *identity);

/* A rule's latency histograms, one for each function name. */

/* The same on every machine and in every release, so that they add up. */
#define NR_LATENCY_BOUNDS 25
extern const u64 latency_bounds_ns[NR_LATENCY_BOUNDS];

struct series {
	char *function;
	/* Not cumulative. The last is of the calls above every bound. */
	u64 buckets[NR_LATENCY_BOUNDS + 1];
	u64 sum_ns;
	/* Calls in no bucket: only counted, or as function_stats' @missing. */
	u64 nr_counted;
	u64 nr_missing;
	/* The time that its figures do not cover, and what is not yet in that. */
	u64 uncovered_ns;
	struct covered_time recent;
	/* The budget has stopped its tracing, for now. */
	bool dropped;
};

struct latencies {
	struct subscriber subscriber;
	const struct rule *rule;
	VEC(struct series *) series;
	/* Calls of the functions that there was no room for. */
	u64 nr_unlisted;
	/* Calls that have no duration, such as those that span a loss. */
	u64 nr_untimed;

	/* The rest belongs to one recorder. */
	const struct catalog *catalog;
	VEC(struct series *) by_function;
	/* The catalog's, when @by_function was last emptied. */
	u64 nr_renamings;
	/* Since it was last added to the series. */
	struct coverage coverage;
	/* Every event up to this has been paired. */
	u64 watermark;
};

void latencies_init(struct latencies *latencies, const struct rule *rule);
/* Go on with the calls of the recorder that has @catalog, or of none. */
void latencies_follow(struct latencies *latencies,
		      const struct catalog *catalog);
void latencies_release(struct latencies *latencies);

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

/*
 * A job is one recording of the daemon's: all the processes of a rule, or a caller's
 * one. A rule's job gets a recorder with its first process, and loses it once that
 * has finished. Any other job is retired: it is freed with its recorder.
 */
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

/* A rule's folder of snapshots. */

/* Create @state_dir/@rule if need be, and name a new file in it; NULL on failure. */
int archive_new_path(const char *state_dir, const char *rule, char **path);
/* Delete the oldest snapshots beside @newest until the rest fit @limit bytes. */
void archive_prune(const char *newest, u64 limit);

#endif
