// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/print/live.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

#define CELL_WIDTH 9

char *live_summary(const struct live *live, const struct catalog *catalog,
		   const struct live_view *view)
{
	const struct catalog_process *process = catalog->processes.items;
	const struct live_period *period = live_period(live, view);
	u64 rate = per_second(period->stats.events, period->ns);
	char *comm __free = text_escape(process ? process->comm : "");
	char dropped[32] = "";

	if (live->nr_dropped)
		snprintf(dropped, sizeof(dropped), ", %u dropped",
			 live->nr_dropped);
	return format("%s, %s %s: %s events/s, %s lost%s, cost %.1f%% CPU",
		      comm, view->cumulative ? "all" : "last",
		      pretty_time(period->ns).text, pretty_count(rate).text,
		      pretty_count(period->stats.lost).text, dropped,
		      (double)rate * catalog->event_cost_ps / 1e10);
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

static bool is_known(const struct live_row *row, enum live_column column)
{
	if (column == LIVE_RUNNING)
		return row->figures[column];
	if (column == LIVE_SELF || column == LIVE_TOTAL)
		return !row->is_timeless;
	return column < LIVE_P50 || row->timed;
}

static struct pretty cell(const struct live_row *row, enum live_column column)
{
	u64 figure = row->figures[column];

	if (!is_known(row, column))
		return (struct pretty){ "-" };
	if (column != LIVE_RATE)
		return pretty_at_least(figure, row->is_bound[column]);
	return row->calls && !figure ? (struct pretty){ "<1" } :
				       pretty_count(figure);
}

char *live_line(const struct live_row *row, const struct catalog *catalog)
{
	char *name __free = text_escape(catalog_name(catalog, row->function));
	char cells[LIVE_NAME * (sizeof(struct pretty) + 1)], *at = cells;

	for (int column = 0; column < LIVE_NAME; column++)
		at += sprintf(at, "%*s ", CELL_WIDTH - 1,
			      cell(row, column).text);
	return format("%s %s", cells, name);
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

	for (int column = 0; column < LIVE_NAME; column++)
		json_set(object, keys[column],
			 is_known(row, column) ?
				 json_u64(row->figures[column]) :
				 json_null());
	json_set(object, "self_is_bound",
		 json_boolean(row->is_bound[LIVE_SELF]));
	json_set(object, "total_is_bound",
		 json_boolean(row->is_bound[LIVE_TOTAL]));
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
	json_set_u64(object, "dropped_functions", live->nr_dropped);
	json_set(object, "functions", functions);
	json_print(stdout, object);
}
