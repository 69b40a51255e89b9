// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/commands/print/print.h"

static u64 per_call(const struct blame *blame, u64 sum)
{
	return (sum + blame->calls / 2) / blame->calls;
}

/* The callee in which most of it happened, or NULL. */
static const char *place_of(const struct blame *blame,
			    const struct catalog *catalog, u32 function)
{
	const struct wait_cost *cost = blame_main_cost(blame);

	if (!cost || cost->function == NO_FUNCTION ||
	    cost->function == function)
		return NULL;
	return catalog_name(catalog, cost->function);
}

static char *describe_wait(const struct blame *blame,
			   const struct catalog *catalog, const char *place)
{
	const struct wait_cost *cost = blame_main_cost(blame);
	char *title __free = wait_title(catalog, &cost->cause);
	char *peer __free = wait_peer_text(catalog, &cost->cause);
	const char *how_often = "", *comma = peer ? ", " : "";

	if (peer && cost->amount < blame->amount / 10 * 9)
		how_often = cost->amount > blame->amount / 2 ? "mostly " :
							       "partly ";
	return format(
		"%s %s%s%s%s%s%s",
		blame->kind == BLAME_RUNNABLE ? "waiting for a CPU" : title,
		pretty_time(per_call(blame, blame->amount)).text,
		place ? " in " : "", place ?: "", comma, how_often, peer ?: "");
}

static char *describe(const struct blame *blame, const struct catalog *catalog,
		      u32 function)
{
	const char *place = place_of(blame, catalog, function);
	u64 amount = per_call(blame, blame->amount);
	u64 faults = per_call(blame, blame->faults);

	if (blame->kind == BLAME_COMPUTING && faults)
		return format("on CPU, %s and %" PRIu64 " page fault%s a call",
			      pretty_time(amount).text, faults, plural(faults));
	if (blame->kind == BLAME_COMPUTING)
		return format("on CPU, %s a call", pretty_time(amount).text);
	if (blame->kind == BLAME_SUSPENDED)
		return format("suspended %s while other fibers ran",
			      pretty_time(amount).text);
	if (blame->kind != BLAME_FAULTS)
		return describe_wait(blame, catalog, place);
	return format("on CPU, %" PRIu64 " page fault%s a call%s%s", amount,
		      plural(amount), place ? " in " : "", place ?: "");
}

static void add_blame(json_t *object, const struct blame *blame,
		      const struct catalog *catalog, u32 function)
{
	const struct wait_cost *cost = blame_main_cost(blame);

	json_set(object, "text",
		 json_take_text(describe(blame, catalog, function)));
	json_set(object, "state", json_string("on_cpu"));
	json_set_u64(object, "calls", blame->calls);
	json_set_u64(object, "excess_ns", blame->excess_ns);
	json_set_u64(object, "page_faults", per_call(blame, blame->faults));
	if (blame->kind != BLAME_FAULTS)
		json_set_u64(object, "mean_ns", per_call(blame, blame->amount));
	if (cost && blame->kind != BLAME_FAULTS)
		wait_cause_to_json(object, catalog, &cost->cause);
	if (cost && cost->function != NO_FUNCTION)
		json_set_text(object, "function",
			      catalog_name(catalog, cost->function));
}

json_t *blames_json(const struct blames *blames, const struct catalog *catalog,
		    u32 function)
{
	json_t *array = json_array();

	vec_for_each(blame, &blames->list)
		add_blame(json_append_object(array), blame, catalog, function);
	return array;
}
