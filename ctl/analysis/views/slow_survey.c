// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/latency.h"
#include "ctl/analysis/views/slow.h"

struct survey {
	const bool *chosen;
	struct function_stats stats;
	/* The longest duration below the maximum, or the maximum if none is. */
	u64 runner_up;
};

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct survey *survey = context;
	u64 duration = call_duration(call),
	    longest = survey->stats.durations.max;

	if (likely(!survey->chosen[call->function]))
		return;
	function_stats_add(&survey->stats, call);
	if (call_is_complete(call) && duration != longest)
		survey->runner_up =
			max(survey->runner_up, min(duration, longest));
}

static void set_threshold(struct slow *slow, const struct survey *survey)
{
	const struct histogram *durations = &survey->stats.durations;

	slow->threshold = SLOW_OVER_P99;
	if (latency_at(&survey->stats, 0.99).certainty != LATENCY_KNOWN)
		slow->threshold = SLOW_OVER_BIASED_P99;
	slow->over_ns = histogram_quantile(durations, 0.99);
	if (slow->over_ns == durations->max &&
	    durations->min < durations->max) {
		slow->threshold = SLOW_OVER_RUNNER_UP;
		slow->over_ns = survey->runner_up;
	}
}

int slow_survey(struct slow *slow, struct trace_reader *reader,
		const bool *chosen)
{
	static const struct calls_ops ops = { .close = on_close };
	struct survey survey = { .chosen = chosen };
	int err = calls_read(reader, &ops, &survey);

	if (slow->over_ns == OVER_DEFAULT)
		set_threshold(slow, &survey);
	histogram_release(&survey.stats.durations);
	return err;
}
