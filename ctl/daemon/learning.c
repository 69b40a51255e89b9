// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The trigger of a rule that has none. Now and then its history is saved as a
 * *survey*, whose finding names the unit of work and says what is slow for that.
 */
#include "ctl/daemon/job.h"

#define FIRST_INTERVAL_NS (2 * NSEC_PER_SEC)
/* Until it has a trigger, and from then on. */
#define EAGER_INTERVAL_NS (30 * NSEC_PER_SEC)
#define CALM_INTERVAL_NS  (600 * NSEC_PER_SEC)
/* Fewer say too little of what is usual. */
#define MIN_CALLS UINT64_C(30)

void learning_start(struct job *job)
{
	job->learning = (struct learning){
		.due_ns = now_ns() + FIRST_INTERVAL_NS,
		.interval_ns = FIRST_INTERVAL_NS,
	};
}

void learning_step(struct job *job)
{
	const struct record_options *options = &job->rule->options;
	struct learning *learning = &job->learning;
	char *saved __free = NULL;
	u64 ticket = 0, events;

	if (!options->learns || now_ns() < learning->due_ns ||
	    recorder_state(job->recorder) != RECORDER_RECORDING)
		return;
	events = recorder_status(job->recorder).events;
	if (events >= learning->events + 2 * MIN_CALLS) {
		learning->events = events;
		learning->interval_ns = min(2 * learning->interval_ns,
					    options->learned.pattern ?
						    CALM_INTERVAL_NS :
						    EAGER_INTERVAL_NS);
		/* The recorder says how it went. */
		error_take(recorder_snapshot(job->recorder, job->survey,
					     &ticket, &saved));
	}
	learning->due_ns = now_ns() + learning->interval_ns;
}

static bool is_much_the_same(const struct trigger *old, const char *name,
			     u64 limit_ns)
{
	return old->pattern && !strcmp(old->pattern, name) &&
	       limit_ns < old->limit_ns * 3 / 2 &&
	       old->limit_ns < limit_ns * 3 / 2;
}

/* Any server has shorter outliers all the time. */
void learning_take(struct job *job, const struct finding *finding)
{
	struct record_options *options = &job->rule->options;
	u64 limit_ns = max(finding->over_ns, LONG_NS);

	if (finding->timed_calls < MIN_CALLS) {
		if (!options->learned.pattern && !job->told_of_no_unit)
			pr_info("rule %s has no trigger yet, as no function looks like a request so far",
				job->rule->name);
		job->told_of_no_unit = true;
		return;
	}
	if (is_much_the_same(&options->learned, finding->name, limit_ns))
		return;

	if (job->recorder)
		recorder_lock(job->recorder, NULL);
	free(options->learned.pattern);
	options->learned = (struct trigger){ xstrdup(finding->name), limit_ns };
	options->nr_learned++;
	if (job->recorder)
		recorder_unlock(job->recorder);
	pr_info("rule %s takes %s for a request, which usually takes %s and is slow from %s",
		job->rule->name, finding->name,
		pretty_time(finding->median_ns).text,
		pretty_time(limit_ns).text);
}
