// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/diff.h"
#include "ctl/util/log.h"

/* A function that was called in one of the traces. */
struct entry {
	const char *name;
	const struct catalog_object *object;
	const struct function_stats *stats;
	enum diff_side side;
};

struct entries {
	VEC(struct entry) all;
};

/* "libz" for /lib/libz.so.1.3. Any two executables are the same program. */
static const char *object_stem(const struct catalog_object *object,
			       size_t *length)
{
	const char *name = object->is_executable ? "" : basename(object->path);
	const char *suffix = strstr(name, ".so");

	*length = suffix ? (size_t)(suffix - name) : strlen(name);
	return name;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	size_t a_length, b_length;
	const char *a_stem = object_stem(a->object, &a_length);
	const char *b_stem = object_stem(b->object, &b_length);
	int order = strcmp(a->name, b->name) ?: cmp_int(a_length, b_length);

	return order ?: memcmp(a_stem, b_stem, a_length);
}

static bool is_wanted(const struct globs *globs,
		      const struct catalog_function *function)
{
	vec_for_each(glob, &globs->patterns)
		if (catalog_function_matches(function, *glob))
			return true;
	return !globs->patterns.count;
}

static void list_entries(struct entries *entries, enum diff_side side,
			 const struct catalog *catalog,
			 const struct stats *stats, const struct globs *globs)
{
	for (size_t i = 0; i < stats->functions.count; i++) {
		const struct catalog_function *function =
			&catalog->functions.items[i];
		struct entry entry = {
			.name = function->name,
			.object = &catalog->objects.items[function->object],
			.stats = &stats->functions.items[i],
			.side = side,
		};

		if (entry.stats->calls && is_wanted(globs, function))
			vec_push(&entries->all, entry);
	}
}

static void fill_side(struct diff_row *row, enum diff_side side,
		      const struct entry *entry, const struct entry *end)
{
	struct function_stats sum = {};
	u64 *figures = row->figures[side];

	for (; entry < end; entry++) {
		if (entry->side != side)
			continue;
		function_stats_merge(&sum, entry->stats);
		row->object = entry->object->path;
	}
	figures[DIFF_SELF] = sum.self_ns;
	figures[DIFF_TOTAL] = sum.total_ns;
	figures[DIFF_CALLS] = sum.calls;
	figures[DIFF_P50] = histogram_quantile(&sum.durations, 0.5);
	figures[DIFF_P99] = histogram_quantile(&sum.durations, 0.99);
	row->timed[side] = sum.durations.count;
	histogram_release(&sum.durations);
}

static void pair_entries(struct diff *diff, struct entry *entries, size_t count)
{
	qsort(entries, count, sizeof(*entries), compare_entries);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct diff_row row = { .name = entries[first].name };

		while (end < count &&
		       !compare_entries(entries + first, entries + end))
			end++;
		fill_side(&row, DIFF_BEFORE, entries + first, entries + end);
		fill_side(&row, DIFF_AFTER, entries + first, entries + end);
		vec_push(&diff->rows, row);
	}
}

static u64 change(const struct diff_row *row, enum diff_figure figure)
{
	u64 before = row->figures[DIFF_BEFORE][figure];
	u64 after = row->figures[DIFF_AFTER][figure];

	return max(before, after) - min(before, after);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct diff_row *a = left, *b = right;
	const enum diff_figure *figure = context;
	int order = cmp_int(change(b, *figure), change(a, *figure)) ?:
			    strcmp(a->name, b->name);

	return order ?: strcmp(a->object, b->object);
}

int diff_read(struct diff *diff, struct trace_reader **readers,
	      const struct globs *functions, enum diff_figure order)
{
	struct stats stats[NR_DIFF_SIDES] = {};
	struct entries entries = {};
	int err = 0;

	*diff = (struct diff){};
	for (int side = 0; side < NR_DIFF_SIDES && !err; side++) {
		struct trace_reader *reader = readers[side];
		u64 start = reader->catalog.start_ns;

		err = stats_read(&stats[side], reader);
		diff->traces[side].duration_ns =
			max(reader->watermark, start) - start;
		diff->traces[side].events = stats[side].events;
		diff->traces[side].lost = stats[side].lost;
		list_entries(&entries, side, &reader->catalog, &stats[side],
			     functions);
	}
	if (entries.all.items)
		pair_entries(diff, entries.all.items, entries.all.count);
	vec_sort_r(&diff->rows, compare_rows, &order);
	if (!err && !diff->rows.count && functions->patterns.count)
		err = fail(
			-ENOENT,
			"neither trace has a call that matches '%s'; see 'xtracectl report'",
			functions->patterns.items[0]);
	vec_free(&entries.all);
	stats_release(&stats[DIFF_BEFORE]);
	stats_release(&stats[DIFF_AFTER]);
	return err;
}

void diff_release(struct diff *diff)
{
	vec_free(&diff->rows);
}
