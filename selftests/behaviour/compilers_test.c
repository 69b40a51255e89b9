// SPDX-License-Identifier: GPL-2.0-only
/* The same calls give the same trace, whatever compiled and linked them. */
#include <fcntl.h>

#include "selftests/behaviour/transcript.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/samples.h"
#include "selftests/lib/observe.h"

#define LEAF CALL("leaf", "")

#ifdef __arm__
#define STATIC_BUILDS "calls-clang19-static"
/* Its arguments do not fit in the registers, so it is no tail call. */
#define INDIRECT CALL("indirect", CALL("weigh", ""))
#else
#define STATIC_BUILDS "calls-clang19-static", "calls-clang19-staticpie"
#define INDIRECT      "enter indirect\ntail  indirect -> weigh\n" CALL("weigh", "")
#endif

#ifdef __x86_64__
#define SHOPS "shop-clang22", "shop-gcc-lld-gc", "shop-gcc-shared"
#else
#define SHOPS "shop-clang22", "shop-clang19", "shop-clang19-shared"
#endif

static void make_calls(struct __test_metadata *_metadata,
		       struct process *target)
{
	EXPECT_EQ(14, ask(target, "twice", 5));
	EXPECT_EQ(16, ask(target, "direct", 5));
	EXPECT_EQ(6, ask(target, "conditional", 5));
	EXPECT_EQ(7, ask(target, "conditional", 0));
	EXPECT_EQ(1091, ask(target, "indirect", 1));
	EXPECT_EQ(11, ask(target, "choose", 0));
	EXPECT_EQ(43, ask(target, "choose", 3));
	EXPECT_EQ(1, ask(target, "descend", 1));
	EXPECT_EQ(41, ask(target, "outward", 1));
}

static const char *const calls[] = {
	CALL("twice", LEAF LEAF),
	"enter direct\ntail  direct -> leaf\n" LEAF,
	"enter conditional\ntail  conditional -> leaf\n" LEAF,
	CALL("conditional", ""),
	INDIRECT,
	CALL("choose", LEAF),
	CALL("choose", ""),
	CALL("descend", CALL("descend", "")),
	"enter outward\ntail  outward\n",
	NULL,
};

static void check_calls(struct __test_metadata *_metadata, struct group *group)
{
	struct seen_trace *trace;

	for_each_build(build, group)
		make_calls(_metadata, build->target);
	group_detach(group);
	EXPECT_TRANSCRIPTS(joined(calls), group);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(0, trace->orphans);
	EXPECT_EQ(0, count_calls(trace, NULL, CALL_UNWOUND));
	EXPECT_EQ(0, count_calls(trace, NULL, CALL_UNFINISHED));
	for_each_build(build, group)
		make_calls(_metadata, build->target);
}

TEST(clang)
{
	check_calls(_metadata,
		    group_attach(NULL, "calls-clang14", "calls-clang14-Os",
				 "calls-clang19", "calls-clang22",
				 "calls-clang19-cet"));
}

/* On a CPU with BTI, a stray branch into these libraries would be fatal. */
TEST(guarded_branches)
{
	struct group *group = group_attach(NULL,
					   "calls-clang19-cet-nocrt-shared",
					   "calls-clang22-cet-nocrt-shared");
	bool has_bti = strstr(file_read("/proc/cpuinfo", NULL), " bti");

	for_each_build(build, group)
		EXPECT_EQ(has_bti, !!strstr(file_read(strf("/proc/%d/smaps",
							   build->target->pid),
						      NULL),
					    " bt "));
	check_calls(_metadata, group);
}

