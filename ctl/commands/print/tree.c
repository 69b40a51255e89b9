// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/binary/signature.h"
#include "ctl/commands/print/print.h"
#include "ctl/trace/captured.h"

/* Deeper calls are numbered, not indented further. */
#define MAX_INDENT	  40
#define MAX_PAYLOAD_SHOWN 64

static void print_named(const char *what, u32 id, const char *name)
{
	printf("%s %u", what, id);
	if (name && name[0])
		text_printf(" (%s)", name);
}

void print_thread(const struct catalog *catalog, u32 process, u32 tid,
		  const char *name)
{
	if (tid) {
		print_named("thread", tid, name);
		fputs(" of ", stdout);
	}
	if (process < catalog->processes.count)
		print_named("process", catalog_pid(catalog, process),
			    catalog->processes.items[process].comm);
	else
		fputs("all processes", stdout);
}

static void print_function(const struct catalog *catalog,
			   const struct tree_node *node)
{
	const struct catalog_function *function =
		&catalog->functions.items[node->function];
	char *args __free = signature_arguments_text(
		catalog->machine, function->signature, node->data);
	char *result __free = signature_result_text(
		catalog->machine, function->signature, node->result);
	char *captured __free = captured_list_text(catalog, node->captured);

	text_print(stdout, function->name);
	/* A C++ name ends in its parameters' types. */
	if (args)
		printf("%s(%s)", strchr(function->name, '(') ? " " : "", args);
	if (result)
		printf(" = %s", result);
	if (captured)
		printf(" {%s}", captured);
}

static void print_read(const struct tree_node *node)
{
	char *text __free =
		node->data ? captured_text(payload_text(node->data)) : NULL;

	printf("* read %s", text ?: "from sockets");
}

static void print_payload(const u8 *bytes, size_t size, bool truncated)
{
	fputs(" \"", stdout);
	for (size_t i = 0; i < min(size, MAX_PAYLOAD_SHOWN); i++) {
		if (bytes[i] == '"' || bytes[i] == '\\')
			printf("\\%c", bytes[i]);
		else if (bytes[i] < ' ' || bytes[i] > '~')
			printf("\\x%02x", bytes[i]);
		else
			putchar(bytes[i]);
	}
	putchar('"');
	if (truncated || size > MAX_PAYLOAD_SHOWN)
		printf("... (%s%zu bytes)", truncated ? "over " : "", size);
}

static void print_event(const struct tree_node *node)
{
	const struct event_data *data = node->data;
	size_t skip = 0;
	u64 type;

	fputs("* event", stdout);
	if (!data)
		return;
	if (node->kind == TREE_TYPED && data->size >= sizeof(type)) {
		skip = sizeof(type);
		memcpy(&type, data->bytes, skip);
		printf(" of type %" PRIu64, type);
	}
	print_payload(data->bytes + skip, data->size - skip,
		      node->flags & TREE_TRUNCATED);
}

static void print_gap(const struct tree_node *node)
{
	static const char *const causes[] = {
		[GAP_LOST] = "events lost",
		[GAP_DAMAGE] = "the trace is damaged",
		[GAP_LATE] = "new code not yet traced",
		[GAP_CLOCK] = "the CPUs' clocks disagree",
	};

	printf("! gap of %s: ", pretty_time(node->duration_ns).text);
	if (node->outcome == GAP_LOST && node->lost)
		printf("%" PRIu64 " event%s lost", node->lost,
		       plural(node->lost));
	else if (node->outcome == GAP_LATE && node->lost)
		printf("%" PRIu64 " event%s of a child left out", node->lost,
		       plural(node->lost));
	else
		fputs(causes[node->outcome], stdout);
}

static void print_wait(const struct catalog *catalog,
		       const struct tree_node *node)
{
	struct wait_cause cause = tree_wait_cause(node);
	char *text __free = wait_text(catalog, &cause);

	text_printf("~ %s", text);
}

