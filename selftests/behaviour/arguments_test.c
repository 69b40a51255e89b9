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

/* What a build answers must not depend on whether it is traced. */
static struct group *pass_all(struct group *group)
{
	for_each_build(build, group)
		build->answer = ask(build->target, "pass_all", 0);
	group_detach(group);
	for_each_build(build, group)
		if (ask(build->target, "pass_all", 0) != build->answer)
			process_fail(build->target, "computed something else");
	return group;
}

#define values_in(...) pass_all(group_attach("--args", __VA_ARGS__))

TEST(values_by_every_compiler)
{
	struct group *group = values_in("values-clang14", "values-clang19",
					"values-clang22", "values-clang19-O0",
					"values-gcc", "values-gcc-O0-dwarf4");

	EXPECT_TRANSCRIPTS(typed_values, group);
}

/* In @pattern, a star stands for what varies. */
#define EXPECT_LIKE(pattern, build)                                   \
	do {                                                          \
		EXPECT_EQ(0, fnmatch(pattern, (build).transcript, 0)) \
		TH_LOG("%s: %s", (build).name, (build).transcript);   \
	} while (0)

#define DROPPED_BY_CLANG(first)                                          \
	"enter shifted (dropped=<unknown>, kept=2)\nexit  shifted\n"     \
	"enter promoted (pointer=0x*, after=4)\nexit  promoted\n"        \
	"enter overwritten (first=" first ", second=<unknown>)\n*"       \
	"enter ignored (n=5)\nexit  ignored = <unknown>\n"               \
	"enter unread (n=<unknown>, floats={x=<unknown>, y=<unknown>}, " \
	"longs={unread=<unknown>, read=8})\nexit  unread\n"

TEST(what_an_optimiser_drops_is_unknown)
{
	struct group *group = values_in("optimised-clang14",
					"optimised-clang22", "optimised-gcc");

	EXPECT_LIKE(DROPPED_BY_CLANG("9"), group->builds[0]);
	EXPECT_LIKE(DROPPED_BY_CLANG("<unknown>"), group->builds[1]);
	EXPECT_LIKE("enter shifted.*.0 (dropped=<unknown>, kept=2)\n*"
		    "enter promoted.isra.0 (pointer=<unknown>, after=4)\n*"
		    "(first=9, second=<unknown>)\n*"
		    "(n=5)\nexit  ignored.isra.0 = <unknown>\n"
		    "enter unread (n=6, floats={x=1.5, y=2.5}, "
		    "longs={unread=7, read=8})\nexit  unread\n",
		    group->builds[2]);
}

TEST(cxx_classes)
{
	struct group *group = values_in("classes-clang19", "classes-gcc");

	for_each_build(build, group)
		EXPECT_LIKE(
			"enter Machine::run(*) (this=0x*, {}, owner=<at 0x*>, "
			"derived={{id=1}, extra=3}, limit=0x*, mode=fast)\n"
			"exit  Machine::run(*) = <at 0x*>\n",
			*build);
}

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
	values_in("values-clang19");
	EXPECT_STREQ(
		"[{\"name\":\"at\",\"type\":\"struct point\",\"value\":{\"x\":1.5,\"y\":2.0},\"text\":\"{x=1.5, y=2}\"}]",
		member(event_of("mirror", 0), "params"));
	EXPECT_STREQ(
		"{\"type\":\"enum colour\",\"value\":\"RED\",\"text\":\"RED\"}",
		member(event_of("paint", 1), "result"));
}

TEST(values_without_dwarf_are_registers)
{
	char *text = values_in("values-clang19-nodebug")->builds->transcript;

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

TEST(the_first_argument)
{
	struct group *group = group_attach(NULL, "events-clang14",
					   "events-clang19", "events-clang22");

	for_each_build(build, group) {
		struct process *target = build->target;

		EXPECT_EQ(0, ask(target, "logged", 0));
		set(target, "--first-arg", "off");
		EXPECT_EQ(42, ask(target, "logged", 42));
		set(target, "--first-arg", "on");
		EXPECT_EQ(0xdeadbeefcafe,
			  ask(target, "logged", 0xdeadbeefcafe));
		EXPECT_EQ(-1, ask(target, "logged", -1));
		EXPECT_EQ(7, ask(target, "plain", 7));
	}
	group_detach(group);
	EXPECT_TRANSCRIPTS("enter logged (n=0)\nexit  logged\n"
			   "enter logged\nexit  logged\n"
			   "enter logged (n=244837814094590)\nexit  logged\n"
			   "enter logged (n=-1)\nexit  logged\n"
			   "enter plain\nexit  plain\n",
			   group);
	EXPECT_STREQ("[\"0xffffffffffffffff\"]",
		     member(event_of("logged", 6), "args"));
}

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

#define EVENT(kind, function, rest) \
	CALL(function, kind " " function " " rest "\n")

static const char *const sent[] = {
	EVENT("custom", "custom", "size=5 text=\"abcde\""),
	EVENT("custom", "custom", "size=0 text=\"\""),
	EVENT("typed", "typed", "type=\"0x1234\" size=5 text=\"typed\""),
	EVENT("custom", "null", "size=0 text=\"\""),
	EVENT("custom", "crossed_custom", "size=3 text=\"abc\""),
	EVENT("typed", "crossed_typed", "type=\"0x9\" size=3 text=\"abc\""),
	NULL,
};

TEST(custom_and_typed_events)
{
	struct group *group = group_attach(NULL, "events-clang14",
					   "events-clang19", "events-clang22",
					   "events-clang19-O0");

	for_each_build(build, group) {
		EXPECT_EQ(5, ask(build->target, "custom", 5));
		EXPECT_EQ(0, ask(build->target, "custom", 0));
		EXPECT_EQ(0x1234, ask(build->target, "typed", 0x1234));
		EXPECT_EQ(8, ask(build->target, "null", 8));
		EXPECT_EQ(209, ask(build->target, "crossed", 3));
	}
	group_detach(group);
	EXPECT_TRANSCRIPTS(joined(sent), group);
}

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
