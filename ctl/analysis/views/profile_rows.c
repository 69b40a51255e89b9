// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/profile.h"

struct profile_row profile_row(const struct catalog_function *function,
			       const struct function_stats *stats)
{
	const struct histogram *durations = &stats->durations;

	return (struct profile_row){
		.function = function,
		.stats = stats,
		.figures = {
			[KEY_SELF] = stats->self_ns,
			[KEY_TOTAL] = stats->total_ns,
			[KEY_CALLS] = stats->calls,
			[KEY_MIN] = durations->min,
			[KEY_P50] = histogram_quantile(durations, 0.5),
			[KEY_P90] = histogram_quantile(durations, 0.9),
			[KEY_P99] = histogram_quantile(durations, 0.99),
			[KEY_P999] = histogram_quantile(durations, 0.999),
			[KEY_MAX] = durations->max,
		},
	};
}

static int compare_rows(const void *left, const void *right, void *context)
{
	enum profile_key key = *(enum profile_key *)context;
	const struct profile_row *a = left, *b = right;
	int order = 0;

	if (key != KEY_NAME)
		order = cmp_int(a->is_idle, b->is_idle) ?:
				cmp_int(b->figures[key], a->figures[key]);
	if (!order)
		order = strcmp(a->function->name, b->function->name);
	return order ?: cmp_int(a->function, b->function);
}

static void add_row(struct profile_rows *rows, const struct profile *profile,
		    u32 function, const struct function_stats *stats)
{
	const struct catalog *catalog = profile->scope->catalog;

	if (stats->calls)
		vec_push(rows, profile_row(&catalog->functions.items[function],
					   stats));
}

static bool is_idle(const struct profile *profile,
		    const struct profile_row *row)
{
	size_t function =
		row->function - profile->scope->catalog->functions.items;
	u64 idle_ns = profile->idle_ns[function];

	return idle_ns && idle_ns >= row->stats->self_ns / 10 * 9;
}

struct profile_rows profile_rows(const struct profile *profile,
				 const struct profile_thread *thread,
				 enum profile_key key)
{
	struct profile_rows rows = {};

	if (thread) {
		map_for_each(slot, &thread->functions)
			add_row(&rows, profile, slot->key, slot->value);
	} else {
		for (size_t i = 0; i < profile->stats.functions.count; i++)
			add_row(&rows, profile, i,
				&profile->stats.functions.items[i]);
		vec_for_each(row, &rows)
			row->is_idle = key != KEY_NAME && is_idle(profile, row);
	}
	vec_sort_r(&rows, compare_rows, &key);
	return rows;
}

static int compare_threads(const void *left, const void *right)
{
	const struct profile_thread *a = *(struct profile_thread *const *)left;
	const struct profile_thread *b = *(struct profile_thread *const *)right;
	int order = cmp_int(a->is_idle, b->is_idle) ?:
			    cmp_int(b->busy_ns + b->quiet_ns,
				    a->busy_ns + a->quiet_ns);

	return order ?:
		       cmp_int(map_key(a->process, a->tid),
			       map_key(b->process, b->tid));
}

struct profile_thread **profile_threads(const struct profile *profile)
{
	struct profile_thread **threads = xcalloc(
		profile->threads.count + 1, sizeof(struct profile_thread *));
	size_t count = 0;

	map_for_each(slot, &profile->threads)
		threads[count++] = slot->value;
	qsort((void *)threads, count, sizeof(struct profile_thread *),
	      compare_threads);
	return threads;
}
