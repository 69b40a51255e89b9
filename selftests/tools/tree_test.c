// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/terminal.h"

#define HEADING "       TIME  DURATION      SELF  FUNCTION\n"

static void save_server(void)
{
	struct synth *synth = synth_new();

	synth_thread(synth, 101, "worker");
	synth_enter(synth, 1000, "handle");
	synth_call(synth, 2000, 2500, "parse");
	synth_enter(synth, 3000, "query");
	synth_call(synth, 4000, 2004000, "wait");
	synth_exit(synth, 2005000);
	synth_exit(synth, 2006000);
	synth_thread(synth, 102, "timer");
	synth_call(synth, 5000, 1500005000, "wait");
	synth_save(synth, "xtrace.data");
}

TEST(each_thread_has_its_tree)
{
	char *text;

	save_server();
	text = output_of("tree");
	EXPECT_STREQ("thread 101 (worker) of process 100 (synth)\n" HEADING
		     "   0.000001   2.00 ms   2.50 us  handle\n"
		     "   0.000002    500 ns    500 ns    parse\n"
		     "   0.000003   2.00 ms   2.00 us    query\n"
		     "   0.000004   2.00 ms   2.00 ms      wait\n"
		     "\n"
		     "thread 102 (timer) of process 100 (synth)\n" HEADING
		     "   0.000005    1.50 s    1.50 s  wait\n",
		     text);
}

TEST(json_has_exact_figures)
{
	json_t *query;

	save_server();
	query = json_array_get(xtracectl_json_lines("tree", "--json"), 2);
	EXPECT_STREQ("query", json_string_at(query, "function"));
	EXPECT_STREQ("worker", json_string_at(query, "thread"));
	EXPECT_EQ(SYNTH_PID, json_int_at(query, "pid"));
	EXPECT_EQ(101, json_int_at(query, "tid"));
	EXPECT_EQ(SYNTH_START + 3000, json_int_at(query, "time_ns"));
	EXPECT_EQ(SYNTH_WALL_START + 3000, json_int_at(query, "wall_ns"));
	EXPECT_EQ(2002000, json_int_at(query, "duration_ns"));
	EXPECT_EQ(2000, json_int_at(query, "self_ns"));
}

TEST(filters_choose_calls)
{
	static const char *const cases[][3] = {
		{ "-f", "qu*", "query:2002000 .wait:2000000" },
		{ "-f", "wait", "wait:2000000 wait:1500000000" },
		{ "-x", "query", "handle:2005000 .parse:500 wait:1500000000" },
		{ "--depth", "1", "handle:2005000 wait:1500000000" },
		{ "--min-duration", "2002us",
		  "handle:2005000 .query:2002000 wait:1500000000" },
		{ "--thread", "102", "wait:1500000000" },
		{ "--thread", "t*", "wait:1500000000" },
		{ "--from", "2004001ns",
		  "handle:2005000 .query:2002000 wait:1500000000" },
		{ "--to", "2us", "handle:2005000 .parse:500" },
		{ "--from", "01:00:01.25", "wait:1500000000" },
		{ "--to", "2024-01-01 01:00:00.000001", "handle:2005000" },
	};

	setenv("TZ", "CET-1", 1);
	save_server();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_STREQ(cases[i][2],
			     tree_outline(cases[i][0], cases[i][1]));
	EXPECT_STREQ("query:2002000", tree_outline("-f", "query", "-D", "1"));
	EXPECT_CONTAINS(error_of(1, "tree", "--pid", "99"), "no process 99");
}

TEST(wall_clock_is_local_time)
{
	setenv("TZ", "EST5", 1);
	save_server();
	EXPECT_CONTAINS(
		output_of("tree", "--wall-clock"),
		"\n2023-12-31 19:00:00.000002    500 ns    500 ns    parse\n");
}

TEST(a_time_of_day_may_be_past_midnight)
{
	struct synth *synth = synth_new();

	setenv("TZ", "<-000001>0:00:01", 1);
	synth_call(synth, 10, 20, "before");
	synth_call(synth, 2 * NSEC_PER_SEC, 2 * NSEC_PER_SEC + 5, "after");
	synth_save(synth, "xtrace.data");
	EXPECT_STREQ("after:5", tree_outline("--from", "00:00:00"));
}

