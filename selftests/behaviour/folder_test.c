// SPDX-License-Identifier: GPL-2.0-only
/* Recordings that share a folder. */
#include "selftests/lib/hazard.h"

#define IN_USE "is in use by a recording that is still running"

static long long orders_in(const char *path)
{
	return report_calls(xtracectl_json("report", path, "--json"), "order");
}

/* Record @count orders of a new shop, which must be what the tracer reports. */
static void record_orders(struct __test_metadata *_metadata, long count,
			  const char *path)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid);

	ask(target, "quick_orders", count);
	detach_cleanly(tracer, target->pid);
	EXPECT_CONTAINS(tracer->out, strf("(pid %d)", target->pid));
	EXPECT_CONTAINS(tracer->err, strf("saved %s\n", path));
}

TEST(the_default_name_gives_way)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid);

	ask(target, "quick_orders", 1);
	record_orders(_metadata, 2, "xtrace-2.data");
	record_orders(_metadata, 3, "xtrace-2.data");
	detach_cleanly(tracer, target->pid);

	EXPECT_CONTAINS(tracer->out, strf("(pid %d)", target->pid));
	EXPECT_EQ(1, orders_in("xtrace.data"));
	EXPECT_EQ(2, orders_in("xtrace-2.data.old"));
	EXPECT_EQ(3, orders_in("xtrace-2.data"));
	record_orders(_metadata, 4, "xtrace.data");
}

TEST(a_given_name_is_refused)
{
	struct process *target = served_start("shop");
	struct process *other = served_start("shop");
	struct process *tracer = attach_start(target->pid, "-o", "a.old");
	struct process *flight;

	ask(target, "quick_orders", 5);
	record_orders(_metadata, 1, "xtrace.data");
	EXPECT_CONTAINS(
		process_finish(attach_spawn(other->pid, "-o", "./a.old"))->err,
		IN_USE);
	EXPECT_CONTAINS(
		process_finish(attach_spawn(other->pid, "-o", "a"))->err,
		IN_USE);
	EXPECT_EQ(0, changed_text_bytes(other->pid));
	EXPECT_CONTAINS(
		xtracectl("export", "--format", "folded", "-o", "a.old")->err,
		IN_USE);
	flight = attach_start(other->pid, "--flight");
	EXPECT_CONTAINS(xtracectl("snapshot", id_of(other), "-o", "a.old")->err,
			IN_USE);

	detach_cleanly(flight, other->pid);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(5, orders_in("a.old"));
}

TEST(snapshots_keep_to_their_own_names)
{
	struct process *target = served_start("shop");
	struct process *other = served_start("shop");
	struct process *tracer =
		attach_start(other->pid, "-o", "xtrace.data.1");
	struct process *flight = attach_start(target->pid, "--flight");

	ask(other, "quick_orders", 7);
	ask(target, "quick_orders", 1);
	record_orders(_metadata, 2, "xtrace-2.data");
	EXPECT_EQ(0, xtracectl("snapshot", id_of(target))->status);
	EXPECT_CONTAINS(xtracectl("snapshot", id_of(target))->out,
			"/xtrace.data.2\n");
	detach_cleanly(tracer, other->pid);

	EXPECT_CONTAINS(
		process_finish(attach_spawn(other->pid, "-o", "xtrace.data.2"))
			->err,
		IN_USE);
	EXPECT_EQ(0, xtracectl("snapshot", id_of(target), "-o", "xtrace.data")
			     ->status);
	detach_cleanly(flight, target->pid);
	EXPECT_EQ(7, orders_in("xtrace.data.1"));
	EXPECT_EQ(1, orders_in("xtrace.data.2"));
}

TEST(a_killed_tracer_holds_no_name)
{
	process_stop(attach_start(served_start("shop")->pid), SIGKILL);
	record_orders(_metadata, 1, "xtrace.data");
}

TEST_HARNESS_MAIN
