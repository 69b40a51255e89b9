// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/print/print.h"

static const char *const side_names[] = { "before", "after" };

static size_t rows_shown(const struct diff *diff, size_t limit)
{
	return limit ? min(limit, diff->rows.count) : diff->rows.count;
}

static bool is_known(const struct diff_row *row, enum diff_side side,
		     enum diff_figure figure)
{
	return figure < DIFF_P50 || row->timed[side];
}

static struct pretty relative_change(u64 before, u64 after)
{
	double ratio = (double)after / (double)max(before, 1);
	struct pretty result = { "=" };

	if (before == after)
		return result;
	if (!before || !after)
		return before ? (struct pretty){ "gone" } :
				(struct pretty){ "new" };
	if (ratio >= 10)
		snprintf(result.text, sizeof(result.text), "x%.16s",
			 pretty_count(after / before).text);
	else
		snprintf(result.text, sizeof(result.text), "%+.0f%%",
			 (ratio - 1) * 100);
	return result;
}

/* The later trace's figure, and how it compares. */
static void print_figure(const struct diff_row *row, enum diff_figure figure)
{
	u64 before = row->figures[DIFF_BEFORE][figure];
	u64 after = row->figures[DIFF_AFTER][figure];
	struct pretty value = { "-" }, change = {};

	if (is_known(row, DIFF_AFTER, figure)) {
		value = figure == DIFF_CALLS ? pretty_count(after) :
					       pretty_time(after);
		if (is_known(row, DIFF_BEFORE, figure))
			change = relative_change(before, after);
	}
	printf(" %8s %-5s", value.text, change.text);
}

static void print_row(const struct diff_row *row)
{
	u64 before = row->figures[DIFF_BEFORE][DIFF_SELF];
	u64 after = row->figures[DIFF_AFTER][DIFF_SELF];
	char change[sizeof(struct pretty) + 1] = "0";

	if (before != after)
		snprintf(change, sizeof(change), "%c%s",
			 after > before ? '+' : '-',
			 pretty_time(max(before, after) - min(before, after))
				 .text);
	printf("%11s", change);
	for (int figure = 0; figure < NR_DIFF_FIGURES; figure++)
		print_figure(row, figure);
	text_printf(" %s\n", row->name);
}

static void print_caveats(const struct diff *diff)
{
	u64 before = diff->traces[DIFF_BEFORE].duration_ns;
	u64 after = diff->traces[DIFF_AFTER].duration_ns;

	if (diff->traces[DIFF_BEFORE].lost || diff->traces[DIFF_AFTER].lost)
		puts("Lost events are missing from the counts and sums; compare the percentiles.");
	else if (min(before, after) < max(before, after) / 2)
		puts("The traces differ in length. Unless they cover the same work, compare the\n"
		     "percentiles rather than the sums.");
}

void diff_print_text(const struct diff *diff, char *const *paths, size_t limit)
{
	static const char *const headings[] = { "SELF", "TOTAL", "CALLS", "P50",
						"P99" };
	size_t shown = rows_shown(diff, limit), rest = diff->rows.count - shown;

	for (int side = 0; side < NR_DIFF_SIDES; side++) {
		text_printf("%6s: %s, %s, %" PRIu64 " events, %" PRIu64
			    " lost\n",
			    side_names[side], paths[side],
			    pretty_time(diff->traces[side].duration_ns).text,
			    diff->traces[side].events, diff->traces[side].lost);
	}
	print_caveats(diff);
	printf("\nSELF CHANGE");
	for (int figure = 0; figure < NR_DIFF_FIGURES; figure++)
		printf(" %8s      ", headings[figure]);
	puts(" FUNCTION");
	for (size_t i = 0; i < shown; i++)
		print_row(&diff->rows.items[i]);
	if (rest)
		printf("(%zu more function%s; --limit 0 shows all)\n", rest,
		       plural(rest));
}

static json_t *side_json(const struct diff_row *row, enum diff_side side)
{
	static const char *const keys[] = { "self_ns", "total_ns", "calls",
					    "p50_ns", "p99_ns" };
	json_t *object = json_object();

	for (int figure = 0; figure < NR_DIFF_FIGURES; figure++)
		json_set(object, keys[figure],
			 is_known(row, side, figure) ?
				 json_u64(row->figures[side][figure]) :
				 json_null());
	return object;
}

void diff_print_json(const struct diff *diff, char *const *paths, size_t limit)
{
	json_t *object = json_object(), *functions = json_array();

	for (int side = 0; side < NR_DIFF_SIDES; side++) {
		json_t *trace =
			json_pack("{so}", "file", json_text(paths[side]));

		json_set_u64(trace, "duration_ns",
			     diff->traces[side].duration_ns);
		json_set_u64(trace, "events", diff->traces[side].events);
		json_set_u64(trace, "lost", diff->traces[side].lost);
		json_set(object, side_names[side], trace);
	}
	for (size_t i = 0; i < rows_shown(diff, limit); i++) {
		const struct diff_row *row = &diff->rows.items[i];

		json_append(functions,
			    json_pack("{so so so so}", "name",
				      json_text(row->name), "object",
				      json_text(row->object), "before",
				      side_json(row, DIFF_BEFORE), "after",
				      side_json(row, DIFF_AFTER)));
	}
	json_set(object, "functions", functions);
	json_print(stdout, object);
}
