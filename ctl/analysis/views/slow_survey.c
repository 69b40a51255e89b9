// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/latency.h"
#include "ctl/analysis/views/slow.h"
#include "ctl/util/log.h"

struct survey {
	const bool *chosen;
	bool *called;
	struct function_stats stats;
	struct coverage coverage;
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
	survey->called[call->function] = true;
	function_stats_add(&survey->stats, call);
	coverage_add_call(&survey->coverage, call);
	if (call_is_complete(call) && duration != longest)
		survey->runner_up =
			max(survey->runner_up, min(duration, longest));
}

static void on_gap(void *context, const struct event *event,
		   const struct gap *gap)
{
	coverage_add_gap(&((struct survey *)context)->coverage, event, gap);
}

static void on_other(void *context, const struct event *event,
		     const struct event_data *data)
{
	coverage_add_event(&((struct survey *)context)->coverage, event);
}

static double timed_share(const struct survey *survey)
{
	struct covered_time sum = {};

	for (u32 i = 0; i < survey->coverage.functions.count; i++) {
		if (!survey->called[i])
			continue;
		sum.covered_ns +=
			survey->coverage.functions.items[i].time.covered_ns;
		sum.all_ns += survey->coverage.functions.items[i].time.all_ns;
	}
	return covered_share(sum) * function_timed_share(&survey->stats);
}

/* A function that the trace has in two builds of its object counts as one. */
static int narrow(struct slow *slow, const struct catalog *catalog,
		  const char *name, const bool *called)
{
	const struct catalog_function *functions = catalog->functions.items;

	slow->function = NO_FUNCTION;
	for (u32 i = 0; i < catalog->functions.count; i++) {
		if (!called[i])
			continue;
		if (slow->function == NO_FUNCTION)
			slow->function = i;
		if (strcmp(functions[slow->function].name, functions[i].name) !=
		    0)
			return fail(
				-EINVAL,
				"'%s' matches both '%s' and '%s'; name one function",
				name, functions[slow->function].name,
				functions[i].name);
	}
	if (slow->function != NO_FUNCTION)
		return 0;
	return fail(-ENOENT, "the trace has no call of '%s'; %s", name,
		    catalog->min_duration_ns ?
			    "record with a lower --min-duration" :
			    "'xtracectl report' lists what was called");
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
		const char *name, bool *chosen)
{
	static const struct calls_ops ops = { .close = on_close,
					      .gap = on_gap,
					      .other = on_other };
	size_t count = reader->catalog.functions.count;
	struct survey survey = {
		.chosen = chosen,
		.called = xcalloc(count, sizeof(bool)),
	};
	int err;

	coverage_start(&survey.coverage, &reader->catalog,
		       reader->catalog.start_ns);
	err = calls_read(reader, &ops, &survey);
	if (!err)
		err = narrow(slow, &reader->catalog, name, survey.called);
	coverage_measure(&survey.coverage, reader->watermark);
	slow->coverage = timed_share(&survey);
	if (slow->over_ns == SLOW_OVER_DEFAULT)
		set_threshold(slow, &survey);
	memcpy(chosen, survey.called, count);
	free(survey.called);
	histogram_release(&survey.stats.durations);
	coverage_release(&survey.coverage);
	return err;
}
