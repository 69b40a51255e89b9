// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>

#include "ctl/analysis/calls/requests.h"
#include "ctl/analysis/views/by_value.h"
#include "ctl/util/error.h"
#include "ctl/util/nearest.h"

/* They stand in for a value's hash. */
#define HASH_OF_NONE UINT64_C(0x8d1f0c2b7a94e365)
#define HASH_OF_REST (HASH_OF_NONE + 1)

static bool is_same_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (isspace((u8)*a))
			a++;
		while (isspace((u8)*b))
			b++;
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static int fail_no_value(const struct by_value *by)
{
	const struct catalog *catalog = by->scope->catalog;
	struct nearest nearest = { .wanted = by->expression };
	char *names __free = NULL;

	/* The other labels are of files and cgroups. */
	vec_for_each(label, &catalog->labels)
		if (!strpbrk(*label, "/:") &&
		    strcmp(*label, by->expression) != 0)
			nearest_offer(&nearest, *label);
	names = nearest_finish(&nearest);
	return fail(-ENOENT, "no call%s has the value '%s'; %s%s",
		    by->takes_requests ? " of the chosen functions" : "",
		    by->expression,
		    names ? "the trace has " :
			    "record it with --capture or --payloads",
		    names ?: "");
}

static int find_label(struct by_value *by)
{
	const struct catalog *catalog = by->scope->catalog;

	for (by->label = 0; by->label < catalog->labels.count; by->label++)
		if (is_same_but_for_spaces(catalog_label(catalog, by->label),
					   by->expression))
			return 0;
	by->label = NO_LABEL;
	if (strcmp(by->expression, "payload") != 0)
		return fail_no_value(by);
	if (by->takes_requests)
		return 0;
	return fail(-EINVAL,
		    "a payload belongs to no one function; choose one with -f");
}

static u64 key_of(u32 function, u64 hash)
{
	return hash * UINT64_C(0xbf58476d1ce4e5b9) + function;
}

static struct value_group *group_of(struct by_value *by, u32 function,
				    const struct captured *value)
{
	u64 hash = value ? captured_hash(value) : HASH_OF_NONE;
	struct value_group *group =
		map_get(&by->by_hash, key_of(function, hash));

	if (group)
		return group;
	if (value && by->groups.count >= MAX_VALUE_GROUPS)
		hash = HASH_OF_REST;
	group = map_get_or_add(&by->by_hash, key_of(function, hash),
			       sizeof(*group));
	if (group->stats.calls)
		return group;
	group->function = function;
	group->is_rest = hash == HASH_OF_REST;
	group->value = value && !group->is_rest ? captured_copy(value) : NULL;
	vec_push(&by->groups, group);
	return group;
}

static void add_call(struct by_value *by, const struct call *call,
		     const struct captured *value)
{
	const struct scope *scope = by->scope;
	struct value_group *group;

	if (!scope_has_time(scope, call->start) ||
	    !scope_has_thread(scope, call->process, call->tid))
		return;
	group = group_of(
		by, scope->catalog->functions.items[call->function].same_as,
		value && !captured_is_null(value) ? value : NULL);
	function_stats_add(&group->stats, call);
	group->nr_slow += call_is_complete(call) &&
			  call_duration(call) > by->over_ns;
}

static void take_request(void *context, const struct call *call,
			 const struct clues *identity)
{
	struct by_value *by = context;

	add_call(by, call, clues_find(identity, by->label));
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct by_value *by = context;
	const struct captured *value =
		captured_find(call_captured(call), by->label);

	if (value && scope_has_function(by->scope, call->function))
		add_call(by, call, value);
}

static int worst_first(const void *left, const void *right)
{
	const struct value_group *a = *(struct value_group *const *)left;
	const struct value_group *b = *(struct value_group *const *)right;

	return cmp_int(b->nr_slow, a->nr_slow) ?:
		       cmp_int(b->stats.total_ns, a->stats.total_ns);
}

int by_value_read(struct by_value *by, struct trace_reader *reader)
{
	static const struct calls_ops ops = { .close = on_close,
					      .is_flat = true };
	const struct scope *scope = by->scope;
	int err = find_label(by) ?: trace_rewind(reader);

	if (err)
		return err;
	if (by->takes_requests)
		err = requests_read(reader, scope->functions, take_request, by);
	else
		err = calls_read(reader, &ops, by);
	vec_sort(&by->groups, worst_first);
	if (err)
		return err;
	vec_for_each(group, &by->groups)
		if ((*group)->value)
			return 0;
	return by->groups.count && !by->takes_requests ? 0 : fail_no_value(by);
}

void by_value_release(struct by_value *by)
{
	vec_for_each(group, &by->groups) {
		histogram_release(&(*group)->stats.durations);
		free((*group)->value);
	}
	vec_free(&by->groups);
	map_release(&by->by_hash, free);
}