TEST(tail_calls_unwinds_and_unfinished_calls_are_marked)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 100, "jump");
	synth_tail(synth, 110, "land");
	synth_call(synth, 120, 200, "land");
	synth_enter(synth, 300, "try");
	synth_enter(synth, 310, "throw");
	synth_call(synth, 320, 330, "alloc");
	synth_unwind(synth, 1);
	synth_exit(synth, 400);
	synth_enter(synth, 500, "hang");
	synth->end = 3 * NSEC_PER_SEC;
	synth_save(synth, "xtrace.data");

	EXPECT_CONTAINS(
		output_of("tree"), HEADING
		"   0.000000   >3.00 s    300 ns  main  [unfinished after 3.00 s]\n"
		"   0.000000    100 ns     20 ns    jump  [tail call]\n"
		"   0.000000     80 ns     80 ns      land\n"
		"   0.000000    100 ns     80 ns    try\n"
		"   0.000000    >20 ns     10 ns      throw  [unwound]\n"
		"   0.000000     10 ns     10 ns        alloc\n"
		"   0.000000   >3.00 s      0 ns    hang  [unfinished after 3.00 s]\n");
}

TEST(a_gap_is_in_place_and_spoils_the_call_around_it)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "spoilt");
	synth_call(synth, 10, 20, "early");
	synth_gap(synth, 30, 80, GAP_LOST, 7);
	synth_call(synth, 90, 95, "late");
	synth_exit(synth, 100);
	synth_event(synth, 110, EVENT_EXIT, "older");
	synth_save(synth, "xtrace.data");

	EXPECT_CONTAINS(
		output_of("tree"), HEADING
		"   0.000000                      spoilt  [spans a gap]\n"
		"   0.000000     10 ns     10 ns    early\n"
		"   0.000000                        ! gap of 50 ns: 7 events lost\n"
		"   0.000000      5 ns      5 ns  late\n"
		"   0.000000                      older  [returns; entry not recorded]\n");
	EXPECT_STREQ("late:5 gap:50", tree_outline("-f", "late"));
	EXPECT_STREQ("spoilt!spans_loss .gap:50 older",
		     tree_outline("--min-duration", "1s"));
}

TEST(a_call_that_may_have_ended_in_a_gap_gets_no_more_callees)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "setup");
	synth_enter(synth, 10, "load");
	synth_gap(synth, 20, 80, GAP_LOST, 7);
	synth_enter(synth, 50, "inside");
	synth_enter(synth, 100, "serve");
	synth_call(synth, 110, 120, "work");
	synth_exit(synth, 130);
	synth_save(synth, "xtrace.data");

	EXPECT_STREQ(
		"setup!spans_loss .load!spans_loss ..gap:60 inside!spans_loss serve:30 .work:10",
		tree_outline());
	EXPECT_STREQ("setup!spans_loss .gap:60 serve:30 .work:10",
		     tree_outline("-x", "load", "-x", "inside"));
	EXPECT_STREQ("serve:30 .work:10",
		     tree_outline("--from", "105ns", "-x", "inside"));
}

TEST(a_fiber_is_shown_where_it_runs)
{
	struct synth *synth = synth_new();
	u32 stack = synth_enter(synth, 0, "fiber")->stack;

	synth_call(synth, 10, 20, "yield");
	synth_thread(synth, 101, NULL);
	synth_event(synth, 100, EVENT_EXIT, "fiber")->stack = stack;
	synth_save(synth, "xtrace.data");
	EXPECT_STREQ("fiber!suspended .yield:10 fiber:100", tree_outline());
	EXPECT_CONTAINS(output_of("tree"), "fiber  [resumed]\n");
}

TEST(arguments_results_and_events_are_in_place)
{
	static const char typed[] = "\7\0\0\0\0\0\0\0\0\xff";
	const u64 argument = UINT64_MAX, result[4] = { 42 };
	struct synth *synth = synth_new();
	json_t *nodes;

	synth_enter(synth, 0, "lookup");
	synth_data(synth, &argument, sizeof(argument));
	synth_event(synth, 10, EVENT_CUSTOM, NULL);
	synth_data(synth, "GET \"/\"\n", 8);
	synth_event(synth, 20, EVENT_TYPED, NULL)->flags = EVENT_TRUNCATED;
	synth_data(synth, typed, sizeof(typed) - 1);
	synth_exit(synth, 30);
	synth_data(synth, result, sizeof(result));
	synth_save(synth, "xtrace.data");

	EXPECT_CONTAINS(
		output_of("tree"),
		"lookup(0xffffffffffffffff) = rax=0x2a, rdx=0x0\n"
		"   0.000000                        * event \"GET \\\"/\\\"\\x0a\"\n"
		"   0.000000                        * event of type 7 \"\\x00\\xff\"... (over 2 bytes)\n");
	nodes = xtracectl_json_lines("tree", "--json");
	EXPECT_STREQ(
		"[\"0xffffffffffffffff\"]",
		json_dumps(json_object_get(json_array_get(nodes, 0), "args"),
			   0));
	EXPECT_STREQ("0x7", json_string_at(json_array_get(nodes, 2), "type"));
	EXPECT_STREQ("00ff",
		     json_string_at(json_array_get(nodes, 2), "payload"));
}

