// SPDX-License-Identifier: GPL-2.0-only
/* The rounds that switch detours. Islands stay, so each ends with a new puppet. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/device/torture.h"
#include "selftests/lib/check.h"

/* The puppet's bursts call the leaves from 1 up to this one most. */
#define NR_HOT 4

struct detouring {
	struct torture *torture;
	struct tracer *tracer;
	/* Without values, and with. */
	struct detours *sets[2];
};

static void attach(struct detouring *work, struct detoured code)
{
	struct torture *torture = work->torture;

	work->tracer = tracer_bind(torture->puppet, torture->protocol);
	MUST_WORK(tracer_map_rings(work->tracer));
	for (int i = 0; i < 2; i++) {
		work->sets[i] = detours_prepare(&code, torture->protocol, i);
		MUST_WORK(tracer_add_detours(work->tracer, work->sets[i]));
	}
	MUST_WORK(tracer_arm(work->tracer));
}

/* The first leaf is left alone. Now and then all the others take part. */
static int cycle(struct detouring *work)
{
	struct torture *torture = work->torture;
	struct detours *set = work->sets[torture_random(torture, 2)];
	__u32 count = torture_random(torture, 64) ? NR_HOT : NR_DETOURED - 1;
	int err;

	err = tracer_switch(work->tracer, set, 1, count, XTRACE_MODE_ON);
	if (!err)
		err = tracer_read(work->tracer);
	if (!err)
		err = tracer_switch(work->tracer, set, 1, count,
				    XTRACE_MODE_OFF);
	torture->detour_cycles += !err;
	return err;
}

void round_detours(struct torture *torture)
{
	static const char *const requests[] = { "run_thread", "run_child",
						"run_vfork_child",
						"run_child" };
	struct detouring work = { .torture = torture };
	struct puppet *puppet = torture->puppet;
	long before = puppet_ask(puppet, "witnessed", 0), calls;
	bool flat_out = !torture_random(torture, 8);
	unsigned int cycles = torture_random(torture, torture->round_cycles);

	attach(&work, detoured_in_program(puppet->process));
	MUST_WORK(
		tracer_switch(work.tracer, work.sets[0], 0, 1, XTRACE_MODE_ON));
	puppet_ask(puppet, "start_spinning", flat_out ? 0 : REST_US);
	for (int i = 0; i < 4; i++) {
		ask_later(puppet->process, requests[i], 0);
		for (unsigned int j = 0; j <= cycles / (flat_out ? 64 : 4); j++)
			MUST_WORK(cycle(&work));
		answer(puppet->process);
	}
	calls = puppet_ask(puppet, "stop_spinning", 0) - before;
	MUST_WORK(tracer_detach(work.tracer));
	torture_check_numbers(torture, work.tracer, calls,
			      DETOURED_FIRST_NUMBER, DETOURED_FIRST_NUMBER + 1);
	tracer_close(work.tracer);
	detoured_check_closed(puppet->pid, &work.sets[0]->arena);
	torture_replace_puppet(torture);
}

/* The child's end closes the last descriptor. */
void round_kill_detourer(struct torture *torture)
{
	struct detouring work = { .torture = torture };
	struct puppet *puppet = torture->puppet;
	pid_t child;
	int status;

	attach(&work, detoured_in_program(puppet->process));
	puppet_ask(puppet, "start_spinning",
		   torture_random(torture, 2) * REST_US);
	child = fork();
	if (!child) {
		while (!cycle(&work))
			;
		_exit(1);
	}
	tracer_close(work.tracer);
	usleep(torture_random(torture, 200000));
	if (child < 0 || kill(child, SIGKILL) ||
	    waitpid(child, &status, 0) < 0 || !WIFSIGNALED(status))
		fail_test("the tracer did not last until it was killed");
	puppet_ask(puppet, "stop_spinning", 0);
	detoured_check_closed(puppet->pid, &work.sets[0]->arena);
	torture_replace_puppet(torture);
}

/* The library is closed, or the program replaced, while detours are switched. */
void round_detoured_library(struct torture *torture)
{
	struct detouring work = { .torture = torture };
	struct puppet *puppet = torture->puppet;
	bool exec = torture_random(torture, 2);
	time_t deadline = deadline_start();
	int err;

	attach(&work, detoured_in_library(puppet->process));
	ask_later(puppet->process, exec ? "exec" : "unload", 0);
	while (!(err = cycle(&work)))
		keep_waiting(deadline, "the library to go");
	MUST_WORK(err == (exec ? -ESRCH : -ENXIO) ? 0 : err);
	if (exec)
		puppet_get_to_know(puppet);
	else
		answer(puppet->process);
	tracer_close(work.tracer);
	check_restored(puppet);
	torture_replace_puppet(torture);
}
