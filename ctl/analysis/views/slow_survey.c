// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/histogram.h"
#include "ctl/analysis/views/slow.h"
#include "ctl/util/log.h"

struct survey {
	const bool *chosen;
	bool *called;
	struct histogram durations;
	/* The longest duration below the maximum, or the maximum if none is. */
	u64 runner_up;
};

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct survey *survey = context;
	u64 duration = call_duration(call), longest = survey->durations.max;

	if (likely(!survey->chosen[call->function]))
		return;
	survey->called[call->function] = true;
	if (!call_is_complete(call))
		return;
	if (duration != longest)
		survey->runner_up =
			max(survey->runner_up, min(duration, longest));
	histogram_add(&survey->durations, duration);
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
	const struct histogram *durations = &survey->durations;

	slow->threshold = SLOW_OVER_P99;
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
	static const struct calls_ops ops = { .close = on_close };
	size_t count = reader->catalog.functions.count;
	struct survey survey = {
		.chosen = chosen,
		.called = xcalloc(count, sizeof(bool)),
	};
	int err = calls_read(reader, &ops, &survey) ?:
			  narrow(slow, &reader->catalog, name, survey.called);

	if (slow->over_ns == SLOW_OVER_DEFAULT)
		set_threshold(slow, &survey);
	memcpy(chosen, survey.called, count);
	free(survey.called);
	histogram_release(&survey.durations);
	return err;
}
