// SPDX-License-Identifier: GPL-2.0-only
/* Targets that turn off the cycle counter, which every event reads. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

#define GUARD_PARAMETER "/sys/module/xtrace/parameters/guards_counter"

static bool is_guarded(void)
{
	return test_backend_is("kmod") &&
	       file_read(GUARD_PARAMETER, NULL)[0] == 'Y';
}

static void check_sandboxer(struct __test_metadata *_metadata, const char *name)
{
	struct process *target = served_start(name), *tracer;
	struct seen_trace *trace;

	if (!is_guarded()) {
		expect_refusal(attach_spawn(target->pid),
			       "can turn off the cycle counter");
		EXPECT_TRUE(is_untouched(target->pid));
		EXPECT_EQ(10, ask(target, "forbid_counter", 0));
		return;
	}

	tracer = attach_start(target->pid);
	ask(target, "calls", 7);
	EXPECT_EQ(10, ask(target, "forbid_counter", 0));
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "so its trace ends here");
	EXPECT_TRUE(is_restored(target->pid));
	trace = trace_load("xtrace.data");
	EXPECT_EQ(7, count_entries(trace, "work", ANY_PID));
	EXPECT_EQ(1, trace->gaps[GAP_LOST]);
	EXPECT_EQ(10, ask(target, "calls", 10));
}

TEST_BOTH_PROTOCOLS(with_pr_set_tsc)
{
	check_sandboxer(_metadata, "sandboxer");
}

TEST(in_a_static_program)
{
	check_sandboxer(_metadata, "sandboxer-static");
}

/* Only x86 takes the counter from a thread in that mode. */
#ifdef __x86_64__
#define STRICTEST "sandboxer-strict"

TEST(with_strict_seccomp)
{
	check_sandboxer(_metadata, "sandboxer-strict");
	check_sandboxer(_metadata, "sandboxer-seccomp");
}
#else
#define STRICTEST "sandboxer"
#endif

/* A child inherits live sleds, and no tracer looks after it. */
TEST_BOTH_PROTOCOLS(in_a_child)
{
	struct process *target = served_start(STRICTEST);
	struct process *tracer = attach_start(target->pid, "--force-sleds");

	EXPECT_EQ(0, ask(target, "sandbox_child", 0));
	ask(target, "calls", 7);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(7, count_calls(trace_load_whole("xtrace.data"), "work",
				 CALL_RETURNED));
}

TEST_HARNESS_MAIN
