// SPDX-License-Identifier: GPL-2.0-only
/* When the BPF programs cannot be loaded, or cannot keep up. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"
#include "selftests/tools/views.h"

#define NR_PAGES 3000

static size_t count_dumped(const char *kind)
{
	json_t *events = xtracectl_json_lines("dump", "--json"), *event;
	size_t i, count = 0;

	json_array_foreach(events, i, event)
		count += !strcmp(kind, json_string_at(event, "kind"));
	return count;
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
	tracer = nth_child(run->pid, 0);
	ask(run, "sleep_for", 20);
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
	EXPECT_CONTAINS(output_of("tree", "-f", "nap"),
			"blocked in clock_nanosleep");
}

static void expect_no_load(struct __test_metadata *_metadata,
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
	expect_no_load(_metadata, "mount -t tmpfs none /sys/kernel/btf && exec",
		       "CONFIG_DEBUG_INFO_BTF");
}

TEST(without_privilege_it_says_what_is_missing)
{
	expect_no_load(_metadata,
		       "exec setpriv --bounding-set -sys_admin,-bpf,-perfmon",
		       "CAP_BPF and CAP_PERFMON");
}

TEST(without_privilege_why_still_finds_sleepers_and_notes_the_rest)
{
	struct process *target = served_start("sampled");
	long reader = ask(target, "start_reader", 0);
	const struct catalog *catalog;

	EXPECT_EQ(0, run_command("setpriv", "--bounding-set",
				 "-sys_admin,-bpf,-perfmon", xtracectl_path(),
				 "why", "--backend", test_backend(), "-d",
				 "50ms", id_of(target))
			     ->status);
	catalog = trace_load("xtrace.data")->catalog;
	EXPECT_FALSE(catalog->has_waits);
	EXPECT_EQ(0, catalog->sample_period_ns);
	EXPECT_CONTAINS(catalog->missing[FEATURE_WAITS] ?: "", "CAP_BPF");
	EXPECT_CONTAINS(catalog->missing[FEATURE_SAMPLES] ?: "", "CAP_PERFMON");
	EXPECT_EQ(NULL, catalog->missing[FEATURE_SLEEPERS]);
	EXPECT_CONTAINS(output_of("tree", "-t", strf("%ld", reader)),
			strf("waiting for thread %d\n", target->pid));
}

TEST_HARNESS_MAIN
