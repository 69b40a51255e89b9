// SPDX-License-Identifier: GPL-2.0-or-later
/* What the table of a report does not show, and what it lacks. */
#include "ctl/commands/print/print.h"
#include "ctl/util/other_names.h"

const char *gap_cause_name(u32 cause)
{
	static const char *const names[] = {
		[GAP_LOST] = "lost", [GAP_DAMAGE] = "damage",
		[GAP_LATE] = "late", [GAP_CLOCK] = "clock",
		[GAP_SHED] = "shed",
	};

	return names[cause < ARRAY_SIZE(names) ? cause : GAP_DAMAGE];
}

struct pretty pretty_shed(u64 shed)
{
	struct pretty result = {};

	if (shed)
		snprintf(result.text, sizeof(result.text), ", %.16s shed",
			 pretty_count(shed).text);
	return result;
}

static void print_time(const struct profile_view *view, u64 time)
{
	printf("  at %s%s  ",
	       pretty_timestamp(view->catalog, time, view->wall_clock).text,
	       view->wall_clock ? "" : " s");
}

static void print_rest(u64 count, u64 shown)
{
	if (count > shown)
		printf("  and %" PRIu64 " more\n", count - shown);
}

/* Where the trace has several processes, say which. Ends the line. */
static void print_pid(const struct catalog *catalog, u32 process)
{
	if (process != UINT32_MAX && catalog->processes.count > 1)
		printf(", pid %u", catalog_pid(catalog, process));
	putchar('\n');
}

static void print_unfinished(const struct profile_view *view)
{
	const struct catalog *catalog = view->catalog;
	const struct stats *stats = &view->profile->stats;
	size_t count = stats->unfinished.count;

	if (count)
		puts("\nUnfinished when the trace ended, oldest first:");
	for (size_t i = 0; i < min(count, view->max_notes); i++) {
		const struct unfinished_call *call =
			&stats->unfinished.items[i];
		const char *name =
			catalog_thread_name(catalog, call->process, call->tid);

		text_printf("  %8s  %s, thread %u",
			    pretty_time(call->age_ns).text,
			    catalog_name(catalog, call->function), call->tid);
		if (name)
			text_printf(" (%s)", name);
		puts(call->is_untimed ? "; counted, so perhaps younger" : "");
	}
	print_rest(count, view->max_notes);
}

static void print_dropped(const struct profile_view *view)
{
	struct profile_rows rows __free = profile_dropped_rows(view->profile);

	if (rows.count)
		printf("\nDropped for --max-overhead or a full ring; their time then counts as their callers':\n"
		       "%10s %8s  function\n",
		       "calls/s", "traced");
	for (size_t i = 0; i < min(rows.count, view->max_notes); i++) {
		const struct profile_row *row = &rows.items[i];

		text_printf("%10s %8s  %s\n", pretty_rate(row->rate).text,
			    pretty_share(row->coverage).text,
			    row->function->name);
	}
	print_rest(rows.count, view->max_notes);
	if (rows.count)
		puts("To time a function throughout, record with -f and its name.");
}

static void print_gap(const struct profile_view *view,
		      const struct stats_gap *listed)
{
	const struct catalog *catalog = view->catalog;
	const struct gap *gap = &listed->gap;

	print_time(view, listed->start);
	if (gap->end > listed->start)
		printf("for %s: ", pretty_time(gap->end - listed->start).text);
	if (gap->cause == GAP_LOST && !gap->lost) {
		fputs("events were lost", stdout);
	} else if (gap->cause == GAP_LOST) {
		printf("%" PRIu64 " event%s lost", gap->lost,
		       plural(gap->lost));
	} else if (gap->cause == GAP_LATE && gap->lost) {
		printf("%" PRIu64
		       " event%s left out, of a child that had its parent's thread id",
		       gap->lost, plural(gap->lost));
	} else if (gap->cause == GAP_LATE && gap->object == UNSEEN_LIBRARY) {
		fputs("a library that a child loaded was not traced", stdout);
	} else if (gap->cause == GAP_LATE) {
		text_printf("%s was not traced yet",
			    gap->object < catalog->objects.count ?
				    catalog_path(catalog, gap->object) :
				    "a new process or library");
	} else if (gap->cause == GAP_CLOCK) {
		fputs("the CPUs' clocks disagreed", stdout);
	} else {
		fputs("the trace is damaged or cut", stdout);
	}
	print_pid(catalog, listed->process);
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
	print_rest(count, listed);
	if (count > stats->nr_gaps[GAP_LATE])
		puts("Calls across missing events are counted, but have no times.");
	if (stats->nr_gaps[GAP_LOST])
		puts("To lose fewer events, raise --buffer-size or trace fewer functions.");
}

static void print_shared_bodies(const struct profile_view *view)
{
	struct profile_rows rows = profile_rows(view->profile, NULL, view->key);
	size_t count = 0;

	for (size_t i = 0; i < min(rows.count, view->max_rows); i++) {
		const struct catalog_function *function =
			rows.items[i].function;
		char *others __free =
			other_names_text(function->symbol, function->aliases);

		if (others && !count++)
			puts("\nCounted together, since they are the same code:");
		if (others && count <= view->max_notes)
			text_printf("  %s shares its body with %s\n",
				    function->name, others);
	}
	print_rest(count, view->max_notes);
	vec_free(&rows);
}

void profile_print_notes(const struct profile_view *view)
{
	const struct profile *profile = view->profile;
	u64 hidden = profile->stats.hidden;

	print_shared_bodies(view);
	print_unfinished(view);
	print_dropped(view);
	print_gaps(view);
	if (hidden)
		printf("\nThe figures include %" PRIu64
		       " call%s under %s that the trace only sums up.\n",
		       hidden, plural(hidden),
		       pretty_time(view->catalog->min_duration_ns).text);
	if (profile->why_ended == TRACE_END_MAX_SIZE)
		puts("\nRecording stopped at --max-size.");
}
