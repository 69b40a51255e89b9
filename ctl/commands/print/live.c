// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/print/live.h"
#include "ctl/commands/print/print.h"

#define CELL_WIDTH 9

char *live_summary(const struct live *live, const struct catalog *catalog,
		   const struct live_view *view)
{
	const struct catalog_process *process = catalog->processes.items;
	const struct live_period *period = live_period(live, view);
	u64 rate = per_second(period->stats.events, period->ns);
	char *comm __free = text_escape(process ? process->comm : "");
	struct overhead overhead = view->cumulative ? live->average_overhead :
						      live->overhead;
	const struct stats *stats = &period->stats;
	char dropped[32] = "";

	if (live->nr_dropped)
		snprintf(dropped, sizeof(dropped), ", %u dropped",
			 live->nr_dropped);
	return format("%s, %s %s: %s events/s, %s lost%s%s, overhead ~%s", comm,
		      view->cumulative ? "all" : "last",
		      pretty_time(period->ns).text, pretty_count(rate).text,
		      pretty_count(stats->lost - stats->shed).text,
		      pretty_shed(stats->shed).text, dropped,
		      pretty_overhead(overhead).text);
}

char *live_heading(const struct live_view *view)
{
	static const char *const headings[] = { "CALLS/S", "SELF", "TOTAL",
						"P50",	   "P99",  "MAX",
						"RUNNING" };
	char cells[LIVE_NAME * CELL_WIDTH + 1], *at = cells;
	char mark = view->reversed ? '^' : '*';

	for (unsigned int column = 0; column < LIVE_NAME; column++)
		at += sprintf(at, "%*s%c", CELL_WIDTH - 1, headings[column],
			      column == view->order ? mark : ' ');
	return format("%s FUNCTION%.*s", cells, view->order == LIVE_NAME,
		      &mark);
}

static struct latency figure_of(const struct live_row *row,
				enum live_column column)
{
	return (struct latency){ row->figures[column],
				 row->certainties[column] };
}

static struct pretty cell(const struct live_row *row, enum live_column column)
{
	if (column == LIVE_RATE)
		return pretty_rate(row->rate);
	return pretty_latency(figure_of(row, column));
}

char *live_line(const struct live_row *row, const struct catalog *catalog)
{
	char *name __free = text_escape(catalog_name(catalog, row->function));
	char cells[LIVE_NAME * (sizeof(struct pretty) + 1)], *at = cells;
	char share[32] = "", counted[32] = "";

	for (int column = 0; column < LIVE_NAME; column++)
		at += sprintf(at, "%*s ", CELL_WIDTH - 1,
			      cell(row, column).text);
	if (share_is_partial(row->coverage))
		snprintf(share, sizeof(share), "  [%.4s of the time]",
			 pretty_share(row->coverage).text);
	if (row->counted)
		snprintf(counted, sizeof(counted), "  [%.4s counted]",
			 pretty_share((double)row->counted / (double)row->calls)
				 .text);
	return format("%s %s%s%s", cells, name, share, counted);
}

static void print_and_free(char *line)
{
	puts(line);
	free(line);
}

void live_print_text(const struct live *live, const struct catalog *catalog,
		     const struct live_view *view)
{
	print_and_free(live_summary(live, catalog, view));
	print_and_free(live_heading(view));
	vec_for_each(row, &live->rows)
		print_and_free(live_line(row, catalog));
	putchar('\n');
}

static json_t *row_json(const struct live_row *row,
			const struct catalog *catalog)
{
	static const char *const keys[] = { "calls_per_s", "self_ns",
					    "total_ns",	   "p50_ns",
					    "p99_ns",	   "max_ns",
					    "running_ns" };
	const struct catalog_function *function =
		&catalog->functions.items[row->function];
	json_t *object = json_pack(
		"{so so sI}", "name", json_text(function->name), "object",
		json_text(catalog_path(catalog, function->object)), "calls",
		(json_int_t)row->calls);

	for (int column = 0; column < LIVE_NAME; column++) {
		struct latency figure = figure_of(row, column);

		/* A sum keeps its value, and a flag says if it is a bound. */
		if (column < LIVE_P50 && figure.certainty == LATENCY_AT_LEAST)
			figure.certainty = LATENCY_KNOWN;
		latency_to_json(object, keys[column], figure);
	}
	json_set(object, "self_is_bound",
		 json_boolean(row->certainties[LIVE_SELF] == LATENCY_AT_LEAST));
	json_set(object, "total_is_bound",
		 json_boolean(row->certainties[LIVE_TOTAL] ==
			      LATENCY_AT_LEAST));
	json_set_u64(object, "counted", row->counted);
	json_set(object, "coverage", json_number(row->coverage));
	return object;
}

void live_print_json(const struct live *live, const struct catalog *catalog,
		     const struct live_view *view)
{
	const struct live_period *period = live_period(live, view);
	json_t *object = json_object(), *functions = json_array();

	vec_for_each(row, &live->rows)
		json_append(functions, row_json(row, catalog));
	json_set_u64(object, "time_ns", live->start);
	json_set_u64(object, "duration_ns", period->ns);
	json_set_u64(object, "events", period->stats.events);
	json_set_u64(object, "lost", period->stats.lost);
	json_set_u64(object, "shed", period->stats.shed);
	json_set_u64(object, "dropped_functions", live->nr_dropped);
	json_set(object, "functions", functions);
	json_print(stdout, object);
}
