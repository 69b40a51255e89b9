// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/lib/check.h"
#include "selftests/lib/mappings.h"
#include "selftests/lib/served.h"
#include "selftests/lib/xtracectl.h"

struct process *served_await(struct process *target)
{
	process_expect(target, "ready");
	return target;
}

struct process *served_outlive(struct process *target)
{
	close(target->pidfd);
	target->pidfd = -1;
	return target;
}

void ask_later(struct process *target, const char *name, long argument)
{
	process_send(target, strf("%s %ld", name, argument));
}

long answer(struct process *target)
{
	char *line = process_read_line(target), *end;
	long value = strtol(line, &end, 10);

	if (end == line || *end)
		process_fail(target, strf("answered '%s'", line));
	free(line);
	return value;
}

long ask(struct process *target, const char *name, long argument)
{
	ask_later(target, name, argument);
	return answer(target);
}

void detach_cleanly(struct process *tracer, pid_t pid)
{
	size_t changed;

	if (attach_stop(tracer))
		process_fail(tracer, "failed");
	changed = changed_text_bytes(pid);
	if (changed)
		process_fail(tracer, strf("left %zu bytes changed", changed));
}

void process_freeze(struct process *process)
{
	siginfo_t info;

	if (kill(process->pid, SIGSTOP) ||
	    waitid(P_PID, process->pid, &info, WSTOPPED | WEXITED | WNOWAIT) ||
	    info.si_code != CLD_STOPPED)
		process_fail(process_finish(process), "did not stop");
}

void switch_rseq_off(void)
{
	setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1);
}
