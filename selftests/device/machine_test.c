// SPDX-License-Identifier: GPL-2.0-only
/* xtracectl, on both backends, where a test needs the whole machine to itself. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define BUSYBOX	   "/run/vm/busybox"
#define KTHREADD   2

static void set_number(const char *path, long number)
{
	char *text = strf("%ld", number);

	if (!getenv("XTRACE_MODULE"))
		fail_test("this test runs only in a guest");
	file_write(path, text, strlen(text));
}

static void __attribute__((destructor)) put_machine_back(void)
{
	const char *module = getenv("XTRACE_MODULE");

	if (!module)
		return;
	set_number(YAMA_SCOPE, 0);
	if (access(XTRACE_DEVICE, F_OK))
		process_wait(process_start(ARGV(BUSYBOX, "insmod", module)));
}

static struct process *attach_with(const char *backend, pid_t pid)
{
	return xtracectl_start("attach", "--backend", backend, strf("%d", pid));
}

#define TEST_BOTH_BACKENDS(name)                                   \
	static void name##_body(struct __test_metadata *_metadata, \
				const char *backend);              \
	TEST(name##_kmod)                                          \
	{                                                          \
		name##_body(_metadata, "kmod");                    \
	}                                                          \
	TEST(name##_ptrace)                                        \
	{                                                          \
		name##_body(_metadata, "ptrace");                  \
	}                                                          \
	static void name##_body(struct __test_metadata *_metadata, \
				const char *backend)

TEST_BOTH_BACKENDS(a_kernel_thread_is_refused)
{
	expect_refusal(attach_with(backend, KTHREADD), "kernel thread");
}

TEST_BOTH_BACKENDS(another_users_process_is_refused)
{
	struct process *target = served_start("workers");

	expect_refusal(attach_spawn_as(OTHER_UID, target->pid, backend),
		       "belongs to another user");
	EXPECT_TRUE(is_untouched(target->pid));
}

TEST_BOTH_BACKENDS(yama_allows_run_but_not_attach)
{
	struct process *target = served_await(
		copy_start_as(OTHER_UID, ARGV(target_path("workers"))));
	struct process *runner;
	pid_t pid;

	set_number(YAMA_SCOPE, 1);
	expect_refusal(attach_spawn_as(OTHER_UID, target->pid, backend),
		       "Yama lets you trace only your own children");
	EXPECT_TRUE(is_untouched(target->pid));

	runner = served_await(copy_start_as(
		OTHER_UID, ARGV(xtracectl_path(), "run", "--backend", backend,
				"--", scratch_path("workers"))));
	pid = nth_child(runner->pid, !strcmp(backend, "ptrace"));
	ASSERT_TRUE(is_recording(pid, 0));
	kill(runner->pid, SIGKILL);
	WAIT_UNTIL(is_restored(pid));
	set_number(YAMA_SCOPE, 0);
}

TEST_BOTH_BACKENDS(a_reused_pid_is_left_alone)
{
	struct process *target = served_start("workers"), *newcomer;
	struct process *tracer =
		attach_await(attach_with(backend, target->pid));

	ask(target, "calls", 10);
	process_freeze(tracer);
	ASSERT_EQ(0, process_wait(target));
	set_number("/proc/sys/kernel/ns_last_pid", target->pid - 1);
	newcomer = served_start("workers");
	ASSERT_EQ(target->pid, newcomer->pid);
	ask(newcomer, "calls", 1000);

	ASSERT_EQ(0, process_stop(tracer, SIGCONT));
	EXPECT_TRUE(is_untouched(newcomer->pid));
	EXPECT_EQ(10, count_entries(trace_load_whole("xtrace.data"), "work",
				    ANY_PID));
}

TEST(auto_takes_the_module_and_says_so)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_await(attach_with("auto", target->pid));

	EXPECT_CONTAINS(tracer->err, "with the kmod backend");
	detach_cleanly(tracer, target->pid);
	EXPECT_STREQ("kmod", json_string_at(xtracectl_json("doctor", "--json"),
					    "backend"));
}

/* The tracer was killed, and its once-traced target lives on. */
TEST(without_the_module_auto_takes_ptrace)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_await(attach_with("kmod", target->pid));

	process_stop(tracer, SIGKILL);
	WAIT_UNTIL(!run_command(BUSYBOX, "rmmod", "xtrace")->status);

	expect_refusal(attach_with("kmod", target->pid), "modprobe xtrace");
	EXPECT_STREQ("ptrace",
		     json_string_at(xtracectl_json("doctor", "--json"),
				    "backend"));
	expect_traceable(target, "auto");
}

TEST_HARNESS_MAIN
