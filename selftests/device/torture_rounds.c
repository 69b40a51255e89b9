// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/device/torture.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

unsigned int torture_random(struct torture *torture, unsigned int limit)
{
	return rand_r(&torture->seed) % limit;
}

static void sleep_randomly(struct torture *torture, unsigned int longest_us)
{
	usleep(torture_random(torture, longest_us));
}

void torture_replace_puppet(struct torture *torture)
{
	if (torture->puppet)
		process_stop(torture->puppet->process, SIGKILL);
	torture->puppet = puppet_start();
}

void torture_check_numbers(struct torture *torture, struct tracer *tracer,
			   long calls, __u32 entry, __u32 exit)
{
	struct xtrace_status status;
	long entries, exits, missed;

	MUST_WORK(tracer_read(tracer));
	status = tracer_status(tracer);
	entries = tracer->seen[entry];
	exits = tracer->seen[exit];
	missed = tracer->lost + status.strays;

	if (tracer->lost != status.lost)
		fail_test("read() told of %llu losses, and STATUS of %llu",
			  tracer->lost, status.lost);
	if (entries > calls || exits > calls ||
	    entries + exits + missed < 2 * calls)
		fail_test(
			"%ld calls gave %ld entries, %ld exits and %ld missed",
			calls, entries, exits, missed);
	torture->exact_counts += !missed;
	torture->bounded_counts += !!missed;
}

void torture_check_count(struct torture *torture, struct tracer *tracer,
			 long calls)
{
	const struct table *program = &torture->puppet->program;

	torture_check_numbers(torture, tracer, calls, program->witness_entry,
			      program->witness_exit);
}

static struct tracer *attach(struct torture *torture)
{
	return tracer_start(torture->puppet, torture->protocol);
}

static __u8 random_live_mode(struct torture *torture)
{
	return XTRACE_MODE_ON + torture_random(torture, 3);
}

/* The sleds of witness() only change from one live mode to another. */
static int cycle(struct torture *torture, struct tracer *tracer)
{
	const struct table *program = &torture->puppet->program;
	__u8 off[MAX_TABLE], on[MAX_TABLE];
	int err;

	memset(off, XTRACE_MODE_OFF, sizeof(off));
	off[program->witness_entry] = random_live_mode(torture);
	off[program->witness_exit] = random_live_mode(torture);
	for (__u32 i = 0; i < program->count; i++)
		on[i] = random_live_mode(torture);

	err = tracer_patch_each(tracer, program, tracer->object, off)	     ?:
		      tracer_patch_each(tracer, program, tracer->object, on) ?:
		      tracer_read(tracer);
	torture->cycles += !err;
	return err;
}

/* Patch while the puppet does @request. */
static void cycle_during(struct torture *torture, struct tracer *tracer,
			 const char *request, unsigned int cycles)
{
	ask_later(torture->puppet->process, request, 0);
	while (cycles--)
		MUST_WORK(cycle(torture, tracer));
	answer(torture->puppet->process);
}

static void patch_under_load(struct torture *torture, bool hotplug)
{
	static const char *const requests[] = {
		"run_thread",
		"run_child",
		"run_vfork_child",
		"witnessed",
	};
	struct puppet *puppet = torture->puppet;
	long before = puppet_ask(puppet, "witnessed", 0), calls;
	struct tracer *tracer = attach(torture);
	bool flat_out = !torture_random(torture, 8);
	unsigned int cycles =
		1 + torture_random(torture, torture->round_cycles);

	puppet_ask(puppet, "start_spinning", flat_out ? 0 : REST_US);
	for (int i = 0; i < 4; i++) {
		if (hotplug)
			file_write(SECOND_CPU, i % 2 ? "1" : "0", 1);
		cycle_during(torture, tracer,
			     requests[torture_random(torture, 4)],
			     1 + cycles / (flat_out || hotplug ? 64 : 4));
	}
	calls = puppet_ask(puppet, "stop_spinning", 0) - before;
	MUST_WORK(tracer_detach(tracer));
	torture_check_count(torture, tracer, calls);
	tracer_close(tracer);
}

void round_patch(struct torture *torture)
{
	patch_under_load(torture, false);
}

/* Also detaches from busy threads while a CPU is away. */
void round_hotplug(struct torture *torture)
{
	struct tracer *tracer;

	patch_under_load(torture, true);
	puppet_ask(torture->puppet, "start_spinning", 0);
	tracer = attach(torture);
	file_write(SECOND_CPU, "0", 1);
	tracer_close(tracer);
	file_write(SECOND_CPU, "1", 1);
	puppet_ask(torture->puppet, "stop_spinning", 0);
}

