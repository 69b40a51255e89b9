// SPDX-License-Identifier: GPL-2.0-only
/* --waits, on calls whose causes are known. */
#include "selftests/lib/hazard.h"

#define NR_PAGES 3000

static json_t *main_reason(const char *function)
{
	json_t *slow =
		xtracectl_json("slow", function, "--over", "1ms", "--json");

	return json_array_get(json_object_get(slow, "reasons"), 0);
}

static char *output_of_tree(const char *function)
{
	return xtracectl("tree", "-f", function)->out;
}

static size_t count_dumped(const char *kind)
{
	json_t *events = xtracectl_json_lines("dump", "--json"), *event;
	size_t i, count = 0;

	json_array_foreach(events, i, event)
		count += !strcmp(kind, json_string_at(event, "kind"));
	return count;
}

static void expect_contention(struct __test_metadata *_metadata, long holder)
{
	json_t *reason = main_reason("cache_get");

	EXPECT_STREQ("blocked", json_string_at(reason, "state"));
	EXPECT_STREQ("futex", json_string_at(reason, "syscall"));
	EXPECT_LE(200 * NSEC_PER_MSEC, json_int_at(reason, "mean_ns"));
	EXPECT_CONTAINS(json_string_at(reason, "text"),
			strf("woken by thread %ld in cache_flush", holder));
}

static long long figure_of(const json_t *report, const char *name,
			   const char *key)
{
	return json_int_at(report_function(report, name), key);
}

/* One attachment for all, since loading BPF is slow in an emulated guest. */
TEST(each_known_cause_is_named)
{
	struct process *target, *tracer;
	json_t *report, *reason;
	long holder, spinner;

	target = served_start("waiter");
	tracer = attach_start(target->pid, "--waits");
	ask(target, "warm_up", 0);
	ask(target, "sleep_for", 200);
	holder = ask(target, "contend", 200);
	ask(target, "fault", NR_PAGES);
	spinner = ask(target, "share_cpu", 40);
	detach_cleanly(tracer, target->pid);
	report = xtracectl_json("report", "--json");
	EXPECT_EQ(0, json_int_at(report, "lost"));

	EXPECT_CONTAINS(json_string_at(main_reason("nap"), "text"),
			"blocked in clock_nanosleep");
	EXPECT_CONTAINS(output_of_tree("nap"), "woken by an interrupt");
	expect_contention(_metadata, holder);

	reason = main_reason("touch_pages");
	EXPECT_STREQ("on_cpu", json_string_at(reason, "state"));
	EXPECT_EQ(NR_PAGES, json_int_at(reason, "page_faults"));
	EXPECT_EQ(NR_PAGES, figure_of(report, "touch_pages", "page_faults"));

	EXPECT_STREQ("runnable",
		     json_string_at(main_reason("compute"), "state"));
	EXPECT_CONTAINS(output_of_tree("compute"),
			strf("preempted by thread %ld in spin", spinner));
	EXPECT_LE(35 * NSEC_PER_MSEC,
		  figure_of(report, "compute", "on_cpu_ns"));
}

static pid_t only_child(pid_t pid)
{
	return (pid_t)strtol(
		file_read(strf("/proc/%d/task/%d/children", pid, pid), NULL),
		NULL, 10);
}

TEST(a_container_keeps_its_own_thread_ids)
{
	struct process *container, *tracer;
	long holder;

	container = served_await(
		process_start(ARGV("unshare", "--pid", "--kill-child",
				   "--mount-proc", target_path("waiter"))));
	tracer = attach_start(only_child(container->pid), "--waits",
			      "--min-duration", "1s");
	holder = ask(container, "contend", 1100);
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_EQ(2, holder);
	expect_contention(_metadata, holder);
}

/* Its clock and its pids are not the kernel's. */
TEST(a_tracer_in_a_container_counts_what_its_buffer_loses)
{
	struct process *run = process_start(ARGV(
		"unshare", "--pid", "--kill-child", "--mount-proc", "--time",
		"--monotonic", "86400", xtracectl_path(), "run", "--backend",
		test_backend(), "--waits", "--buffer-size", "4K", "-f",
		"touch_pages", "-f", "nap", "--", target_path("waiter")));
	struct seen_trace *trace;
	size_t faults;
	pid_t tracer;

	served_await(run);
	tracer = only_child(run->pid);
	ask(run, "sleep_for", 300);
	kill(tracer, SIGSTOP);
	WAIT_UNTIL(
		strstr(file_read(strf("/proc/%d/stat", tracer), NULL), ") T "));
	ask(run, "fault", NR_PAGES);
	kill(tracer, SIGCONT);
	ASSERT_EQ(0, process_wait(run));

	trace = trace_load("xtrace.data");
	faults = count_dumped("fault");
	EXPECT_LE(NR_PAGES, trace->lost + faults);
	EXPECT_GT(NR_PAGES, faults);
	EXPECT_EQ(1, count_calls(trace, "touch_pages", CALL_SPANS_LOSS));
	EXPECT_CONTAINS(run->err, "lost");
	EXPECT_CONTAINS(output_of_tree("nap"), "blocked in clock_nanosleep");
}

static void expect_refusal(struct __test_metadata *_metadata,
			   const char *set_up, const char *message)
{
	struct process *target = served_start("waiter");
	struct process *tracer = run_command(
		"unshare", "--mount", "sh", "-c", strf("%s \"$@\"", set_up),
		"sh", xtracectl_path(), "attach", "--backend", test_backend(),
		"--waits", strf("%d", target->pid));

	EXPECT_EQ(1, tracer->status);
	EXPECT_CONTAINS(tracer->err, message);
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(-1, access("xtrace.data", F_OK));
}

TEST(without_btf_it_says_what_is_missing)
{
	expect_refusal(_metadata, "mount -t tmpfs none /sys/kernel/btf && exec",
		       "CONFIG_DEBUG_INFO_BTF");
}

TEST(without_privilege_it_says_what_is_missing)
{
	expect_refusal(_metadata,
		       "exec setpriv --bounding-set -sys_admin,-bpf,-perfmon",
		       "CAP_BPF and CAP_PERFMON");
}

TEST_HARNESS_MAIN
