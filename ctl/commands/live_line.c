// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/commands/live_line.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define REFRESH_NS    (250 * NSEC_PER_MSEC)
#define HIGH_OVERHEAD 0.1

void live_line_init(struct live_line *line, struct recorder *recorder,
		    const struct record_options *options)
{
	*line = (struct live_line){ .recorder = recorder,
				    .options = options,
				    .shown_ns = now_ns() };
}

static void describe_overhead(const struct live_line *line,
			      const struct recorder_status *status, char *text,
			      size_t size)
{
	double percent = status->overhead * 100;
	int length =
		snprintf(text, size, "overhead ~%.*f%%", percent < 10, percent);

	if (status->nr_dropped)
		snprintf(text + length, size - length, " (%u dropped)",
			 status->nr_dropped);
	else if (status->overhead > HIGH_OVERHEAD &&
		 !line->options->max_overhead)
		snprintf(text + length, size - length,
			 " (try --max-overhead 2%%)");
}

void live_line_update(struct live_line *line)
{
	u64 now = now_ns(), rate;
	struct recorder_status status;
	char overhead[64];

	/* A launched program has the terminal to itself. */
	if (now - line->shown_ns < REFRESH_NS || line->options->launched)
		return;

	status = recorder_status(line->recorder);
	rate = (status.events - line->shown_events) * 1000 /
	       ((now - line->shown_ns) / NSEC_PER_MSEC);
	describe_overhead(line, &status, overhead, sizeof(overhead));
	progress("%" PRIu64 " s, %s events/s, %s lost, %s, %s",
		 (now - status.start_ns) / NSEC_PER_SEC,
		 pretty_count(rate).text, pretty_count(status.lost).text,
		 pretty_size(status.stored_bytes).text, overhead);
	line->shown_ns = now;
	line->shown_events = status.events;
}

void live_line_finish(struct live_line *line)
{
	struct recorder_status status = recorder_status(line->recorder);
	double overhead = status.average_overhead;
	u64 lost = status.lost;

	progress_clear();
	if (lost)
		pr_warn("%" PRIu64
			" event%s lost; trace fewer functions, or raise --buffer-size",
			lost, lost == 1 ? " was" : "s were");
	if (overhead > HIGH_OVERHEAD && !line->options->max_overhead)
		pr_info("tracing slowed the target by an estimated %.0f%%; --max-overhead 2%% bounds that",
			overhead * 100);
}