/* The library is closed while its sleds are being switched. */
void round_library(struct torture *torture)
{
	struct puppet *puppet = torture->puppet;
	const struct table *library = &puppet->library;
	struct tracer *tracer = attach(torture);
	long calls = torture_random(torture, 1000);
	int err = 0;
	__u32 object;

	puppet_load_library(puppet);
	MUST_WORK(tracer_add(tracer, library, &object));
	MUST_WORK(tracer_patch(tracer, library, object, XTRACE_MODE_ON));
	MUST_WORK(tracer_arm(tracer));
	puppet_ask(puppet, "call_library", calls);
	if ((long)tracer_witnessed(tracer, library) != calls)
		fail_test("%ld calls of the library gave %llu entries", calls,
			  tracer_witnessed(tracer, library));
	torture->exact_counts++;

	ask_later(puppet->process, "unload", 0);
	for (int i = 0; !err; i++)
		err = tracer_patch(tracer, library, object,
				   XTRACE_MODE_OFF + i % 2);
	MUST_WORK(err == -ENXIO ? 0 : err);
	answer(puppet->process);
	if (torture_random(torture, 2))
		MUST_WORK(tracer_remove(tracer, object));
	tracer_close(tracer);
}

static void cycle_until_gone(struct torture *torture, struct tracer *tracer)
{
	time_t deadline = deadline_start();
	int err;

	while (!(err = cycle(torture, tracer)))
		keep_waiting(deadline, "the address space to go");
	MUST_WORK(err == -ESRCH ? 0 : err);
	MUST_WORK(tracer_detach(tracer));
	tracer_close(tracer);
}

void round_exec(struct torture *torture)
{
	struct tracer *tracer = attach(torture);

	puppet_ask(torture->puppet, "start_spinning", REST_US);
	ask_later(torture->puppet->process, "exec", 0);
	cycle_until_gone(torture, tracer);
	puppet_get_to_know(torture->puppet);
}

/* A child that attaches, patches and detaches, until the puppet is gone. */
static pid_t start_restless_tracer(struct torture *torture)
{
	struct tracer *tracer = tracer_open(torture->puppet, torture->protocol);
	pid_t child;
	int err = 0;

	close(tracer->fd);
	child = fork();
	if (child)
		return child;
	while (!err) {
		tracer->fd = device_open();
		err = device_bind(tracer->fd, torture->puppet->pid, NULL) ?:
			      tracer_go_live(tracer)			  ?:
			      cycle(torture, tracer);
		close(tracer->fd);
	}
	_exit(-err);
}

static int reap(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail_test("cannot run a tracer: %m");
	return WIFEXITED(status) ? -WEXITSTATUS(status) : WTERMSIG(status);
}

void round_kill_tracer(struct torture *torture)
{
	pid_t tracer;
	int end;

	puppet_ask(torture->puppet, "start_spinning",
		   torture_random(torture, 2) * REST_US);
	tracer = start_restless_tracer(torture);
	sleep_randomly(torture, 200000);
	kill(tracer, SIGKILL);
	end = reap(tracer);
	if (end != SIGKILL)
		fail_test("the tracer ended with %d", end);
	puppet_ask(torture->puppet, "stop_spinning", 0);
}

void round_kill_target(struct torture *torture)
{
	pid_t tracer;
	int end;

	puppet_ask(torture->puppet, "start_spinning", REST_US);
	tracer = start_restless_tracer(torture);
	sleep_randomly(torture, 200000);
	if (process_stop(torture->puppet->process, SIGKILL) != 128 + SIGKILL)
		process_fail(torture->puppet->process, "died by itself");
	end = reap(tracer);
	if (end != -ESRCH)
		fail_test("the tracer ended with %d", end);
	torture_replace_puppet(torture);
}

/* Threads may still be in the trampolines when the module goes. */
void round_reload(struct torture *torture)
{
	struct tracer *tracer = attach(torture);

	puppet_ask(torture->puppet, "start_spinning", 0);
	tracer_close(tracer);
	module_unload();
	module_load();
	puppet_ask(torture->puppet, "stop_spinning", 0);
}

/* The real tracer, killed at any point or left to count. */
void round_xtracectl(struct torture *torture)
{
	struct process *tracer;
	long calls = torture_random(torture, 1000), seen;

	/* Its arenas and ours number their sleds apart. */
	torture_replace_puppet(torture);
	puppet_ask(torture->puppet, "start_spinning", REST_US);
	tracer = attach_spawn(torture->puppet->pid);
	if (torture_random(torture, 2))
		attach_await(tracer);
	sleep_randomly(torture, 500000);
	process_stop(tracer, SIGKILL);
	puppet_ask(torture->puppet, "stop_spinning", 0);
	check_restored(torture->puppet);

	tracer = attach_start(torture->puppet->pid);
	puppet_ask(torture->puppet, "calls", calls);
	puppet_ask(torture->puppet, "run_child", 0);
	detach_cleanly(tracer, torture->puppet->pid);
	seen = report_calls(xtracectl_json("report", "--json"), "witness");
	if (seen != calls)
		fail_test("xtracectl reported %ld calls of %ld", seen, calls);
	torture->exact_counts++;
	torture_replace_puppet(torture);
}
