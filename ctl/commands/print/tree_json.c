// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/tree_wait.h"
#include "ctl/analysis/views/waits_text.h"
#include "ctl/binary/signature.h"
#include "ctl/commands/print/tree.h"
#include "ctl/util/text.h"

static void set_number(json_t *object, const char *key, u64 value)
{
	json_object_set_new(object, key, json_integer((json_int_t)value));
}

/* Leaves the member out if @value is NULL. */
static void set_value(json_t *object, const char *key, json_t *value)
{
	if (value)
		json_object_set_new(object, key, value);
}

static void add_function(json_t *object, const struct catalog *catalog,
			 const struct tree_node *node)
{
	const struct catalog_function *function =
		&catalog->functions.items[node->function];

	set_value(object, "function", json_text(function->name));
	if (node->data)
		set_value(object, "args", registers_json(node->data));
	if (node->result)
		set_value(object, "ret", registers_json(node->result));
	set_value(object, "params",
		  signature_arguments_json(function->signature, node->data));
	set_value(object, "result",
		  signature_result_json(function->signature, node->result));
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
	};
	const char *outcome = outcomes[node->outcome];

	if (node->flags & TREE_CONTINUES)
		outcome = "continues";
	else if (node->flags & TREE_SUSPENDED)
		outcome = "suspended";
	set_value(object, "outcome", json_string(outcome));
	if (!tree_node_is_timed(node))
		return;
	set_number(object, "duration_ns", node->duration_ns);
	set_number(object, "self_ns", node->self_ns);
	set_number(object, "max_ns", node->max_ns);
}

static void add_payload(json_t *object, const struct tree_node *node)
{
	const struct event_data *data = node->data;
	size_t skip = 0;
	char *hex;
	u64 type;

	if (node->kind == TREE_TYPED && data->size >= sizeof(type)) {
		skip = sizeof(type);
		memcpy(&type, data->bytes, skip);
		set_value(object, "type", json_sprintf("0x%" PRIx64, type));
	}
	hex = xcalloc(2 * data->size + 1, 1);
	for (size_t i = skip; i < data->size; i++)
		sprintf(hex + 2 * (i - skip), "%02x", data->bytes[i]);
	set_value(object, "payload", json_string(hex));
	free(hex);
}

static void add_gap(json_t *object, const struct tree_node *node)
{
	static const char *const causes[] = {
		[GAP_LOST] = "lost",
		[GAP_DAMAGE] = "damage",
		[GAP_LATE] = "late",
		[GAP_CLOCK] = "clock",
	};

	set_value(object, "cause", json_string(causes[node->outcome]));
	set_number(object, "duration_ns", node->duration_ns);
	set_number(object, "lost", node->lost);
}

static void add_wait(json_t *object, const struct catalog *catalog,
		     const struct tree_node *node)
{
	struct wait_cause cause = tree_wait_cause(node);

	wait_cause_to_json(object, catalog, &cause);
	if (!tree_node_is_timed(node))
		return;
	set_number(object, "duration_ns", node->duration_ns);
	set_number(object, "max_ns", node->max_ns);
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
			set_value(object, flags[i].name, json_true());
}

json_t *tree_node_json(const struct catalog *catalog,
		       const struct tree_section *section,
		       const struct tree_node *node)
{
	static const char *const kinds[] = {
		[TREE_CALL] = "call",	  [TREE_RETURN] = "return",
		[TREE_CUSTOM] = "custom", [TREE_TYPED] = "typed",
		[TREE_GAP] = "gap",	  [TREE_WAIT] = "wait",
	};
	json_t *object = json_object();
	u32 process = section->process;

	set_number(object, "time_ns", node->start);
	if (catalog->clocks.count)
		set_number(object, "wall_ns",
			   catalog_wall_time(catalog, node->start));
	set_number(object, "pid",
		   process < catalog->processes.count ?
			   catalog->processes.items[process].pid :
			   0);
	set_number(object, "tid", section->tid);
	set_value(object, "thread", json_text(section->name));
	set_number(object, "depth", node->depth - 1);
	set_value(object, "kind", json_string(kinds[node->kind]));
	set_number(object, "count", node->count);

	if (node->kind == TREE_GAP)
		add_gap(object, node);
	else if (node->kind == TREE_WAIT)
		add_wait(object, catalog, node);
	else if (node->function != NO_FUNCTION)
		add_function(object, catalog, node);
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
