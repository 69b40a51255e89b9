// SPDX-License-Identifier: GPL-2.0-only
/* The HTML export, used in a real browser. */
#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/browser.h"
#include "selftests/tools/exports.h"
#include "selftests/tools/waiting.h"

/* The middle of a row of boxes. Timelines have an axis above theirs. */
#define FLAME_ROW(depth)    (18 * (depth) + 9)
#define TIMELINE_ROW(depth) (20 + FLAME_ROW(depth))

#define FLAME	 "#flame canvas"
#define TIMELINE "#timeline canvas"

static void open_page(const char *fragment)
{
	export_as("html", "page.html");
	browser_open(strf("file://%s%s", scratch_path("page.html"), fragment));
}

static const char *tooltip_at(const char *selector, double x, int y)
{
	browser_hover(selector, x, y);
	return browser_text("#tooltip");
}

/* A cell's exact value is in its title. */
static json_t *table_column(int column)
{
	return browser_eval(strf(
		"Object.fromEntries([...document.querySelectorAll('tbody tr')].map(({ cells }) =>"
		"[cells[0].textContent, Number(cells[%d].title.replace(/\\D/g, ''))]))",
		column));
}

static const char *table_order(void)
{
	return json_string_value(browser_eval(
		"[...document.querySelectorAll('td:first-child')].map(cell => cell.textContent).join(' ')"));
}