static const char *outcome_mark(const struct tree_node *node)
{
	static const char *const marks[] = {
		[CALL_TAIL] = "tail call",
		[CALL_UNWOUND] = "unwound",
		[CALL_UNFINISHED] = "unfinished",
		[CALL_SPANS_LOSS] = "spans a gap",
		[CALL_ENTRY_ONLY] = "entry only",
		[CALL_COUNTED] = "counted",
		[CALL_TAIL_UNTRACED] = "tail call to untraced code",
	};

	if (node->kind == TREE_RETURN)
		return "returns; entry not recorded";
	if (node->flags & TREE_STILL_WAITING)
		return "unfinished";
	if (node->flags & TREE_CONTINUES)
		return "continues";
	if (node->flags & TREE_SUSPENDED)
		return "suspended";
	if (node->flags & TREE_TRACING_OFF)
		return node->outcome == CALL_ENTRY_ONLY ? "tracing off" :
							  "tracing stopped";
	return node->kind == TREE_CALL ? marks[node->outcome] : NULL;
}

static void print_marks(const struct tree_node *node)
{
	const char *mark = outcome_mark(node);

	if (node->count > 1) {
		printf("  x%" PRIu64 "%s", node->count,
		       node->flags & TREE_IN_TURN ? " in turn" : "");
		if (tree_node_is_timed(node))
			printf(", longest %s", pretty_time(node->max_ns).text);
	}
	if (node->flags & (TREE_CONTINUED | TREE_RESUMED))
		printf("  [%s]",
		       node->flags & TREE_CONTINUED ? "continued" : "resumed");
	if (!mark)
		return;
	printf("  [%s", mark);
	if (node->kind == TREE_CALL && node->outcome == CALL_UNFINISHED &&
	    !(node->flags & (TREE_TRACING_OFF | TREE_TIMELESS)))
		printf(" after %s", pretty_time(node->max_ns).text);
	if (node->flags & TREE_BOUNDED)
		printf(", %sat most %s", node->count > 1 ? "each " : "",
		       pretty_time(node->max_ns).text);
	putchar(']');
}

static void print_columns(const struct tree_printer *printer, const char *time,
			  const char *duration, const char *self)
{
	if (!printer->bare)
		printf("%*s ", printer->wall_clock ? 26 : 11, time);
	printf("%9s %9s  ", duration, self);
}

static bool is_cut_short(const struct tree_node *node)
{
	return node->kind == TREE_WAIT ? node->flags & TREE_STILL_WAITING :
					 node->outcome > CALL_TAIL;
}

static void print_times(const struct tree_printer *printer,
			const struct tree_node *node)
{
	struct pretty duration = {}, self = {};

	if (tree_node_is_timed(node)) {
		duration =
			pretty_at_least(node->duration_ns, is_cut_short(node));
		if (node->kind == TREE_CALL)
			self = pretty_at_least(node->self_ns, node->unsure_ns);
	}
	print_columns(printer,
		      pretty_timestamp(printer->catalog, node->start,
				       printer->wall_clock)
			      .text,
		      duration.text, self.text);
}

static void print_node(const struct tree_printer *printer,
		       const struct tree_node *node)
{
	u32 level = node->depth - 1;

	print_times(printer, node);
	printf("%*s", 2 * min(level, MAX_INDENT), "");
	if (level > MAX_INDENT)
		printf("(%u) ", node->depth);

	if (node->kind == TREE_GAP)
		print_gap(node);
	else if (node->kind == TREE_WAIT)
		print_wait(printer->catalog, node);
	else if (node->kind == TREE_PAYLOAD)
		print_read(node);
	else if (node->function == NO_FUNCTION)
		print_event(node);
	else
		print_function(printer->catalog, node);
	print_marks(node);
	putchar('\n');
}

void tree_print_text(void *context, const struct tree_section *section)
{
	const struct tree_node *root = &section->root, *node = root;
	struct tree_printer *printer = context;

	if (!printer->bare) {
		if (printer->sections)
			putchar('\n');
		print_thread(printer->catalog, section->process, section->tid,
			     section->name);
		putchar('\n');
	}
	printer->sections++;
	print_columns(printer, "TIME", "DURATION", "SELF");
	puts("FUNCTION");
	while ((node = tree_next(node, root)))
		print_node(printer, node);
}
