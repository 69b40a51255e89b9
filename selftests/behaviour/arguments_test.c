// SPDX-License-Identifier: GPL-2.0-only
/* Arguments, results and the events that a program sends. */
#include <fnmatch.h>

#include "selftests/behaviour/transcript.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/samples.h"

static const char typed_values[] =
	"enter integers (a=-1, b=65535, c=-70000, d=9223372036854775808, e=true, f='x', spilled=<not captured>)\n"
	"exit  integers = 9223372036854771470\n"
	"enter floats (a=0.5, b=0.1, c=3, d=4, e=5, f=6, g=-7, h=8.25, spilled=<not captured>)\n"
	"exit  floats = 28.85\n"
	"enter split (before=1, item={id=42, weight=2.5}, after=0.25)\n"
	"exit  split = {id=43, weight=2.75}\n"
	"enter swap (pair={low=1, high=-2})\n"
	"exit  swap = {low=-2, high=1}\n"
	"enter mirror (at={x=1.5, y=2})\n"
	"exit  mirror = {x=2, y=-1.5}\n"
	"enter small (packed={u=1.5, v=2.5, count=3, tag=['o', 'k']}, flags={ready=1, level=-3})\n"
	"exit  small = 223\n"
	"enter crowded (a=1, b=2, c=3, d=4, e=5, pair=<not captured>, last=8)\n"
	"exit  crowded = 36\n"
	"enter in_memory (big=<not captured>, wide=<not captured>, after=6)\n"
	"exit  in_memory = 15\n"
	"enter paint (colour=GREEN, where=0x1234)\n"
	"exit  paint = RED\n"
	"enter variadic (count=2, ...)\n"
	"exit  variadic\n";

static char *values_in(struct __test_metadata *_metadata, const char *sample)
{
	struct process *target = sample_start(sample);
	long untraced = ask(target, "pass_all", 0);
	struct process *tracer = attach_start(target->pid, "--args");

	EXPECT_EQ(untraced, ask(target, "pass_all", 0));
	return transcript_after(tracer, target->pid);
}

static void check_values(struct __test_metadata *_metadata, const char *sample)
{
	EXPECT_STREQ(typed_values, values_in(_metadata, sample));
}

TEST_SAMPLE(values_by_clang_14, check_values, "values-clang14")
TEST_SAMPLE(values_by_clang_19, check_values, "values-clang19")
TEST_SAMPLE(values_by_clang_22, check_values, "values-clang22")
TEST_SAMPLE(values_by_clang_unoptimised, check_values, "values-clang19-O0")
TEST_SAMPLE(values_by_gcc, check_values, "values-gcc")
TEST_SAMPLE(values_by_gcc_unoptimised, check_values, "values-gcc-O0-dwarf4")

/* In @pattern, a star stands for what varies. */
static void expect_values(struct __test_metadata *_metadata, const char *sample,
			  const char *pattern)
{
	char *text = values_in(_metadata, sample);

	EXPECT_EQ(0, fnmatch(pattern, text, 0))
	TH_LOG("%s is not like %s", text, pattern);
}

static void check_clang_optimised(struct __test_metadata *_metadata,
				  const char *sample)
{
	expect_values(
		_metadata, sample,
		"enter shifted (dropped=<unknown>, kept=2)\nexit  shifted\n"
		"enter promoted (pointer=0x*, after=4)\nexit  promoted\n"
		"enter ignored (n=5)\nexit  ignored = <unknown>\n"
		"enter unread (n=<unknown>, floats={x=<unknown>, y=<unknown>}, "
		"longs={unread=<unknown>, read=8})\nexit  unread\n");
}

TEST_SAMPLE(what_clang_14_drops, check_clang_optimised, "optimised-clang14")
TEST_SAMPLE(what_clang_22_drops, check_clang_optimised, "optimised-clang22")

TEST(what_gcc_drops)
{
	expect_values(_metadata, "optimised-gcc",
		      "enter shifted.*.0 (dropped=<unknown>, kept=2)\n*"
		      "enter promoted.isra.0 (pointer=<unknown>, after=4)\n*"
		      "(n=5)\nexit  ignored.isra.0 = <unknown>\n"
		      "enter unread (n=6, floats={x=1.5, y=2.5}, "
		      "longs={unread=7, read=8})\nexit  unread\n");
}

static void check_classes(struct __test_metadata *_metadata, const char *sample)
{
	expect_values(_metadata, sample,
		      "enter Machine::run(*) (this=0x*, {}, owner=<at 0x*>, "
		      "derived={{id=1}, extra=3}, limit=0x*, mode=fast)\n"
		      "exit  Machine::run(*) = <at 0x*>\n");
}

TEST_SAMPLE(classes_by_clang, check_classes, "classes-clang19")
TEST_SAMPLE(classes_by_gcc, check_classes, "classes-gcc")

static json_t *event_of(const char *function, size_t index)
{
	return json_array_get(
		xtracectl_json_lines("dump", "--json", "-f", function), index);
}

static char *member(const json_t *event, const char *key)
{
	return json_dumps(json_object_get(event, key), JSON_COMPACT | JSON_ENCODE_ANY) ?:
		       strf("no %s", key);
}

TEST(values_in_json)
{
	values_in(_metadata, "values-clang19");
	EXPECT_STREQ(
		"[{\"name\":\"at\",\"type\":\"struct point\",\"value\":{\"x\":1.5,\"y\":2.0},\"text\":\"{x=1.5, y=2}\"}]",
		member(event_of("mirror", 0), "params"));
	EXPECT_STREQ(
		"{\"type\":\"enum colour\",\"value\":\"RED\",\"text\":\"RED\"}",
		member(event_of("paint", 1), "result"));
}

