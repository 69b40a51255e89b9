// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/binary/signature.h"
#include "ctl/commands/print/print.h"
#include "ctl/trace/captured.h"

static void add_function(json_t *object, const struct catalog *catalog,
			 const struct tree_node *node)
{
	const struct catalog_function *function =
		&catalog->functions.items[node->function];

	json_set_text(object, "function", function->name);
	if (node->data)
		json_set(object, "args", registers_json(node->data));
	if (node->result)
		json_set(object, "ret", registers_json(node->result));
	json_set(object, "params",
		 signature_arguments_json(function->signature, node->data));
	json_set(object, "result",
		 signature_result_json(function->signature, node->result));
	json_set(object, "captured",
		 captured_list_json(catalog, node->captured));
}

static void add_outcome(json_t *object, const struct tree_node *node)
{
	static const char *const outcomes[] = {
		[CALL_RETURNED] = "returned",
		[CALL_TAIL] = "tail",
		[CALL_UNWOUND] = "unwound",
		[CALL_UNFINISHED] = "unfinished",
		[CALL_SPANS_LOSS] = "spans_loss",
		[CALL_ENTRY_ONLY] = "entry_only",
		[CALL_COUNTED] = "counted",
		[CALL_TAIL_UNTRACED] = "tail_untraced",
	};
	const char *outcome = outcomes[node->outcome];

	if (node->flags & TREE_CONTINUES)
		outcome = "continues";
	else if (node->flags & TREE_SUSPENDED)
		outcome = "suspended";
	json_set(object, "outcome", json_string(outcome));
	if (node->flags & TREE_BOUNDED)
		json_set_u64(object, "at_most_ns", node->max_ns);
	if (node->flags & TREE_TIMELESS) {
		json_set(object, "duration_ns", json_null());
		json_set(object, "self_ns", json_null());
		json_set(object, "max_ns", json_null());
	}
	if (!tree_node_is_timed(node))
		return;
	json_set_u64(object, "duration_ns", node->duration_ns);
	json_set_u64(object, "self_ns", node->self_ns);
	if (node->unsure_ns)
		json_set_u64(object, "unsure_ns", node->unsure_ns);
	json_set_u64(object, "max_ns", node->max_ns);
}

static void add_payload(json_t *object, const struct tree_node *node)
{
	const struct event_data *data = node->data;
	size_t skip = 0;
	u64 type;

	if (node->kind == TREE_TYPED && data->size >= sizeof(type)) {
		skip = sizeof(type);
		memcpy(&type, data->bytes, skip);
		json_set(object, "type", json_hex(type));
	}
	json_set(object, "payload",
		 json_bytes(data->bytes + skip, data->size - skip));
}

static void add_gap(json_t *object, const struct tree_node *node)
{
	json_set(object, "cause", json_string(gap_cause_name(node->outcome)));
	json_set_u64(object, "duration_ns", node->duration_ns);
	json_set_u64(object, "lost", node->lost);
}

static void add_wait(json_t *object, const struct catalog *catalog,
		     const struct tree_node *node)
{
	struct wait_cause cause = tree_wait_cause(node);

	wait_cause_to_json(object, catalog, &cause);
	if (!tree_node_is_timed(node))
		return;
	json_set_u64(object, "duration_ns", node->duration_ns);
	json_set_u64(object, "max_ns", node->max_ns);
}

static void add_flags(json_t *object, const struct tree_node *node)
{
	static const struct {
		u16 flag;
		const char *name;
	} flags[] = {
		{ TREE_TAIL_CALLED, "tail_called" },
		{ TREE_TRACING_OFF, "tracing_stopped" },
		{ TREE_RESUMED, "resumed" },
		{ TREE_CONTINUED, "continued" },
		{ TREE_TRUNCATED, "truncated" },
		{ TREE_IN_TURN, "in_turn" },
		{ TREE_STILL_WAITING, "unfinished" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (node->flags & flags[i].flag)
			json_set(object, flags[i].name, json_true());
}

json_t *tree_node_json(const struct catalog *catalog,
		       const struct tree_section *section,
		       const struct tree_node *node)
{
	static const char *const kinds[] = {
		[TREE_CALL] = "call",	    [TREE_RETURN] = "return",
		[TREE_CUSTOM] = "custom",   [TREE_TYPED] = "typed",
		[TREE_GAP] = "gap",	    [TREE_WAIT] = "wait",
		[TREE_PAYLOAD] = "payload",
	};
	json_t *object = json_object();

	json_set_u64(object, "time_ns", node->start);
	if (catalog->clocks.count)
		json_set_u64(object, "wall_ns",
			     catalog_wall_time(catalog, node->start));
	json_set_u64(object, "pid", catalog_pid(catalog, section->process));
	json_set_u64(object, "tid", section->tid);
	json_set_text(object, "thread", section->name);
	json_set_u64(object, "depth", node->depth - 1);
	json_set(object, "kind", json_string(kinds[node->kind]));
	json_set_u64(object, "count", node->count);

	if (node->kind == TREE_GAP)
		add_gap(object, node);
	else if (node->kind == TREE_WAIT)
		add_wait(object, catalog, node);
	else if (node->function != NO_FUNCTION)
		add_function(object, catalog, node);
	else if (node->kind == TREE_PAYLOAD && node->data)
		json_set(object, "text",
			 captured_json(payload_text(node->data)));
	else if (node->data)
		add_payload(object, node);
	if (node->kind == TREE_CALL)
		add_outcome(object, node);
	add_flags(object, node);
	return object;
}

void tree_print_json(void *context, const struct tree_section *section)
{
	const struct tree_node *root = &section->root, *node = root;
	struct tree_printer *printer = context;

	printer->sections++;
	while ((node = tree_next(node, root)))
		json_print(stdout,
			   tree_node_json(printer->catalog, section, node));
}
