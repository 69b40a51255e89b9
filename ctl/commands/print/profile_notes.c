// SPDX-License-Identifier: GPL-2.0-or-later
/* What the table of a report does not show, and what it lacks. */
#include "ctl/commands/print/profile.h"
#include "ctl/trace/timestamp.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

const char *gap_cause_name(u32 cause)
{
	static const char *const names[] = {
		[GAP_LOST] = "lost",
		[GAP_DAMAGE] = "damage",
		[GAP_LATE] = "late",
		[GAP_CLOCK] = "clock",
	};

	return names[cause < ARRAY_SIZE(names) ? cause : GAP_DAMAGE];
}

static void print_moment(const struct profile_view *view, u64 time)
{
	const struct catalog *catalog = view->profile->scope->catalog;

	printf("  at %s%s  ",
	       pretty_timestamp(catalog, time, view->wall_clock).text,
	       view->wall_clock ? "" : " s");
}

static void print_function(const struct profile_view *view, u32 function)
{
	text_print(
		stdout,
		view->profile->scope->catalog->functions.items[function].name);
}

static void print_rest(const struct profile_view *view, u64 count)
{
	if (count > view->max_notes)
		printf("  and %" PRIu64 " more\n", count - view->max_notes);
}

static void print_unfinished(const struct profile_view *view)
{
	const struct catalog *catalog = view->profile->scope->catalog;
	const struct stats *stats = &view->profile->stats;
	size_t count = stats->unfinished.count;

	if (count)
		puts("\nUnfinished when the trace ended, oldest first:");
	for (size_t i = 0; i < min(count, view->max_notes); i++) {
		const struct unfinished_call *call =
			&stats->unfinished.items[i];
		const char *name =
			catalog_thread_name(catalog, call->process, call->tid);

		printf("  %8s  ", pretty_time(call->age_ns).text);
		print_function(view, call->function);
		printf(", thread %u", call->tid);
		if (name) {
			fputs(" (", stdout);
			text_print(stdout, name);
			putchar(')');
		}
		putchar('\n');
	}
	print_rest(view, count);
}

static void print_dropped(const struct profile_view *view)
{
	const struct catalog *catalog = view->profile->scope->catalog;
	const struct stats *stats = &view->profile->stats;
	size_t count = stats->dropped.count;

	if (count)
		puts("\nDropped to keep within --max-overhead; later calls count as their callers' self time:");
	for (size_t i = 0; i < min(count, view->max_notes); i++) {
		const struct dropped_function *drop = &stats->dropped.items[i];

		if (drop->is_earlier)
			fputs("  before this snapshot  ", stdout);
		else
			print_moment(view, drop->time);
		print_function(view, drop->function);
		if (catalog->processes.count > 1)
			printf(", pid %u",
			       catalog->processes.items[drop->process].pid);
		putchar('\n');
	}
	print_rest(view, count);
}

static void print_gap(const struct profile_view *view,
		      const struct stats_gap *listed)
{
	const struct catalog *catalog = view->profile->scope->catalog;
	const struct gap *gap = &listed->gap;

	print_moment(view, listed->start);
	if (gap->end > listed->start)
		printf("for %s: ", pretty_time(gap->end - listed->start).text);
	if (gap->cause == GAP_LOST && !gap->lost) {
		fputs("events were lost", stdout);
	} else if (gap->cause == GAP_LOST) {
		printf("%" PRIu64 " event%s lost", gap->lost,
		       plural(gap->lost));
	} else if (gap->cause == GAP_LATE) {
		text_print(stdout,
			   gap->object < catalog->objects.count ?
				   catalog->objects.items[gap->object].path :
				   "a new process");
		fputs(" was not traced yet", stdout);
	} else if (gap->cause == GAP_CLOCK) {
		fputs("the CPUs' clocks disagreed", stdout);
	} else {
		fputs("the trace is damaged or cut", stdout);
	}
	if (listed->process != UINT32_MAX && catalog->processes.count > 1)
		printf(", pid %u",
		       catalog->processes.items[listed->process].pid);
	putchar('\n');
}

static void print_gaps(const struct profile_view *view)
{
	const struct stats *stats = &view->profile->stats;
	size_t listed = min(stats->gaps.count, view->max_notes);
	u64 count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(stats->nr_gaps); i++)
		count += stats->nr_gaps[i];
	if (!count)
		return;
	puts("\nGaps:");
	for (size_t i = 0; i < listed; i++)
		print_gap(view, &stats->gaps.items[i]);
	if (count > listed)
		printf("  and %" PRIu64 " more\n", count - listed);
	if (count > stats->nr_gaps[GAP_LATE])
		puts("Calls across missing events are counted, but have no times.");
	if (stats->nr_gaps[GAP_LOST])
		puts("To lose fewer events, raise --buffer-size or trace fewer functions.");
}

void profile_print_notes(const struct profile_view *view)
{
	const struct profile *profile = view->profile;
	u64 hidden = profile->stats.hidden;

	print_unfinished(view);
	print_dropped(view);
	print_gaps(view);
	if (hidden)
		printf("\nThe figures include %" PRIu64
		       " call%s under %s that the trace only sums up.\n",
		       hidden, plural(hidden),
		       pretty_time(profile->scope->catalog->min_duration_ns)
			       .text);
	if (profile->why_ended == TRACE_END_MAX_SIZE)
		puts("\nRecording stopped at --max-size.");
}
