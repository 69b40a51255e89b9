// SPDX-License-Identifier: GPL-2.0-only
/* What dump, tree and export make of backtraces. */
#include "ctl/trace/reader.h"
#include "selftests/lib/events.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"
#include "selftests/tools/waiting.h"

#define PERIOD_NS 1000

static u32 call(struct synth *synth, u32 caller, const char *symbol,
		const char *inlined)
{
	const struct catalog_frame frames[] = {
		{ .symbol = (char *)symbol,
		  .file = (char *)"/src/a.c",
		  .line = 7 },
		{ .symbol = (char *)inlined,
		  .file = (char *)"/src/a.h",
		  .line = 9 },
	};
	struct catalog *catalog = &synth->catalog;
	u32 location =
		catalog_add_location(catalog, LOCATION_USER, 0, 0x1234, NULL);

	catalog_describe_location(catalog, location, 0x1200, frames,
				  inlined ? 2 : 1);
	return catalog_add_backtrace(catalog, caller, location);
}

static void sample(struct synth *synth, u64 time, u32 backtrace)
{
	synth_event(synth, time, EVENT_SAMPLE, NULL)->aux = backtrace;
}

static void asleep(struct synth *synth, u32 tid, struct sleep sleep)
{
	synth_thread(synth, tid, "teller");
	synth_event(synth, 50, EVENT_ASLEEP, NULL);
	synth_data(synth, &sleep, sizeof(sleep));
}

static void save_samples(void)
{
	struct synth *synth = synth_with_waits();
	struct catalog *catalog = &synth->catalog;
	u32 outer = call(synth, NO_BACKTRACE, "main", NULL);
	u32 inner = call(synth, outer, "_Z4worki", "step");
	struct sleep stuck = { .ns = 2 * NSEC_PER_SEC,
			       .futex = 0x40,
			       .reason = NR_FUTEX,
			       .backtrace = inner,
			       .file = NO_LABEL,
			       .owner = SYNTH_PID };

	catalog->sample_period_ns = PERIOD_NS;
	catalog_note_missing(catalog, FEATURE_KERNEL_NAMES, "hidden; be root");
	synth_call(synth, 0, 40, "request");
	sample(synth, 10, inner);
	sample(synth, 20, inner);
	sample(synth, 30, call(synth, outer, NULL, NULL));
	sample(synth, 35, 99);
	asleep(synth, SYNTH_PID, stuck);
	asleep(synth, 101, stuck);
	asleep(synth, 102, stuck);
	asleep(synth, 103,
	       (struct sleep){
		       .reason = NR_READ,
		       .backtrace = call(synth, outer, HOSTILE_NAME, NULL),
		       .file = catalog_add_label(catalog, HOSTILE_NAME) });
	synth_save(synth, "xtrace.data");
}

TEST(the_file_keeps_the_period_and_what_is_missing)
{
	const struct catalog *catalog;

	save_samples();
	catalog = trace_load("xtrace.data")->catalog;
	EXPECT_EQ(PERIOD_NS, catalog->sample_period_ns);
	EXPECT_STREQ("hidden; be root", catalog->missing[FEATURE_KERNEL_NAMES]);
	EXPECT_EQ(NULL, catalog->missing[FEATURE_SAMPLES]);
}

TEST(dump_shows_each_frame)
{
	char *text;

	save_samples();
	text = output_of("dump");
	EXPECT_CONTAINS(
		text,
		"sample - main (a.c:7) > work(int) (a.c:7) > step (a.h:9)\n");
	EXPECT_CONTAINS(text, "sample - main (a.c:7) > synth+0x1200 (a.c:7)\n");
	EXPECT_CONTAINS(text, "sample -\n");
	EXPECT_CONTAINS(
		output_of("dump", "--json"),
		"{\"function\": \"step\", \"kind\": \"user\", \"object\": \"" SYNTH_OBJECT
		"\", \"file\": \"/src/a.h\", \"line\": 9, \"inlined\": true}]}\n");
}

TEST(tree_ends_with_the_threads_that_made_no_call)
{
	save_samples();
	EXPECT_STREQ(
		"thread 101 (teller) and 1 more of process 100 made no call, and were found\n"
		"  blocked in futex for at least 2.00 s, waiting for thread 100\n"
		"    main  a.c:7\n"
		"    work(int)  a.c:7\n"
		"    step  a.h:9\n"
		"\n"
		"thread 103 (teller) of process 100 made no call, and was found\n"
		"  blocked in read on " HOSTILE_TEXT "\n"
		"    main  a.c:7\n"
		"    " HOSTILE_TEXT "  a.c:7\n",
		strstr(output_of("tree"), "thread 101") ?: "");
	EXPECT_EQ(NULL, strstr(output_of("tree", "-t", "103"), "thread 101"));
	EXPECT_EQ(NULL, strstr(output_of("tree", "-f", "request"), "no call"));
}

TEST(export_sums_samples_by_stack)
{
	save_samples();
	EXPECT_STREQ("main;work(int);step 2000\n"
		     "main;synth+0x1200 1000\n"
		     "[other stacks] 1000\n",
		     output_of("export", "--samples", "--format", "folded",
			       "-o", "-"));
	EXPECT_CONTAINS(error_of(2, "export", "--samples", "-o", "a.json"),
			"--samples is only for");
	save_waits();
	EXPECT_CONTAINS(error_of(1, "export", "--samples", "-o", "a.folded"),
			"record with --samples");
}

TEST_HARNESS_MAIN