static void expect_table(struct __test_metadata *_metadata,
			 const json_t *report)
{
	static const char *const keys[] = { "calls",  "total_ns", "self_ns",
					    "p50_ns", "p99_ns",	  "max_ns" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		EXPECT_SUMS(report, keys[i], table_column(i + 1));
}

static bool is_painted(const char *canvas, int y)
{
	return json_is_true(browser_eval(strf(
		"document.querySelector('%s').getContext('2d').getImageData(2, %d, 1, 1).data[3] === 255",
		canvas, y)));
}

TEST(a_recording_agrees_with_report)
{
	json_t *report = record_store(target_path("store")), *total;

	open_page("");
	EXPECT_STREQ("store", browser_text("h1"));
	EXPECT_CONTAINS(browser_text("#summary"), "4,404 events");
	expect_table(_metadata, report);

	total = browser_eval(strf("`(${(%lld).toLocaleString('en')} ns)`",
				  json_int_at(report_function(report, "clerk"),
					      "total_ns")));
	EXPECT_CONTAINS(tooltip_at(FLAME, 0.5, FLAME_ROW(1)),
			json_string_value(total));
	browser_screenshot("page-recorded");
	browser_close();
}

TEST(names_stay_text_and_flaws_are_shown)
{
	json_t *report = save_awkward();

	open_page("#function=serve");
	expect_table(_metadata, report);
	EXPECT_CONTAINS(browser_text("#notices"), "The trace has 1 gap.");
	EXPECT_CONTAINS(browser_text("#notices"), "1 thread had not returned");
	EXPECT_CONTAINS(tooltip_at(TIMELINE, 0.5, TIMELINE_ROW(0)), "(0x2a)");
	EXPECT_CONTAINS(tooltip_at(TIMELINE, 0.26, TIMELINE_ROW(1)),
			"it was unwound");
	EXPECT_CONTAINS(tooltip_at(TIMELINE, 0.751, TIMELINE_ROW(1)),
			"payload: </script>\\x00\\xff");
	EXPECT_STREQ(HOSTILE_TEXT "\n2 µs (2,001 ns)\n2,999 ns into the call",
		     tooltip_at(TIMELINE, 0.5, TIMELINE_ROW(1)));
	browser_screenshot("page-awkward");

	browser_click(FLAME, 0.1, FLAME_ROW(3));
	EXPECT_STREQ(HOSTILE_TEXT, browser_text("#function-name"));
	EXPECT_EQ(2,
		  json_integer_value(browser_eval("document.scripts.length")));
	browser_close();
}

/* 1,000 requests of 10 us. One takes 1 ms more in refill(), one 0.5 ms more. */
static void save_server(void)
{
	struct synth *synth = synth_new();
	u64 time = 0;

	synth_thread(synth, SYNTH_PID, "worker");
	for (int i = 0; i < 1000; i++) {
		u64 stall = i == 700 ? 1000000 : i == 200 ? 500000 : 0;

		synth_enter(synth, time, "request");
		synth_call(synth, time + 1000, time + 7000, "parse");
		if (stall)
			synth_call(synth, time + 8000, time + 8000 + stall,
				   "refill");
		time += 10000 + stall;
		synth_exit(synth, time);
	}
	synth_save(synth, "xtrace.data");
}

static void use_flame_graph(struct __test_metadata *_metadata)
{
	const char *refill =
		"refill\ntotal 1.5 ms, 13.0% (1,500,000 ns)\nself 1.5 ms, 2 calls";

	EXPECT_TRUE(is_painted(FLAME, FLAME_ROW(2)));
	EXPECT_CONTAINS(tooltip_at(FLAME, 0.1, FLAME_ROW(2)), "parse\n");
	EXPECT_STREQ("", tooltip_at(FLAME, 0.9, FLAME_ROW(2)));
	EXPECT_STREQ(refill, tooltip_at(FLAME, 0.6, FLAME_ROW(2)));

	browser_click(FLAME, 0.6, FLAME_ROW(2));
	EXPECT_STREQ("refill", browser_text("#function-name"));
	EXPECT_STREQ(refill, tooltip_at(FLAME, 0.1, FLAME_ROW(2)));
	EXPECT_STREQ(refill, tooltip_at(FLAME, 0.9, FLAME_ROW(2)));
	browser_press("Escape", 0);
	EXPECT_CONTAINS(tooltip_at(FLAME, 0.1, FLAME_ROW(2)), "parse\n");
}

static void use_slow_calls(struct __test_metadata *_metadata)
{
	EXPECT_STREQ("request", browser_text("#function-name"));
	EXPECT_STREQ("998 calls\n10 µs to 10.1 µs",
		     tooltip_at("#histogram .bin", 0.5, 5));
	EXPECT_CONTAINS(tooltip_at("#histogram .tail", 0.5, 5), "1 call\n");

	EXPECT_TRUE(is_painted(TIMELINE, TIMELINE_ROW(0)));
	EXPECT_STREQ("on worker 100, 7.5 ms into the trace",
		     browser_text("#timeline-status"));
	EXPECT_STREQ("refill\n1 ms (1,000,000 ns)\n8,000 ns into the call",
		     tooltip_at(TIMELINE, 0.5, TIMELINE_ROW(1)));
	browser_screenshot("page-server");
	browser_click("#exemplars :nth-child(2)", 0.5, 5);
	EXPECT_CONTAINS(tooltip_at(TIMELINE, 0.5, TIMELINE_ROW(1)),
			"(500,000 ns)");
}

static void use_table(struct __test_metadata *_metadata)
{
	EXPECT_STREQ("request parse refill", table_order());
	browser_click("th:last-child", 0.5, 5);
	EXPECT_STREQ("request refill parse", table_order());
	browser_click("#search", 0.5, 5);
	browser_type("PARS");
	EXPECT_STREQ("parse", table_order());
	EXPECT_STREQ("Matches take 6 ms, 52.2%.",
		     browser_text("#flame-status"));
}

TEST(the_slow_call_can_be_found)
{
	save_server();
	open_page("");
	use_slow_calls(_metadata);
	use_flame_graph(_metadata);
	use_table(_metadata);
	browser_close();
}

TEST(short_calls_are_counted)
{
	output_of("run", "--backend", "ptrace", "--min-duration", "5us", "--",
		  target_path("store"));
	open_page("");
	EXPECT_STREQ(STORE_CALLS, sums_text(table_column(1)));
	expect_table(_metadata, xtracectl_json("report", "--json"));
	EXPECT_CONTAINS(browser_text("#notices"), "Calls shorter than 5 µs");
	browser_close();
}

TEST(an_empty_trace_says_so)
{
	synth_save(synth_new(), "xtrace.data");
	open_page("");
	EXPECT_STREQ("The trace has no calls.", browser_text("main"));
	browser_close();
}

TEST(timelines_show_thread_states)
{
	save_waits();
	open_page("#function=request");
	EXPECT_CONTAINS(
		browser_text("#timeline-status"),
		"40 µs on CPU, 20 µs runnable, 40 µs blocked, 2 page faults");
	EXPECT_CONTAINS(tooltip_at(TIMELINE, 0.4, TIMELINE_ROW(2)),
			"blocked in futex, woken by thread 101 in flush");
	EXPECT_CONTAINS(tooltip_at(TIMELINE, 0.65, TIMELINE_ROW(2)),
			"runnable, after its wake-up");
	browser_screenshot("page-waits");
	browser_close();
}

TEST_HARNESS_MAIN
