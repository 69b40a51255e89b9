// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/commands/print/print.h"
#include "ctl/util/other_names.h"

static json_t *histogram_json(const struct histogram *durations)
{
	struct histogram_bin *bins __free = histogram_bins(durations);
	json_t *array = json_array();

	for (size_t i = 0; i < durations->nr_used; i++) {
		json_t *bin = json_append_object(array);

		json_set_u64(bin, "min_ns", bins[i].low);
		json_set_u64(bin, "max_ns", bins[i].high);
		json_set_u64(bin, "calls", bins[i].count);
	}
	return array;
}

static void add_timeless(json_t *object, const struct function_stats *stats)
{
	if (!function_has_times(stats)) {
		json_set(object, "total_ns", json_null());
		json_set(object, "self_ns", json_null());
	}
	json_set_u64(object, "counted", stats->counted);
	json_set_u64(object, "tail_untraced", stats->tail_untraced);
	json_set_u64(object, "timeless", stats->timeless);
	json_set_u64(object, "unsure_ns", stats->unsure_ns);
	if (function_has_bound(stats))
		json_set_u64(object, "at_most_ns", stats->bound_ns);
}

static void add_row(json_t *object, const struct profile_view *view,
		    const struct profile_row *row)
{
	static const char *const keys[KEY_NAME] = {
		[KEY_SELF] = "self_ns", [KEY_TOTAL] = "total_ns",
		[KEY_CALLS] = "calls",	[KEY_MIN] = "min_ns",
		[KEY_P50] = "p50_ns",	[KEY_P90] = "p90_ns",
		[KEY_P99] = "p99_ns",	[KEY_P999] = "p999_ns",
		[KEY_MAX] = "max_ns",
	};
	const struct catalog *catalog = view->catalog;
	const struct catalog_function *function = row->function;
	json_t *others = other_names_json(function->symbol, function->aliases);

	json_set_text(object, "name", function->name);
	json_set_text(object, "object",
		      catalog_path(catalog, function->object));
	if (function->file) {
		json_set_text(object, "file", function->file);
		json_set_u64(object, "line", function->line);
	}
	if (others)
		json_set(object, "shares_body_with", others);
	if (function->event_cost_ps)
		json_set_text(object, "method", "uprobe");
	for (size_t key = 0; key < KEY_MIN; key++)
		json_set_u64(object, keys[key], row->figures[key]);
	for (size_t key = KEY_MIN; key < KEY_NAME; key++)
		latency_to_json(object, keys[key], row_latency(row, key));
	json_set(object, "coverage", json_number(row->coverage));
	json_set(object, "calls_per_s", json_number(row->rate));
	add_timeless(object, row->stats);
	json_set_u64(object, "complete", row->stats->durations.count);
	json_set_u64(object, "unwound", row->stats->unwound);
	json_set_u64(object, "unfinished", row->stats->unfinished);
	json_set_u64(object, "spans_loss", row->stats->spans_loss);
	if (catalog->has_waits && !function_is_span(function)) {
		wait_sums_to_json(object, "", row->stats->total_ns,
				  &row->stats->waits);
		wait_sums_to_json(object, "self_", row->stats->self_ns,
				  &row->stats->self_waits);
	}
	json_set(object, "idle", json_boolean(row->is_idle));
	if (view->with_histograms)
		json_set(object, "histogram",
			 histogram_json(&row->stats->durations));
}

static json_t *functions_json(const struct profile_view *view,
			      const struct profile_thread *thread)
{
	struct profile_rows rows __free =
		profile_rows(view->profile, thread, view->key);
	json_t *array = json_array();

	for (size_t i = 0; i < min(rows.count, view->max_rows); i++)
		add_row(json_append_object(array), view, &rows.items[i]);
	return array;
}

static void set_pid(json_t *object, const struct catalog *catalog, u32 process)
{
	if (process < catalog->processes.count)
		json_set_u64(object, "pid", catalog_pid(catalog, process));
}

