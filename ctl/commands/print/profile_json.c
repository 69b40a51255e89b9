// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/commands/print/profile.h"
#include "ctl/util/text.h"

static void set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}

static void set_number(json_t *object, const char *key, u64 value)
{
	set(object, key, json_integer(min(value, INT64_MAX)));
}

static json_t *append_object(json_t *array)
{
	json_t *object = json_object();

	json_array_append_new(array, object);
	return object;
}

static json_t *histogram_json(const struct histogram *durations)
{
	struct histogram_bin *bins = histogram_bins(durations);
	json_t *array = json_array();

	for (size_t i = 0; i < durations->nr_used; i++) {
		json_t *bin = append_object(array);

		set_number(bin, "min_ns", bins[i].low);
		set_number(bin, "max_ns", bins[i].high);
		set_number(bin, "calls", bins[i].count);
	}
	free(bins);
	return array;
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
	const struct catalog *catalog = view->profile->scope->catalog;
	const struct catalog_function *function = row->function;

	set(object, "name", json_text(function->name));
	set(object, "object",
	    json_text(catalog->objects.items[function->object].path));
	if (function->file) {
		set(object, "file", json_text(function->file));
		set_number(object, "line", function->line);
	}
	for (size_t key = 0; key < KEY_NAME; key++)
		set_number(object, keys[key], row->figures[key]);
	set_number(object, "complete", row->stats->durations.count);
	set_number(object, "unwound", row->stats->unwound);
	set_number(object, "unfinished", row->stats->unfinished);
	set_number(object, "spans_loss", row->stats->spans_loss);
	if (catalog->has_waits) {
		wait_sums_to_json(object, "", row->stats->total_ns,
				  &row->stats->waits);
		wait_sums_to_json(object, "self_", row->stats->self_ns,
				  &row->stats->self_waits);
	}
	set(object, "idle", json_boolean(row->is_idle));
	if (view->with_histograms)
		set(object, "histogram",
		    histogram_json(&row->stats->durations));
}

static json_t *functions_json(const struct profile_view *view,
			      const struct profile_thread *thread)
{
	struct profile_rows rows =
		profile_rows(view->profile, thread, view->key);
	json_t *array = json_array();

	for (size_t i = 0; i < min(rows.count, view->max_rows); i++)
		add_row(append_object(array), view, &rows.items[i]);
	vec_free(&rows);
	return array;
}

static void set_pid(json_t *object, const struct catalog *catalog, u32 process)
{
	if (process < catalog->processes.count)
		set_number(object, "pid",
			   catalog->processes.items[process].pid);
}

static json_t *threads_json(const struct profile_view *view)
{
	const struct catalog *catalog = view->profile->scope->catalog;
	struct profile_thread **threads = profile_threads(view->profile);
	json_t *array = json_array();

	for (struct profile_thread **at = threads; *at; at++) {
		const struct profile_thread *thread = *at;
		json_t *object = append_object(array);

		set_pid(object, catalog, thread->process);
		set_number(object, "tid", thread->tid);
		set(object, "name",
		    json_text(catalog_thread_name(catalog, thread->process,
						  thread->tid)));
		set(object, "idle", json_boolean(thread->is_idle));
		set(object, "functions", functions_json(view, thread));
	}
	free((void *)threads);
	return array;
}

static json_t *unfinished_json(const struct stats *stats,
			       const struct catalog *catalog)
{
	json_t *array = json_array();

	vec_for_each(call, &stats->unfinished) {
		json_t *object = append_object(array);

		set(object, "function",
		    json_text(catalog->functions.items[call->function].name));
		set_pid(object, catalog, call->process);
		set_number(object, "tid", call->tid);
		set_number(object, "time_ns", call->start);
		set_number(object, "age_ns", call->age_ns);
	}
	return array;
}

static json_t *dropped_json(const struct stats *stats,
			    const struct catalog *catalog)
{
	json_t *array = json_array();

	vec_for_each(drop, &stats->dropped) {
		json_t *object = append_object(array);

		set(object, "function",
		    json_text(catalog->functions.items[drop->function].name));
		set_pid(object, catalog, drop->process);
		set_number(object, "time_ns", drop->time);
		set(object, "earlier", json_boolean(drop->is_earlier));
	}
	return array;
}

static json_t *gaps_json(const struct stats *stats,
			 const struct catalog *catalog)
{
	json_t *array = json_array();

	vec_for_each(listed, &stats->gaps) {
		const struct gap *gap = &listed->gap;
		json_t *object = append_object(array);

		set(object, "cause", json_string(gap_cause_name(gap->cause)));
		set_pid(object, catalog, listed->process);
		set_number(object, "time_ns", listed->start);
		set_number(object, "end_ns", gap->end);
		set_number(object, "lost", gap->lost);
		if (gap->cause == GAP_LATE &&
		    gap->object < catalog->objects.count)
			set(object, "object",
			    json_text(
				    catalog->objects.items[gap->object].path));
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
	const struct catalog *catalog = profile->scope->catalog;
	const struct stats *stats = &profile->stats;
	json_t *report = json_object();

	set_number(report, "events", stats->events);
	set_number(report, "lost", stats->lost);
	set_number(report, "start_ns", profile->start);
	set_number(report, "duration_ns", profile->end - profile->start);
	set(report, "end", json_string(ends[profile->why_ended]));
	set(report, "damaged", json_boolean(stats->nr_gaps[GAP_DAMAGE]));
	set_number(report, "min_duration_ns", catalog->min_duration_ns);
	set_number(report, "hidden_calls", stats->hidden);
	set_number(report, "earlier_calls", stats->orphans);
	set(report, "functions", functions_json(view, NULL));
	if (profile->by_thread)
		set(report, "threads", threads_json(view));
	set(report, "unfinished_calls", unfinished_json(stats, catalog));
	set(report, "dropped", dropped_json(stats, catalog));
	set(report, "gaps", gaps_json(stats, catalog));
	json_print(stdout, report);
}