TEST(values_without_dwarf_are_registers)
{
	char *text = values_in(_metadata, "values-clang19-nodebug");

	EXPECT_CONTAINS(text, "enter crowded (rdi=0x1, rsi=0x2, rdx=0x3, "
			      "rcx=0x4, r8=0x5, r9=0x8");
	EXPECT_CONTAINS(text, "exit  swap = rax=0xfffffffffffffffe, rdx=0x1");
	EXPECT_CONTAINS(text,
			"xmm0=0x4000000000000000, xmm1=0xbff8000000000000\n"
			"enter small");
	EXPECT_CONTAINS(member(event_of("crowded", 0), "args"),
			"[\"0x1\",\"0x2\",\"0x3\",\"0x4\",\"0x5\",\"0x8\",");
}

static void set(struct process *target, const char *option, const char *value)
{
	must_succeed(xtracectl("set", strf("%d", target->pid), option, value));
}

static void check_first_argument(struct __test_metadata *_metadata,
				 const char *sample)
{
	struct process *target = sample_start(sample);
	struct process *tracer = attach_start(target->pid);

	EXPECT_EQ(0, ask(target, "logged", 0));
	set(target, "--first-arg", "off");
	EXPECT_EQ(42, ask(target, "logged", 42));
	set(target, "--first-arg", "on");
	EXPECT_EQ(0xdeadbeefcafe, ask(target, "logged", 0xdeadbeefcafe));
	EXPECT_EQ(-1, ask(target, "logged", -1));
	EXPECT_EQ(7, ask(target, "plain", 7));
	EXPECT_STREQ("enter logged (n=0)\nexit  logged\n"
		     "enter logged\nexit  logged\n"
		     "enter logged (n=244837814094590)\nexit  logged\n"
		     "enter logged (n=-1)\nexit  logged\n"
		     "enter plain\nexit  plain\n",
		     transcript_after(tracer, target->pid));
	EXPECT_STREQ("[\"0xffffffffffffffff\"]",
		     member(event_of("logged", 6), "args"));
}

TEST_SAMPLE(first_argument_by_clang_14, check_first_argument, "events-clang14")
TEST_SAMPLE(first_argument_by_clang_19, check_first_argument, "events-clang19")
TEST_SAMPLE(first_argument_by_clang_22, check_first_argument, "events-clang22")

TEST(arguments_are_switched_while_attached)
{
	struct process *target = sample_start("events-clang19");
	struct process *tracer =
		attach_start(target->pid, "--first-arg", "off");

	ask(target, "logged", 1);
	set(target, "--args", "on");
	ask(target, "plain", 2);
	set(target, "--args", "off");
	ask(target, "plain", 3);
	EXPECT_STREQ("enter logged\nexit  logged\n"
		     "enter plain (n=2)\nexit  plain = 2\n"
		     "enter plain\nexit  plain\n",
		     transcript_after(tracer, target->pid));
}

static void check_events(struct __test_metadata *_metadata, const char *sample)
{
	struct process *target = sample_start(sample);
	struct process *tracer = attach_start(target->pid);

	EXPECT_EQ(5, ask(target, "custom", 5));
	EXPECT_EQ(0, ask(target, "custom", 0));
	EXPECT_EQ(0x1234, ask(target, "typed", 0x1234));
	EXPECT_EQ(8, ask(target, "null", 8));
	EXPECT_EQ(209, ask(target, "crossed", 3));
	EXPECT_STREQ(
		CALL("custom", "custom custom size=5 text=\"abcde\"\n") CALL(
			"custom", "custom custom size=0 text=\"\"\n")
			CALL("typed",
			     "typed typed type=\"0x1234\" size=5 text=\"typed\"\n")
				CALL("null", "custom null size=0 text=\"\"\n") CALL(
					"crossed_custom",
					"custom crossed_custom size=3 text=\"abc\"\n")
					CALL("crossed_typed",
					     "typed crossed_typed type=\"0x9\" size=3 text=\"abc\"\n"),
		transcript_after(tracer, target->pid));
}

TEST_SAMPLE(events_by_clang_14, check_events, "events-clang14")
TEST_SAMPLE(events_by_clang_19, check_events, "events-clang19")
TEST_SAMPLE(events_by_clang_22, check_events, "events-clang22")
TEST_SAMPLE(events_unoptimised, check_events, "events-clang19-O0")

TEST_BOTH_PROTOCOLS(long_payloads_are_cut)
{
	struct process *target = sample_start("events-clang19");
	struct process *tracer = attach_start(target->pid);
	char letters[XTRACE_MAX_PAYLOAD + 1] = "";
	json_t *events;

	EXPECT_EQ(protocol, protocol_in_use(target->pid));
	ask(target, "custom", XTRACE_MAX_PAYLOAD);
	ask(target, "custom", XTRACE_MAX_PAYLOAD + 1);
	ask(target, "custom", 100000);
	detach_cleanly(tracer, target->pid);

	for (int i = 0; i < XTRACE_MAX_PAYLOAD; i++)
		letters[i] = (char)('a' + i % 26);
	events = xtracectl_json_lines("dump", "--json", "-f", "custom");
	ASSERT_EQ(9, json_array_size(events));
	for (size_t i = 0; i < 3; i++) {
		json_t *event = json_array_get(events, 3 * i + 1);

		EXPECT_STREQ(letters, json_string_at(event, "text"));
		EXPECT_STREQ(i ? "true" : "no truncated",
			     member(event, "truncated"));
	}
}

TEST_HARNESS_MAIN
