// SPDX-License-Identifier: GPL-2.0-or-later
#include <malloc.h>
#include <unistd.h>

#include "ctl/daemon/archive.h"
#include "ctl/daemon/daemon.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/*
 * A recorder remembers every process, thread and binary that it has seen. Once
 * these are many, it is replaced, and its processes are attached anew.
 */
#define MAX_REMEMBERED 20000
#define MAX_BINARIES   1000

struct job *job_new(struct daemon *daemon, struct rule *rule)
{
	struct job *job = xcalloc(1, sizeof(*job));

	job->daemon = daemon;
	job->rule = rule;
	job->latencies.rule = rule;
	return job;
}

static void on_round(void *context, const struct round *round)
{
	struct job *job = context;

	latencies_feed(&job->latencies, round);
}

/* One that was detached on request, or that failed, is left alone. */
static void on_left(void *context, pid_t pid, enum attachment_end end)
{
	struct job *job = context;

	if (end == END_EXEC || end == END_RESTART)
		discovery_reconsider(&job->daemon->discovery, pid);
}

static char *container_of_process(const struct job *job, u32 process)
{
	const struct recorder *recorder = job->recorder;
	const struct attachment *attachment = recorder_find(
		recorder,
		(pid_t)recorder->context.catalog.processes.items[process].pid);

	return attachment ? read_container_id(attachment->process.dir) : NULL;
}

static void export_call(struct job *job, const char *path,
			const struct slow_call *call)
{
	struct outlier *outlier = xmalloc(sizeof(*outlier));

	*outlier = (struct outlier){
		.call = *call,
		.snapshot = xstrdup(path),
		.rule = xstrdup(job->rule->name),
		.service = job->rule->service ? xstrdup(job->rule->service) :
						NULL,
		.container = container_of_process(job, call->process),
	};
	exporter_add(&job->daemon->exporter, outlier);
}

static void on_saved(void *context, const struct snapshot *snapshot)
{
	struct job *job = context;

	job->counters.snapshots++;
	for (u64 i = 0; i < min(snapshot->firing.nr_calls, FIRING_CALLS); i++)
		if (exporter_is_on(&job->daemon->exporter))
			export_call(job, snapshot->path,
				    &snapshot->firing.longest[i]);
	if (!strncmp(snapshot->path, job->output, strlen(job->output)))
		archive_prune(snapshot->path, job->rule->max_disk);
}

static int start_recorder(struct job *job)
{
	struct record_options *options = &job->rule->options;
	struct recorder *recorder;

	job->output = archive_new_path(job->daemon->state_dir, job->rule->name);
	if (!job->output)
		return -EIO;
	options->output = job->output;
	options->backend_ops = job->daemon->backend;

	recorder = recorder_new(options, &job->daemon->loop);
	job->recorder = recorder;
	recorder->observe = on_round;
	recorder->left = on_left;
	recorder->observer = job;
	latencies_follow(&job->latencies, &recorder->context.catalog);
	if (recorder_start(recorder)) {
		job_stop(job);
		return -EIO;
	}
	recorder->storage.snapshots.saved = on_saved;
	recorder->storage.snapshots.context = job;
	return 0;
}

static int check_room(struct job *job)
{
	size_t count = job->recorder ? job->recorder->attachments.count : 0;

	if (count < job->rule->max_processes)
		return 0;
	if (!job->told_of_limit)
		pr_warn("rule %s has its %zu processes, and others must wait; raise max-processes",
			job->rule->name, count);
	job->told_of_limit = true;
	return -EMLINK;
}

static bool is_worth_telling(struct job *job, int err)
{
	/* A unit's shells and helpers have none, and may be many. */
	if (err == -ENODATA && job->told_of_no_sleds)
		return false;
	job->told_of_no_sleds |= err == -ENODATA;
	return true;
}

int job_admit(struct job *job, pid_t pid, bool explain)
{
	struct error error;
	struct process process;
	int err = check_room(job);

	if (err)
		return err;
	err = job->recorder ? 0 : start_recorder(job);
	err = err				  ?:
		      process_open(pid, &process) ?:
		      recorder_admit(job->recorder, &process);
	error = error_take(err);
	job->due_ns = 0;

	if (!err) {
		job->counters.attaches++;
		pr_info("tracing process %d (%s) for rule %s", pid,
			process.comm, job->rule->name);
	}
	if (err == -ESRCH || !error.cause[0] || (err && !explain))
		return err;
	job->counters.refusals += !!err;
	if (is_worth_telling(job, err))
		pr_warn("rule %s, process %d: %s; %s", job->rule->name, pid,
			error.cause, error.hint);
	return err;
}

static bool is_worn(const struct recorder *recorder)
{
	const struct catalog *catalog = &recorder->context.catalog;
	size_t live = recorder->attachments.count;

	return catalog->processes.count + catalog->threads.count +
			       catalog->clocks.count >
		       MAX_REMEMBERED + 100 * live ||
	       recorder->context.binaries.files.count >
		       MAX_BINARIES + 10 * live;
}

static void renew(struct job *job)
{
	vec_for_each(attachment, &job->recorder->attachments)
		discovery_reconsider(&job->daemon->discovery,
				     (*attachment)->process.pid);
	job_stop(job);
}

/* A child of its last process is sought a little longer. */
static bool is_over(const struct recorder *recorder)
{
	return recorder_is_done(recorder) && !recorder->children.lineages.count;
}

void job_step(struct job *job)
{
	const struct identity *before = identity_assume(job_identity(job));
	struct recorder *recorder = job->recorder;
	u64 deadline_ns = job->background ? job->background->deadline_ns : 0;

	job->due_ns = recorder_step(recorder);
	job->due_ns += now_ns();
	if (job->background ? recorder_is_done(recorder) ||
				      (deadline_ns && now_ns() >= deadline_ns) :
			      is_over(recorder))
		job_stop(job);
	else if (job->rule && is_worn(recorder))
		renew(job);
	identity_assume(before);
}

struct job_counters job_count(const struct job *job)
{
	struct job_counters counters = job->counters;
	struct recorder_totals totals;

	if (!job->recorder)
		return counters;
	totals = recorder_totals(job->recorder, NULL);
	counters.events += totals.events;
	counters.lost += totals.lost;
	counters.slow_calls += job->recorder->storage.triggers.nr_slow_calls;
	return counters;
}

void job_stop(struct job *job)
{
	const struct identity *before = identity_assume(job_identity(job));
	struct recorder *recorder = job->recorder;

	if (recorder) {
		recorder_finish(recorder);
		/* Those who wait for a detach or a snapshot. */
		daemon_conclude(job->daemon, job);
		job->counters = job_count(job);
		job->recorder = NULL;
		recorder_free(recorder);
		latencies_follow(&job->latencies, NULL);
		malloc_trim(0);
	}
	free(job->output);
	job->output = NULL;
	identity_assume(before);
}

static void free_background_job(struct background_job *background)
{
	record_options_release(&background->options);
	json_decref(background->request);
	if (background->caller)
		vec_free(&background->caller->groups);
	free(background->caller);
	close(background->folder);
	free(background);
}

void job_free(struct job *job)
{
	job_stop(job);
	latencies_release(&job->latencies);
	if (job->rule)
		rule_free(job->rule);
	if (job->background)
		free_background_job(job->background);
	free(job);
}
