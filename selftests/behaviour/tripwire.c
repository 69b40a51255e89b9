// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/behaviour/tripwire.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

struct process *attach_wired(pid_t pid, enum casualty casualty, long step)
{
	bool pester = casualty == PESTER_TARGET;

	return process_start(ARGV(
		"env", strf("LD_PRELOAD=%s", target_path("libtripwire.so")),
		"ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0",
		strf("TRIPWIRE_STEP=%ld", step),
		strf("TRIPWIRE_VICTIM=%d",
		     casualty == KILL_TARGET || pester ? pid : 0),
		strf("TRIPWIRE_SIGNAL=%d", pester ? SIGWINCH : 0),
		strf("TRIPWIRE_STOP=%d", casualty == STOP_TRACER),
		strf("TRIPWIRE_CALLER=%d", casualty == KILL_TRACER_AND_WORKER),
		xtracectl_path(), "attach", "--backend", test_backend(), "-d",
		"1ms", "--buffer-size", "64K", strf("%d", pid)));
}

struct process *attach_and_kill(pid_t pid, enum casualty casualty, long step)
{
	struct process *tracer = attach_wired(pid, casualty, step);
	/* The guard keeps stderr open. */
	struct pollfd end = { .fd = dup(tracer->err_capture.fd) };

	process_finish(tracer);
	if (poll(&end, 1, PATIENCE_SECONDS * 1000) != 1)
		process_fail(tracer, strf("left a process at step %ld", step));
	close(end.fd);
	return tracer;
}

void step_by_writes(void)
{
	setenv("TRIPWIRE_WRITES", "1", 1);
}

long count_steps(pid_t pid)
{
	struct process *tracer = attach_and_kill(pid, KILL_TRACER, 0);
	const char *count = strstr(tracer->err, "steps: ");
	long steps = count ? strtol(count + strlen("steps: "), NULL, 10) : 0;

	if (tracer->status || steps < 4)
		process_fail(tracer, "did not trip over the wire");
	return steps;
}

long step_stride(long steps)
{
	if (getenv("XTRACE_TEST_EVERY_STEP"))
		return 1;
	return 1 + steps / (test_runs_at_full_speed() ? 12 : 3);
}
