// SPDX-License-Identifier: GPL-2.0-only
/* CPUs that go offline and online under a traced process, on both backends. */
#include "selftests/lib/hazard.h"
#include "trampolines/sled.h"

static void set_second_cpu(const char *online)
{
	file_write("/sys/devices/system/cpu/cpu1/online", online, 1);
}

static void check_hotplug(struct __test_metadata *_metadata,
			  const char *backend, enum xtrace_protocol protocol)
{
	struct process *target = served_start("workers"), *tracer;
	struct seen_trace *trace;
	bool knows_cpu = XTRACE_ATOMIC_KNOWS_CPU ||
			 protocol == XTRACE_PROTOCOL_RSEQ;
	u16 second = knows_cpu ? 1 : NO_CPU;
	size_t on_second = 0;
	long events = 0;

	/* The attachment starts without the CPU, and ends without it. */
	setenv("XTRACE_TEST_BACKEND", backend, 1);
	set_second_cpu("0");
	tracer = attach_start(target->pid);
	set_second_cpu("1");
	ask(target, "start_spinning", 0);
	set_second_cpu("0");
	ask(target, "progress", 1);
	set_second_cpu("1");
	events += 8 * ask(target, "stop_spinning", 0);
	ask(target, "pin", 1);
	events += 2 * ask(target, "calls", 100);
	set_second_cpu("0");
	events += 2 * ask(target, "calls", 100);
	detach_cleanly(tracer, target->pid);
	set_second_cpu("1");

	trace = trace_load("xtrace.data");
	EXPECT_EQ(events, trace->events.count + trace->lost);
	EXPECT_EQ(0, trace->gaps[GAP_DAMAGE]);
	vec_for_each(event, &trace->events)
		on_second += event->cpu == second;
	EXPECT_LT(0, on_second);
}

TEST_BOTH_PROTOCOLS(hotplug_with_the_module)
{
	check_hotplug(_metadata, "kmod", protocol);
}

TEST(hotplug_with_ptrace)
{
	check_hotplug(_metadata, "ptrace", XTRACE_PROTOCOL_RSEQ);
}

TEST_HARNESS_MAIN
