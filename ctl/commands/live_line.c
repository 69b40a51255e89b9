// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/commands/live_line.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define REFRESH_NS    (250 * NSEC_PER_MSEC)
#define HIGH_OVERHEAD 0.1

void live_line_init(struct live_line *line, const struct recorder *recorder)
{
	*line = (struct live_line){ .recorder = recorder,
				    .shown_ns = now_ns() };
}

static void describe_overhead(const struct recorder *recorder, char *text,
			      size_t size)
{
	const struct budget *budget = &recorder->budget;
	double percent = budget->estimate * 100;
	int length =
		snprintf(text, size, "overhead ~%.*f%%", percent < 10, percent);

	if (budget->nr_dropped)
		snprintf(text + length, size - length, " (%u dropped)",
			 budget->nr_dropped);
	else if (budget->estimate > HIGH_OVERHEAD &&
		 !budget->options->max_overhead)
		snprintf(text + length, size - length,
			 " (try --max-overhead 2%%)");
}

void live_line_update(struct live_line *line)
{
	const struct recorder *recorder = line->recorder;
	u64 now = now_ns(), rate;
	struct recorder_totals totals;
	char overhead[64];

	/* A launched program has the terminal to itself. */
	if (now - line->shown_ns < REFRESH_NS ||
	    recorder->context.options->launched)
		return;

	totals = recorder_totals(recorder, NULL);
	rate = (totals.events - line->shown_events) * 1000 /
	       ((now - line->shown_ns) / NSEC_PER_MSEC);
	describe_overhead(recorder, overhead, sizeof(overhead));
	progress("%" PRIu64 " s, %s events/s, %s lost, %s, %s",
		 (now - recorder->context.catalog.start_ns) / NSEC_PER_SEC,
		 pretty_count(rate).text, pretty_count(totals.lost).text,
		 pretty_size(storage_size(&recorder->storage)).text, overhead);
	line->shown_ns = now;
	line->shown_events = totals.events;
}

void live_line_finish(struct live_line *line)
{
	const struct recorder *recorder = line->recorder;
	double overhead = budget_average(&recorder->budget);
	u64 lost = recorder_totals(recorder, NULL).lost;

	progress_clear();
	if (lost)
		pr_warn("%" PRIu64
			" event%s lost; trace fewer functions, or raise --buffer-size",
			lost, lost == 1 ? " was" : "s were");
	if (overhead > HIGH_OVERHEAD &&
	    !recorder->context.options->max_overhead)
		pr_info("tracing slowed the target by an estimated %.0f%%; --max-overhead 2%% bounds that",
			overhead * 100);
}
