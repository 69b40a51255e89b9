// SPDX-License-Identifier: GPL-2.0-only
/*
 * --uprobes, as each kernel places them. Loading BPF is slow in an emulated
 * guest, so each attachment serves many checks; tools/uprobes_test has the rest.
 */
#include "selftests/lib/hazard.h"

#define NR_CALLS 300

/* Such as "mix .callee>", with a dot for each level and ">" for a tail call. */
static char *shape_of(const char *function)
{
	json_t *nodes = xtracectl_json_lines("tree", "--json", "-f", function),
	       *node;
	char *text = strf("%s", "");
	size_t i;

	json_array_foreach(nodes, i, node)
		if (!strcmp(json_string_at(node, "kind"), "call"))
			text = strf("%s%s%.*s%s%s", text, *text ? " " : "",
				    (int)json_int_at(node, "depth"), "........",
				    json_string_at(node, "function"),
				    strcmp(json_string_at(node, "outcome"),
					   "tail") ?
					    "" :
					    ">");
	return text;
}

static void expect_counts(struct __test_metadata *_metadata)
{
	struct seen_trace *trace = trace_load_whole("xtrace.data");

	EXPECT_EQ(3 * NR_CALLS,
		  count_calls(trace, "bare_count", CALL_RETURNED));
	EXPECT_EQ(100, count_calls(trace, "bare_descend", CALL_RETURNED));
	EXPECT_EQ(1, count_calls(trace, "bare_thrower", CALL_UNWOUND));
	EXPECT_EQ(1, count_calls(trace, "bare_catcher", CALL_RETURNED));
	EXPECT_EQ(0, count_entries(trace, "bare_locked", ANY_PID));
	EXPECT_EQ(0, trace->orphans);
}

TEST(probes_and_sleds_make_one_tree)
{
	struct process *target = served_start("probed");
	struct process *tracer = attach_start(target->pid, "--uprobes",
					      "--returns", "--args", "-f",
					      "bare_*", "-f", "mix", "-f",
					      "sled_leaf", "-f", "shop:*");
	const char *tree;

	EXPECT_CONTAINS(tracer->err,
			"9 functions have no sleds: each call traps");
	EXPECT_CONTAINS(tracer->err, "such as bare_locked");
	EXPECT_EQ(1, ask(target, "semaphore", 0));
	EXPECT_EQ(35, ask(target, "mix", 10));
	EXPECT_EQ(3 * NR_CALLS, ask(target, "in_threads", NR_CALLS));
	EXPECT_EQ(100, ask(target, "bare_descend", 100));
	EXPECT_EQ(1, ask(target, "bare_catcher", 1));
	EXPECT_EQ(5, ask(target, "bare_locked", 5));
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(0, ask(target, "semaphore", 0));

	expect_counts(_metadata);
	EXPECT_STREQ(
		"mix .bare_jumper> ..bare_last ...shop:sale ...sled_leaf .bare_to_sled> ..sled_leaf",
		shape_of("mix"));
	tree = xtracectl("tree", "-f", "mix")->out;
	EXPECT_CONTAINS(tree, "bare_last(value=11) = 24");
	EXPECT_CONTAINS(tree, "shop:sale(0xb, 0xfffffffffffffff9)");
}

/* The CPU's own decisions are the reference for ours. */
static void expect_conditions(struct __test_metadata *_metadata,
			      const struct seen_trace *trace, const long *taken)
{
	const char *previous = "";
	size_t index = 0;

	vec_for_each(call, &trace->calls) {
		if (strncmp(call->function, "bare_if_", 8) != 0 ||
		    !strcmp(call->function, previous))
			continue;
		previous = call->function;
		EXPECT_EQ(taken[index],
			  count_calls(trace, previous, CALL_TAIL));
		EXPECT_EQ(25 - taken[index],
			  count_calls(trace, previous, CALL_RETURNED));
		index++;
	}
	EXPECT_LE(16, index);
	EXPECT_EQ(-1, taken[index]);
}

TEST(every_way_out_of_a_function_is_seen)
{
	struct process *target = served_start("leaver");
	struct process *tracer = attach_start(target->pid, "--uprobes",
					      "--returns", "--args", "-f",
					      "bare_*", "-f", "random");
	struct seen_trace *trace;
	long taken[32], id = 0;
	size_t index = 0;

	while ((taken[index] = ask(target, "try_jumper", (long)index)) >= 0)
		index++;
	EXPECT_EQ(15, ask(target, "bare_jumps", 0));
	EXPECT_EQ(4, ask(target, "bare_catcher", 9));
	EXPECT_EQ(2, ask(target, "bare_interleave", 0));
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	expect_conditions(_metadata, trace, taken);
	EXPECT_STREQ(
		"bare_jumps .bare_nothing .bare_loop .bare_dispatch .bare_dispatch> ..bare_taken .bare_by_register> ..bare_taken .bare_by_table> ..bare_taken .bare_through_plt> ..random",
		shape_of("bare_jumps"));
	EXPECT_EQ(4, count_calls(trace, "bare_thrower", CALL_UNWOUND));
	EXPECT_EQ(4, count_calls(trace, "bare_passer", CALL_UNWOUND));
	EXPECT_EQ(5, count_calls(trace, "bare_passer", CALL_RETURNED));
	EXPECT_EQ(1, count_calls(trace, "bare_catcher", CALL_RETURNED));
	EXPECT_EQ(2, count_calls(trace, "bare_yield", CALL_RETURNED));
	vec_for_each(call, &trace->calls) {
		if (strcmp(call->function, "bare_yield") != 0)
			continue;
		EXPECT_EQ(id, call->argument);
		EXPECT_EQ(40 + id++, call->result);
	}
	EXPECT_EQ(0, trace->orphans);
}

TEST(debians_own_lua_is_counted_exactly)
{
	struct process *run = xtracectl(
		"run", "--backend", test_backend(), "--uprobes", "--returns",
		"--waits", "-f", "luaL_checkinteger", "-f", "lua_error", "--",
		"/usr/bin/lua5.4", "-e",
		"for i = 1, 500 do string.char(65) end for i = 1, 20 do pcall(error) end print('done')");
	json_t *report = xtracectl_json("report", "--json");

	EXPECT_EQ(0, run->status);
	EXPECT_STREQ("done\n", run->out);
	EXPECT_EQ(0, json_int_at(report, "lost"));
	EXPECT_EQ(500, json_int_at(report_function(report, "luaL_checkinteger"),
				   "complete"));
	EXPECT_EQ(20,
		  json_int_at(report_function(report, "lua_error"), "calls"));
}

TEST_HARNESS_MAIN
