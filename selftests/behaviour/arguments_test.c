// SPDX-License-Identifier: GPL-2.0-only
/* Arguments, results and the events that a program sends. */
#include <limits.h>

#include "selftests/behaviour/transcript.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/samples.h"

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

TEST(values_by_clang)
{
	struct group *group = values_in("values-clang14", "values-clang19",
					"values-clang22", "values-clang19-O0");

	for_each_build(build, group)
		EXPECT_FILED("values", build);
}

TEST(what_an_optimiser_drops_is_unknown)
{
	struct group *group =
		values_in("optimised-clang14", "optimised-clang22");

	for_each_build(build, group)
		EXPECT_FILED(build->name, build);
}

/* On 32-bit ARM, clang 19 gives {} no register, and clang 22 does. */
TEST(cxx_classes)
{
	struct group *group = values_in("classes-clang19", "classes-clang22");

	for_each_build(build, group)
		EXPECT_FILED("classes", build);
}

#ifdef __x86_64__
TEST(values_by_gcc)
{
	struct group *group = values_in("values-gcc", "values-gcc-O0-dwarf4",
					"optimised-gcc", "classes-gcc");

	EXPECT_FILED("values", &group->builds[0]);
	EXPECT_FILED("values", &group->builds[1]);
	EXPECT_FILED("optimised-gcc", &group->builds[2]);
	EXPECT_FILED("classes", &group->builds[3]);
}
#endif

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
	EXPECT_FILED("registers", values_in("values-clang19-nodebug")->builds);
	EXPECT_CONTAINS(member(event_of("crowded", 0), "args"),
			"[\"0x1\",\"0x2\",\"0x3\",\"0x4\",");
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
		EXPECT_EQ(LONG_MAX, ask(target, "logged", LONG_MAX));
		EXPECT_EQ(-1, ask(target, "logged", -1));
		EXPECT_EQ(7, ask(target, "plain", 7));
	}
	group_detach(group);
	EXPECT_TRANSCRIPTS(strf("enter logged (n=0)\nexit  logged\n"
				"enter logged\nexit  logged\n"
				"enter logged (n=%ld)\nexit  logged\n"
				"enter logged (n=-1)\nexit  logged\n"
				"enter plain\nexit  plain\n",
				LONG_MAX),
			   group);
	EXPECT_STREQ(strf("[\"%#lx\"]", ULONG_MAX),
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

#ifdef __arm__

/* No compiler has event sleds for it. */
TEST(events_compile_to_nothing)
{
	struct group *group = group_attach(NULL, "events-clang19");

	EXPECT_EQ(5, ask(group->builds->target, "custom", 5));
	group_detach(group);
	EXPECT_TRANSCRIPTS(CALL("custom", ""), group);
}

#else

/* clang 14 has event sleds only for x86-64. */
#ifdef __x86_64__
#define EVENT_BUILDS "events-clang14", "events-clang19"
#else
#define EVENT_BUILDS "events-clang19"
#endif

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
	struct group *group = group_attach(NULL, EVENT_BUILDS, "events-clang22",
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

#endif

TEST_HARNESS_MAIN
