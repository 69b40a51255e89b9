// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "ctl/daemon/daemon.h"
#include "ctl/daemon/job.h"

struct job *job_new(struct daemon *daemon, struct rule *rule)
{
	struct job *job = xcalloc(1, sizeof(*job));

	job->daemon = daemon;
	job->rule = rule;
	job->is_retired = !rule;
	latencies_init(&job->latencies, rule);
	return job;
}

/* Of a process that is still traced, and so still has that pid. */
static char *container_of_process(const struct job *job, pid_t pid)
{
	int dir __close = open_proc_dir(pid);

	if (dir < 0 || !recorder_holds(job->recorder, pid))
		return NULL;
	return read_container_id(dir);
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
		.container = container_of_process(job, (pid_t)call->pid),
	};
	exporter_add(&job->daemon->exporter, outlier);
}

static void on_saved(struct job *job, const struct notification *saved)
{
	job->counters.snapshots++;
	for (u32 i = 0; i < saved->nr_calls; i++)
		if (exporter_is_on(&job->daemon->exporter))
			export_call(job, saved->text, &saved->calls[i]);
	if (!strncmp(saved->text, job->output, strlen(job->output)))
		archive_prune(saved->text, job->rule->max_disk);
}

/* A process is tried again and again, but explained only once. */
static void on_refused(struct job *job, pid_t pid, int err, const char *why)
{
	if (err == -ESRCH || !why ||
	    !discovery_note_refusal(&job->daemon->discovery, pid))
		return;
	job->counters.refusals++;
	/* A unit's shells and helpers have none, and may be many. */
	if (err == -ENODATA && job->told_of_no_sleds)
		return;
	job->told_of_no_sleds |= err == -ENODATA;
	pr_warn("rule %s, process %d: %s", job->rule->name, pid, why);
}

static void take_rule_notification(struct job *job,
				   const struct notification *news)
{
	struct discovery *discovery = &job->daemon->discovery;

	switch (news->kind) {
	case NOTIFY_MESSAGE:
		if (news->pid)
			log_message(news->level, "rule %s, process %d: %s",
				    job->rule->name, news->pid, news->text);
		else
			log_message(news->level, "%s", news->text);
		break;
	case NOTIFY_ADMITTED:
		job->counters.attaches++;
		discovery_settle(discovery, news->pid);
		pr_info("tracing process %d (%s) for rule %s", news->pid,
			news->text, job->rule->name);
		break;
	case NOTIFY_REFUSED:
		on_refused(job, news->pid, news->error, news->text);
		break;
	case NOTIFY_LEFT:
		/* One that was detached on request, or that failed, is left alone. */
		if (news->end == END_EXEC || news->end == END_RESTART ||
		    job->is_renewing || job->is_retired)
			discovery_reconsider(discovery, news->pid);
		break;
	case NOTIFY_SAVED:
		on_saved(job, news);
		break;
	}
}

static void take_notifications(struct job *job)
{
	struct background_job *background = job->background;
	struct notification news;

	while (recorder_take_notification(job->recorder, &news)) {
		if (!background)
			take_rule_notification(job, &news);
		else if (news.kind == NOTIFY_MESSAGE)
			log_message(news.level, "%s", news.text);
		if (background && !background->warning &&
		    news.kind == NOTIFY_MESSAGE && news.level != LOG_LEVEL_INFO)
			background->warning = xstrdup(news.text);
		free(news.text);
	}
}

static void on_recorder_ready(struct watch *watch)
{
	container_of(watch, struct job, watch)->due_ns = 0;
}

static void free_recorder(struct job *job)
{
	loop_remove(&job->daemon->loop, &job->watch);
	recorder_free(job->recorder);
	job->recorder = NULL;
	job->is_renewing = false;
	latencies_follow(&job->latencies, NULL);
	malloc_trim(0);
}

int job_open_recorder(struct job *job, const struct record_options *options)
{
	int err;

	job->recorder = recorder_new(options);
	job->watch =
		(struct watch){ recorder_fd(job->recorder), on_recorder_ready };
	job->due_ns = 0;
	err = loop_add(&job->daemon->loop, &job->watch);
	if (err)
		free_recorder(job);
	return err;
}

static int start_recorder(struct job *job)
{
	struct latencies *latencies = &job->latencies;
	int err;

	free(job->output);
	job->output = NULL;
	err = archive_new_path(job->daemon->state_dir, job->rule->name,
			       &job->output);
	job->rule->options.output = job->output;
	if (!err)
		err = job_open_recorder(job, &job->rule->options);
	if (err)
		return err;
	latencies_follow(latencies, recorder_subscribe(job->recorder,
						       &latencies->subscriber));
	recorder_start(job->recorder);
	return 0;
}

static enum verdict turn_away(struct job *job)
{
	u32 count = recorder_status(job->recorder).nr_processes;

	/* Some of those that it holds may be about to be refused. */
	if (count < job->rule->max_processes)
		return VERDICT_SOON;
	if (!job->told_of_limit)
		pr_warn("rule %s has its %u processes, and others must wait; raise max-processes",
			job->rule->name, count);
	job->told_of_limit = true;
	return VERDICT_LATER;
}

enum verdict job_admit(struct job *job, pid_t pid)
{
	int err = job->recorder ? 0 : start_recorder(job);

	if (err) {
		char *why __free = error_take_text(err);

		on_refused(job, pid, err, why);
		return VERDICT_LATER;
	}
	if (recorder_state(job->recorder) >= RECORDER_STOPPING)
		return VERDICT_SOON;
	if (recorder_count_held(job->recorder) >= job->rule->max_processes)
		return turn_away(job);
	recorder_admit(job->recorder, pid);
	return VERDICT_LATER;
}

void job_step(struct job *job)
{
	const struct identity *before = identity_assume(job_identity(job));
	struct recorder *recorder = job->recorder;
	bool has_finished;

	job->due_ns = recorder_step(recorder);
	job->due_ns += now_ns();
	has_finished = recorder_state(recorder) == RECORDER_FINISHED;
	take_notifications(job);
	if (has_finished) {
		/* Those who wait for its start, a detach or a snapshot. */
		server_conclude(&job->daemon->server, job);
		job->counters = job_count(job);
		free_recorder(job);
	} else if (job->rule && recorder_is_worn(recorder)) {
		job->is_renewing = true;
		recorder_stop(recorder);
	}
	identity_assume(before);
}

struct job_counters job_count(const struct job *job)
{
	struct job_counters counters = job->counters;
	struct recorder_status status;

	if (!job->recorder)
		return counters;
	status = recorder_status(job->recorder);
	counters.events += status.events;
	counters.lost +=
		job->rule ? unplanned_losses(&status, &job->rule->options) :
			    status.lost;
	counters.slow_calls += status.slow_calls;
	return counters;
}

static void free_background_job(struct background_job *background)
{
	record_options_release(&background->options);
	json_decref(background->request);
	if (background->caller)
		vec_free(&background->caller->groups);
	free(background->caller);
	free(background->warning);
	close(background->folder);
	free(background);
}

void job_free(struct job *job)
{
	free(job->output);
	latencies_release(&job->latencies);
	if (job->rule)
		rule_free(job->rule);
	if (job->background)
		free_background_job(job->background);
	free(job);
}