TEST(repeats_fold)
{
	struct synth *synth = synth_new();
	u64 time = 0;

	for (u64 i = 1; i <= 3; i++, time += 100) {
		synth_enter(synth, time, "same");
		for (u64 j = 0; j < i; j++)
			synth_call(synth, time + j, time + j + 1, "inner");
		synth_exit(synth, time + 10 * i);
	}
	for (int i = 0; i < 2; i++, time += 100) {
		synth_call(synth, time, time + 5, "ping");
		synth_call(synth, time + 10, time + 17, "pong");
	}
	synth_call(synth, time, time + 1, "same");
	synth_save(synth, "xtrace.data");

	EXPECT_CONTAINS(
		output_of("tree"), HEADING
		"   0.000000     60 ns     54 ns  same  x3, longest 30 ns\n"
		"   0.000000      6 ns      6 ns    inner  x6, longest 1 ns\n"
		"   0.000000     10 ns     10 ns  ping  x2 in turn, longest 5 ns\n"
		"   0.000000     14 ns     14 ns  pong  x2 in turn, longest 7 ns\n"
		"   0.000000      1 ns      1 ns  same\n");
	EXPECT_STREQ("same*4:61 .inner*6:6 ping*2:10 pong*2:14",
		     tree_outline("--fold", "all"));
	EXPECT_STREQ("same*4:61 pong*2:14",
		     tree_outline("--fold", "all", "--min-duration", "11ns"));
	EXPECT_STREQ("ping:5 pong:7 ping:5 pong:7",
		     tree_outline("--fold", "none", "-f", "p?ng"));
}

TEST(calls_with_other_arguments_do_not_fold)
{
	static const u64 arguments[] = { 1, 1, 2 };
	struct synth *synth = synth_new();

	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++) {
		synth_enter(synth, 10 * i, "get");
		synth_data(synth, &arguments[i], sizeof(u64));
		synth_exit(synth, 10 * i + 5);
	}
	synth_save(synth, "xtrace.data");
	EXPECT_STREQ("get*2:10 get:5", tree_outline());
	EXPECT_CONTAINS(output_of("tree", "--fold", "all"), " get  x3,");
}

TEST(deep_recursion_is_numbered)
{
	struct synth *synth = synth_new();

	for (u64 i = 0; i < 10000; i++)
		synth_enter(synth, i, "down");
	for (u64 i = 0; i < 10000; i++)
		synth_exit(synth, 10000 + i);
	synth_save(synth, "xtrace.data");
	EXPECT_CONTAINS(output_of("tree"),
			strf(" 1 ns      1 ns  %80s(10000) down\n", ""));
}

TEST(hostile_names_stay_text)
{
	struct synth *synth = synth_new();
	json_t *node;

	synth_thread(synth, 101, HOSTILE_NAME);
	synth_call(synth, 0, 5, HOSTILE_NAME);
	synth_save(synth, "xtrace.data");

	EXPECT_STREQ("thread 101 (" HOSTILE_TEXT
		     ") of process 100 (synth)\n" HEADING
		     "   0.000000      5 ns      5 ns  " HOSTILE_TEXT "\n",
		     output_of("tree"));
	node = xtracectl_json("tree", "--json");
	EXPECT_STREQ(HOSTILE_NAME, json_string_at(node, "function"));
	EXPECT_STREQ(HOSTILE_NAME, json_string_at(node, "thread"));
}

TEST(bad_requests_are_explained)
{
	save_server();
	EXPECT_CONTAINS(error_of(1, "tree", "-f", "qeury"), "nearest: query");
	EXPECT_CONTAINS(error_of(2, "tree", "--depth", "0"), "at least 1");
	EXPECT_CONTAINS(error_of(2, "tree", "--fold", "some"),
			"repeats, all or none");
	EXPECT_CONTAINS(error_of(2, "tree", "--from", "25:61"),
			"not a time of day");
	EXPECT_CONTAINS(error_of(2, "tree", "--from", "2s", "--to", "1s"),
			"earlier");
	EXPECT_CONTAINS(error_of(1, "tree", "missing.data"), "missing.data");
	EXPECT_CONTAINS(error_of(0, "tree", "-t", "nobody"),
			"no calls to show");
}

TEST(a_terminal_gets_a_pager)
{
	struct synth *synth = synth_new();

	for (u64 i = 0; i < 5000; i++)
		synth_call(synth, 10 * i, 10 * i + 5, strf("f%" PRIu64, i));
	synth_save(synth, "xtrace.data");
	unsetenv("PAGER");
	unsetenv("XTRACE_PAGER");
	unsetenv("LESS");

	terminal_start();
	press("xtracectl tree; echo status $?", "Enter");
	terminal_await("f20\n:");
	press("Space");
	terminal_await("f43\n:");
	press("q");
	terminal_await("status 0");
	press("xtracectl tree --no-pager", "Enter");
	terminal_await("f4999\nprompt>");
}

TEST_HARNESS_MAIN