static json_t *threads_json(const struct profile_view *view)
{
	const struct catalog *catalog = view->catalog;
	struct profile_thread **threads __free = profile_threads(view->profile);
	json_t *array = json_array();

	for (struct profile_thread **at = threads; *at; at++) {
		const struct profile_thread *thread = *at;
		json_t *object = json_append_object(array);

		set_pid(object, catalog, thread->process);
		json_set_u64(object, "tid", thread->tid);
		json_set_text(object, "name",
			      catalog_thread_name(catalog, thread->process,
						  thread->tid));
		json_set(object, "idle", json_boolean(thread->is_idle));
		json_set(object, "functions", functions_json(view, thread));
	}
	return array;
}

static json_t *unfinished_json(const struct stats *stats,
			       const struct catalog *catalog)
{
	json_t *array = json_array();

	vec_for_each(call, &stats->unfinished) {
		json_t *object = json_append_object(array);

		json_set_text(object, "function",
			      catalog_name(catalog, call->function));
		set_pid(object, catalog, call->process);
		json_set_u64(object, "tid", call->tid);
		json_set_u64(object, "time_ns", call->start);
		json_set_u64(object, "age_ns", call->age_ns);
		if (call->is_untimed)
			json_set(object, "untimed", json_true());
	}
	return array;
}

static json_t *dropped_json(const struct stats *stats,
			    const struct catalog *catalog)
{
	json_t *array = json_array();

	vec_for_each(drop, &stats->dropped) {
		json_t *object = json_append_object(array);

		json_set_text(object, "function",
			      catalog_name(catalog, drop->function));
		set_pid(object, catalog, drop->process);
		json_set_u64(object, "time_ns", drop->time);
		json_set(object, "earlier", json_boolean(drop->is_earlier));
	}
	return array;
}

static json_t *gaps_json(const struct stats *stats,
			 const struct catalog *catalog)
{
	json_t *array = json_array();

	vec_for_each(listed, &stats->gaps) {
		const struct gap *gap = &listed->gap;
		json_t *object = json_append_object(array);

		json_set(object, "cause",
			 json_string(gap_cause_name(gap->cause)));
		set_pid(object, catalog, listed->process);
		json_set_u64(object, "time_ns", listed->start);
		json_set_u64(object, "end_ns", gap->end);
		json_set_u64(object, "lost", gap->lost);
		if (gap->cause == GAP_LATE &&
		    gap->object < catalog->objects.count)
			json_set_text(object, "object",
				      catalog_path(catalog, gap->object));
	}
	return array;
}

void profile_print_json(const struct profile_view *view)
{
	static const char *const ends[] = {
		[TRACE_END_COMPLETE] = "complete",
		[TRACE_END_MAX_SIZE] = "max-size",
		[TRACE_END_WRITE_FAILED] = "write-failed",
		[TRACE_END_CUT] = "cut",
	};
	const struct profile *profile = view->profile;
	const struct catalog *catalog = view->catalog;
	const struct stats *stats = &profile->stats;
	json_t *report = json_object();

	json_set_u64(report, "events", stats->events);
	json_set_u64(report, "lost", stats->lost);
	json_set_u64(report, "shed", stats->shed);
	json_set_u64(report, "start_ns", profile->start);
	json_set_u64(report, "duration_ns", profile->end - profile->start);
	json_set(report, "end", json_string(ends[profile->why_ended]));
	json_set(report, "damaged", json_boolean(stats->nr_gaps[GAP_DAMAGE]));
	json_set_u64(report, "min_duration_ns", catalog->min_duration_ns);
	json_set_u64(report, "hidden_calls", stats->hidden);
	json_set_u64(report, "earlier_calls", stats->orphans);
	json_set(report, "functions", functions_json(view, NULL));
	if (profile->by_thread)
		json_set(report, "threads", threads_json(view));
	json_set(report, "unfinished_calls", unfinished_json(stats, catalog));
	json_set(report, "dropped", dropped_json(stats, catalog));
	json_set(report, "gaps", gaps_json(stats, catalog));
	json_print(stdout, report);
}
