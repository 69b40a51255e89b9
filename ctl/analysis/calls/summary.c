// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/stats.h"

static void put_figures(struct bytes *data, const struct function_stats *stats,
			const struct histogram *durations)
{
	data->count = 0;
	bytes_put_varint(data, stats->calls);
	bytes_put_varint(data, stats->total_ns);
	bytes_put_varint(data, stats->self_ns);
	bytes_put_varint(data, stats->durations.sum);
	bytes_put_varint(data, durations->min);
	bytes_put_varint(data, durations->max);
}

/* These follow the bins, behind a bin that is empty. Older traces lack them. */
static void put_timeless(struct bytes *data, const struct function_stats *stats)
{
	const u64 values[] = {
		0,
		0,
		stats->counted,
		stats->tail_untraced,
		stats->timeless,
		stats->bounded,
		stats->bound_ns,
		stats->unsure_ns,
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		bytes_put_varint(data, values[i]);
}

static void get_timeless(struct cursor *cursor, struct function_stats *stats)
{
	stats->counted = cursor_varint(cursor);
	stats->tail_untraced = cursor_varint(cursor);
	stats->missing = stats->tail_untraced;
	stats->timeless = cursor_varint(cursor);
	stats->bounded = cursor_varint(cursor);
	stats->bound_ns = cursor_varint(cursor);
	stats->unsure_ns = cursor_varint(cursor);
}

void summary_encode(const struct function_stats *stats,
		    void (*emit)(void *context, const struct bytes *data),
		    void *context)
{
	const struct histogram *durations = &stats->durations;
	struct histogram_bin *bins __free = histogram_bins(durations);
	const struct function_stats nothing = {};
	struct bytes data __free = {};
	u32 bucket = 0;

	put_figures(&data, stats, durations);
	for (size_t i = 0; i < durations->nr_used; i++) {
		if (data.count + 10 * VARINT_MAX > EVENT_DATA_MAX) {
			emit(context, &data);
			put_figures(&data, &nothing, durations);
			bucket = 0;
		}
		bytes_put_varint(&data, bins[i].bucket - bucket);
		bytes_put_varint(&data, bins[i].count);
		bucket = bins[i].bucket;
	}
	if (stats->timeless || stats->bounded || stats->unsure_ns)
		put_timeless(&data, stats);
	emit(context, &data);
}

static void get_bins(struct cursor *cursor, struct histogram *durations)
{
	u64 bucket = 0;

	while (cursor_has_more(cursor)) {
		u64 count;

		bucket += cursor_varint(cursor);
		count = cursor_varint(cursor);
		if (!count)
			return;
		if (durations->min > durations->max ||
		    bucket < histogram_bucket(durations->min) ||
		    bucket > histogram_bucket(durations->max))
			cursor->failed = true;
		else
			histogram_add_bucket(durations, bucket, count);
	}
}

u64 summary_add(struct function_stats *stats, const struct event_data *data)
{
	struct cursor cursor = { data->bytes, data->bytes + data->size, false };
	struct function_stats summary = {};

	summary.calls = cursor_varint(&cursor);
	summary.total_ns = cursor_varint(&cursor);
	summary.self_ns = cursor_varint(&cursor);
	summary.durations.sum = cursor_varint(&cursor);
	summary.durations.min = cursor_varint(&cursor);
	summary.durations.max = cursor_varint(&cursor);
	get_bins(&cursor, &summary.durations);
	if (cursor_has_more(&cursor))
		get_timeless(&cursor, &summary);

	if (!cursor.failed)
		function_stats_merge(stats, &summary);
	histogram_release(&summary.durations);
	return cursor.failed ? 0 : summary.calls;
}
