// SPDX-License-Identifier: GPL-2.0-only
/* Rings that are spoilt or full, and a disk that is. The trace must say so. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "selftests/lib/hazard.h"

static struct process *attach_small(const struct process *target)
{
	return attach_start(target->pid, "--buffer-size", "64K");
}

static struct seen_trace *check_damaged(struct __test_metadata *_metadata,
					struct process *target,
					struct process *tracer, int status)
{
	struct seen_trace *trace;
	struct process *report;

	EXPECT_EQ(status, attach_stop(tracer));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(100, ask(target, "calls", 100));
	trace = trace_load("xtrace.data");
	EXPECT_LE(1, trace->gaps[GAP_DAMAGE]);
	report = xtracectl("report");
	EXPECT_EQ(0, report->status);
	EXPECT_CONTAINS(strf("%s%s", report->out, report->err), "damage");
	return trace;
}

TEST_BOTH_PROTOCOLS(scribbled_rings_are_reported)
{
	struct process *target = served_start("vandal");
	struct process *tracer = attach_small(target);
	struct seen_trace *trace;

	for (int seed = 1; seed <= 20; seed++) {
		ask(target, "scribble", seed);
		ask(target, "calls", 100);
	}
	trace = check_damaged(_metadata, target, tracer, 0);
	EXPECT_GE(2000, count_entries(trace, NULL, ANY_PID));
	vec_for_each(event, &trace->events)
		ASSERT_EQ(target->pid, event->tid);
}

TEST_BOTH_PROTOCOLS(a_head_between_slots_keeps_writers_in_their_ring)
{
	struct process *target = served_start("vandal");
	struct process *tracer = attach_small(target);

	process_freeze(tracer);
	ask(target, "skew_heads", 0);
	EXPECT_EQ(0, ask(target, "overran_first_ring", 0));
	kill(tracer->pid, SIGCONT);
	check_damaged(_metadata, target, tracer, 0);
}

TEST_BOTH_PROTOCOLS(overwritten_records_are_not_believed)
{
	struct process *target = served_start("vandal");
	struct process *tracer = attach_small(target);

	process_freeze(tracer);
	ask(target, "calls", 100);
	ask(target, "overwrite_records", 1);
	kill(tracer->pid, SIGCONT);
	EXPECT_EQ(0, check_damaged(_metadata, target, tracer, 0)->events.count);
}

TEST_BOTH_PROTOCOLS(unmapped_rings_are_reported)
{
	struct process *target = served_start("vandal");
	struct process *tracer = attach_small(target);

	ask(target, "calls", 100);
	EXPECT_EQ(0, ask(target, "unmap", 0));
	EXPECT_EQ(200,
		  check_damaged(_metadata, target, tracer, 1)->events.count);
	EXPECT_CONTAINS(tracer->err, "unmapped or remapped its rings");
}

TEST_BOTH_PROTOCOLS(memory_in_the_rings_place_is_left_alone)
{
	struct process *target = served_start("vandal");
	struct process *tracer = attach_small(target);

	ask(target, "calls", 100);
	ask(target, "remap", 0);
	EXPECT_EQ(200,
		  check_damaged(_metadata, target, tracer, 1)->events.count);
	EXPECT_CONTAINS(tracer->err, "unmapped or remapped its rings");
	EXPECT_EQ(0, ask(target, "spoilt_bytes", 0));

	tracer = attach_small(target);
	ask(target, "calls", 7);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(14, trace_load_whole("xtrace.data")->events.count);
	EXPECT_EQ(0, ask(target, "spoilt_bytes", 0));
}

TEST_BOTH_PROTOCOLS(a_slow_readers_losses_add_up)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_small(target);
	long events = 0;
	json_t *report;

	/* Losses while the reader runs, while it is stopped, and at the end. */
	ask(target, "start_spinning", 0);
	for (int i = 0; i < 3; i++) {
		ask(target, "progress", 50);
		process_freeze(tracer);
		ask(target, "progress", 50);
		kill(tracer->pid, SIGCONT);
	}
	process_freeze(tracer);
	events += 8 * ask(target, "stop_spinning", 0);
	events += 2 * ask(target, "calls", 10000);
	kill(tracer->pid, SIGCONT);
	detach_cleanly(tracer, target->pid);

	report = xtracectl_json("report", "--json");
	EXPECT_LT(0, json_int_at(report, "lost"));
	EXPECT_EQ(events,
		  json_int_at(report, "events") + json_int_at(report, "lost"));
	EXPECT_EQ(0, json_int_at(report_function(report, "work"), "unwound"));
	EXPECT_CONTAINS(strf("%s%s", tracer->out, tracer->err), "lost");
}

static void write_text(const char *path, const char *text)
{
	file_write(path, text, strlen(text));
}

/* Only this test and its children see it. */
static void mount_small_disk(const char *folder)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (unshare(CLONE_NEWNS | (uid ? CLONE_NEWUSER : 0)))
		fail_test("cannot make a mount namespace: %m");
	if (uid) {
		write_text("/proc/self/setgroups", "deny");
		write_text("/proc/self/uid_map", strf("%u %u 1", uid, uid));
		write_text("/proc/self/gid_map", strf("%u %u 1", gid, gid));
	}
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mkdir(folder, 0700) ||
	    mount("disk", folder, "tmpfs", 0, "size=512k"))
		fail_test("cannot mount a small disk: %m");
}

TEST(a_full_disk_ends_the_attachment)
{
	struct process *target, *tracer;
	struct seen_trace *trace;

	mount_small_disk("disk");
	target = served_start("workers");
	tracer = attach_start(target->pid, "-o", "disk/trace");
	ask(target, "calls", 100);
	ask(target, "start_spinning", 0);
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, strerror(ENOSPC));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_LT(0, ask(target, "stop_spinning", 0));

	trace = trace_load("disk/trace");
	EXPECT_LE(100, count_calls(trace, "work", CALL_RETURNED));
}

TEST_HARNESS_MAIN