#ifdef __x86_64__
/* The places of endbr64 in the lowest code of @maps, which is the program's. */
static char *list_landing_pads(pid_t pid, char *maps)
{
	char *line = memrchr(maps, '\n', strstr(maps, " r-xp ") - maps);
	int memory = open(strf("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
	off_t start = strtol(line ?: maps, &line, 16);
	off_t end = strtol(line + 1, NULL, 16);
	char *list = strf("%s", ""), bytes[4];

	for (off_t at = start; at + 4 <= end; at++)
		if (pread(memory, bytes, 4, at) == 4 &&
		    !memcmp(bytes, "\xf3\x0f\x1e\xfa", 4))
			list = strf("%s %lx", list, at);
	close(memory);
	return list;
}

/* Few machines enforce them in user space, so look. */
TEST(landing_pads_stay)
{
	static const char *const builds[] = { "calls-clang19-cet",
					      "calls-gcc-cet",
					      "calls-gcc-pad-cet" };

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct process *target = sample_start(builds[i]), *tracer;
		char *maps =
			file_read(strf("/proc/%d/maps", target->pid), NULL);
		char *pads = list_landing_pads(target->pid, maps);

		EXPECT_STRNE("", pads);
		tracer = attach_start(target->pid);
		EXPECT_NE(0, changed_text_bytes(target->pid));
		EXPECT_STREQ(pads, list_landing_pads(target->pid, maps));
		detach_cleanly(tracer, target->pid);
	}
}
#endif

TEST(linkers)
{
	check_calls(_metadata,
		    group_attach(NULL, "calls-clang19-shared",
				 "calls-clang19-lld-gc", "calls-clang19-gold",
				 STATIC_BUILDS));
}

static const char *const changes_of_mode[] = {
	CALL("call_thumb", LEAF),
	"enter jump_to_thumb\ntail  jump_to_thumb\n" LEAF,
	"enter jump_by_pointer\ntail  jump_by_pointer\n" LEAF,
	"enter jump_by_pointer\ntail  jump_by_pointer -> leaf\n" LEAF,
	CALL("return_if", ""),
	CALL("return_if", ""),
	CALL("pop_if", LEAF),
	CALL("pop_if", LEAF LEAF),
	NULL,
};

/* Some backends could follow the tail calls into thumb_*(), and some could not. */
TEST(thumb_code_and_conditional_exits)
{
	struct group *group = group_attach("--exclude=thumb_*", "modes-clang14",
					   "modes-clang19-shared",
					   "modes-clang19-static",
					   "modes-clang22-lld");

	for_each_build(build, group) {
		EXPECT_EQ(112, ask(build->target, "call_thumb", 5));
		EXPECT_EQ(19, ask(build->target, "jump_to_thumb", 5));
		EXPECT_EQ(12, ask(build->target, "jump_by_pointer", 5));
		EXPECT_EQ(5, ask(build->target, "jump_by_pointer", 4));
		EXPECT_EQ(0, ask(build->target, "return_if", 0));
		EXPECT_EQ(25, ask(build->target, "return_if", 5));
		EXPECT_EQ(-4, ask(build->target, "pop_if", -5));
		EXPECT_EQ(49, ask(build->target, "pop_if", 5));
	}
	group_detach(group);
	EXPECT_TRANSCRIPTS(joined(changes_of_mode), group);
	EXPECT_EQ(0, count_calls(trace_load_whole("xtrace.data"), NULL,
				 CALL_UNWOUND));
}

#define PRICE "shop::Cart::price(long)"
#define BOXES "shop::Box<shop::Box<long> >"
#define AFTER_PRICE                                    \
	CALL("shop::Cart::operator[](long) const", "") \
	CALL("long shop::unbox<" BOXES " >(" BOXES ")", "")
#define TOTAL(price) CALL("shop::total(long)", price AFTER_PRICE)

/* Only clang gives a thunk sleds. The second call of price() throws. */
TEST(cxx)
{
	struct group *group = group_attach("--exclude=*thunk*", SHOPS);
	struct seen_trace *trace;

	for_each_build(build, group) {
		EXPECT_EQ(21, ask(build->target, "total", 3));
		EXPECT_EQ(6, ask(build->target, "total", -1));
	}
	group_detach(group);
	EXPECT_TRANSCRIPTS(TOTAL(CALL(PRICE, "")) TOTAL("enter " PRICE "\n"),
			   group);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(3, count_calls(trace, PRICE, CALL_UNWOUND));
	EXPECT_EQ(3, count_calls(trace, NULL, CALL_UNWOUND));
}

/* GCC has sleds only through the assembler shim. */
#ifdef __x86_64__
TEST(gcc)
{
	check_calls(_metadata,
		    group_attach(NULL, "calls-gcc", "calls-gcc-nopie",
				 "calls-gcc-noplt-shared", "calls-gcc-lto-gc",
				 "calls-gcc-cet"));
}

TEST(gcc_nested_functions_keep_their_static_chain)
{
	struct process *target = sample_start("chain-gcc");
	struct process *tracer = attach_start(target->pid);

	EXPECT_EQ(213, ask(target, "outer", 3));
	EXPECT_STREQ(CALL("outer", CALL("inner.0", "") CALL("inner.0", "")),
		     transcript_after(tracer, target->pid));
	EXPECT_EQ(3, count_calls(trace_load_whole("xtrace.data"), NULL,
				 CALL_RETURNED));
}

TEST(rust)
{
	struct process *target = sample_start("shop-rustc");
	struct process *tracer =
		attach_start(target->pid, "-f", "shop::cart::*", "--args");

	EXPECT_EQ(35, ask(target, "total", 3));
	EXPECT_STREQ("enter shop::cart::total (count=3)\n"
		     "enter shop::cart::price (count=3, each=5)\n"
		     "exit  shop::cart::price = 15\n"
		     "enter shop::cart::price (count=4, each=5)\n"
		     "exit  shop::cart::price = 20\n"
		     "exit  shop::cart::total = 35\n",
		     transcript_after(tracer, target->pid));
}

TEST(pads_count_entries)
{
	struct group *group =
		group_attach(NULL, "calls-gcc-pad", "calls-gcc-pad-cet");
	json_t *report, *leaf;

	for_each_build(build, group)
		make_calls(_metadata, build->target);
	group_detach(group);
	EXPECT_STREQ(group->builds[0].transcript, group->builds[1].transcript);
	report = xtracectl_json("report", "--json");
	EXPECT_EQ(2 * 16L, json_int_at(report, "events"));
	/* Each program has a row of its own. */
	leaf = report_function(report, "leaf@calls-gcc-pad");
	EXPECT_EQ(5, json_int_at(leaf, "calls"));
	EXPECT_EQ(2, report_calls(report, "descend@calls-gcc-pad"));
	EXPECT_EQ(1, report_calls(report, "weigh@calls-gcc-pad-cet"));
	EXPECT_EQ(0, json_int_at(leaf, "unwound"));
	EXPECT_TRUE(json_is_null(json_object_get(leaf, "total_ns")));
	for_each_build(build, group)
		make_calls(_metadata, build->target);
}

TEST(unsafe_pads_are_not_taken_for_sleds)
{
	struct process *target = sample_start("calls-gcc-pad5");
	json_t *list =
		xtracectl_json("list", "--json", strf("%d", target->pid));
	json_t *function;
	size_t i;

	ASSERT_LT(0, json_array_size(json_object_get(list, "functions")));
	json_array_foreach(json_object_get(list, "functions"), i, function)
		EXPECT_STRNE("sled", json_string_at(function, "method"));
}
#endif

TEST(an_idle_xray_runtime)
{
	static const char *const builds[] = {
		"clang19-xray-idle-exported",
#ifdef __x86_64__
		"clang14-xray-idle-nopie",
		"clang22-xray-idle-stripped-lld",
#endif
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct process *target =
			sample_start(strf("runtime-%s", builds[i]));
		struct process *tracer = attach_start(target->pid);

		EXPECT_EQ(4, ask(target, "ours", 1));
		detach_cleanly(tracer, target->pid);
		EXPECT_EQ(4, trace_load_whole("xtrace.data")->events.count);
	}
}

#ifdef __x86_64__
TEST(a_runtime_that_the_program_can_set_to_work_is_refused)
{
	static const char *const builds[] = { "clang19-xray",
					      "clang14-xray-stripped",
					      "clang22-xray-pointer-lld" };

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct process *target =
			sample_start(strf("runtime-%s", builds[i]));

		expect_refusal(attach_spawn(target->pid), "--force-sleds");
		EXPECT_TRUE(is_untouched(target->pid));
	}
}
#endif

TEST(sleds_that_xray_has_patched_are_left_alone)
{
	struct process *target = sample_start("runtime-clang19-xray"), *tracer;
	size_t theirs;

	ASSERT_EQ(1, ask(target, "patch_theirs", 0));
	theirs = changed_text_bytes(target->pid);
	tracer = attach_start(target->pid, "--force-sleds");
	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_CONTAINS(tracer->err, "left 2 sleds");
	EXPECT_CONTAINS(tracer->err, "such as in theirs");
	EXPECT_STREQ(CALL("ours", ""), transcript_of(target->pid));
	EXPECT_EQ(theirs, changed_text_bytes(target->pid));
	EXPECT_EQ(2, ask(target, "count_handled", 0));
}

TEST(sleds_that_xray_takes_over_stay_its_own)
{
	struct process *target = sample_start("runtime-clang19-xray");
	struct process *tracer = attach_start(target->pid, "--force-sleds");

	ASSERT_EQ(1, ask(target, "patch_theirs", 0));
	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_CONTAINS(tracer->err, "has overwritten patched code");
	EXPECT_STREQ(CALL("ours", ""), transcript_of(target->pid));
	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_EQ(4, ask(target, "count_handled", 0));
}

TEST_HARNESS_MAIN
