// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ctl/backend/ptrace/syscalls.h"
#include "ctl/backend/ptrace/thread.h"
#include "ctl/util/units.h"

#define STAT_FLAGS 9
#define PF_EXITING 0x4

#define SHORTEST_NAP (10 * NSEC_PER_USEC)
#define LONGEST_NAP  NSEC_PER_MSEC
#define STOP_TIMEOUT (5 * NSEC_PER_SEC)
#define SLOW_STOP    NSEC_PER_MSEC

void nap_since(u64 start)
{
	u64 length = SHORTEST_NAP + (now_ns() - start) / 8;

	nanosleep(&(struct timespec){ 0, (long)min(length, LONGEST_NAP) },
		  NULL);
}

char *thread_read_file(const struct thread *thread, const char *name)
{
	return proc_thread_file(thread->process, thread->tid, name);
}

struct stat thread_stat_file(const struct thread *thread, int fd)
{
	struct stat file;
	char path[48];

	snprintf(path, sizeof(path), "task/%d/fd/%d", thread->tid, fd);
	if (fstatat(thread->process->dir, path, &file, 0))
		file.st_mode = 0;
	return file;
}

u64 thread_status(const struct thread *thread, const char *field)
{
	char *status __free = thread_read_file(thread, "status");
	u64 value = 0;

	if (status)
		proc_status_number(status, field, &value);
	return value;
}

u64 thread_signals(const struct thread *thread, const char *field)
{
	char *status __free = thread_read_file(thread, "status"), label[16];
	const char *line;

	snprintf(label, sizeof(label), "\n%s:", field);
	line = status ? strstr(status, label) : NULL;
	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

char thread_run_state(const struct thread *thread)
{
	char *stat __free = thread_read_file(thread, "stat");
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return name_end && name_end[1] ? name_end[2] : 'X';
}

bool thread_is_dead(const struct thread *thread)
{
	char state = thread_run_state(thread);

	return state == 'Z' || state == 'X';
}

bool thread_read_call(const struct thread *thread, struct system_call *call)
{
	char *text __free = thread_read_file(thread, "syscall"), *at;
	bool blocked;

	if (!text)
		return false;
	call->number = strtol(text, &at, 10);
	blocked = at != text;
	for (int i = 0; i < SYSCALL_ARGS; i++)
		call->args[i] = strtoull(at, &at, 16);
	return blocked;
}

bool thread_is_stuck(const struct thread *thread)
{
	struct system_call call;

	return thread_run_state(thread) == 'D' &&
	       thread_read_call(thread, &call) &&
	       !syscall_changes_mappings(call.number);
}

static bool is_in_process(const struct thread *thread)
{
	char path[32];

	snprintf(path, sizeof(path), "task/%d", thread->tid);
	return !faccessat(thread->process->dir, path, F_OK, 0);
}

static bool tracer_is_leaving(const struct thread *thread)
{
	u64 tracer = thread_status(thread, "TracerPid"), flags;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", (int)tracer);
	return tracer && (proc_stat_field(AT_FDCWD, path, STAT_FLAGS, &flags) ||
			  (flags & PF_EXITING));
}

static int try_seize(const struct thread *thread)
{
	return ptrace(PTRACE_SEIZE, thread->tid, 0, PTRACE_O_TRACESYSGOOD) ?
		       -errno :
		       0;
}

/* A dying worker gives up its claim a moment before its tracees. */
static int seize(const struct thread *thread)
{
	int err = try_seize(thread);

	if (err != -EPERM)
		return err;
	for (u64 start = now_ns();
	     tracer_is_leaving(thread) && now_ns() - start < NSEC_PER_SEC;)
		nap_since(start);
	return try_seize(thread);
}

int thread_seize(struct thread *thread)
{
	int err;

	if (thread->seized)
		return 0;
	err = seize(thread);
	if (err == -EPERM && !thread_is_dead(thread))
		return err;

	/* Its id may have gone to a stranger since we listed it. */
	thread->seized = !err && is_in_process(thread);
	if (!thread->seized)
		thread->state = THREAD_GONE;
	return 0;
}

int thread_interrupt(struct thread *thread)
{
	int err = thread_seize(thread);

	if (thread->seized)
		thread->state = ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) ?
					THREAD_GONE :
					THREAD_STOPPING;
	return err;
}

static int peek(pid_t tid, siginfo_t *info)
{
	info->si_pid = 0;
	return waitid(P_PID, tid, info,
		      WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL);
}

static bool is_death(const siginfo_t *info)
{
	return info->si_code == CLD_EXITED || info->si_code == CLD_KILLED ||
	       info->si_code == CLD_DUMPED;
}

void thread_reap(const struct process *process, pid_t tid)
{
	siginfo_t info;

	if (tid != process->pid && !peek(tid, &info) && info.si_pid &&
	    is_death(&info))
		waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL);
}

/* Only peeks: to collect a stop would make the kernel forget its signal. */
struct stop thread_poll(const struct thread *thread)
{
	siginfo_t info;
	int signal;

	if (peek(thread->tid, &info))
		return (struct stop){ .kind = STOP_GONE };
	if (!info.si_pid)
		return (struct stop){ .kind = STOP_NONE };
	if (is_death(&info)) {
		thread_reap(thread->process, thread->tid);
		return (struct stop){ .kind = STOP_GONE };
	}

	signal = info.si_status & 0xff;
	if (info.si_status >> 8 == PTRACE_EVENT_STOP)
		return (struct stop){ .kind = signal == SIGTRAP ?
						      STOP_INTERRUPT :
						      STOP_GROUP };
	if (signal == (SIGTRAP | 0x80))
		return (struct stop){ .kind = STOP_SYSCALL };
	return (struct stop){ STOP_SIGNAL, signal };
}

struct stop thread_await_stop(const struct thread *thread)
{
	for (u64 start = now_ns();;) {
		struct stop stop;
		u64 waited;

		nap_since(start);
		waited = now_ns() - start;
		stop = thread_poll(thread);
		if (stop.kind != STOP_NONE || waited > STOP_TIMEOUT)
			return stop;
		if (waited > SLOW_STOP && thread_is_dead(thread))
			return (struct stop){ .kind = STOP_GONE };
	}
}

/* Job control, or a signal handler, would have ended the call without us. */
bool stop_is_our_doing(const struct thread *thread, struct stop stop)
{
	if (stop.kind != STOP_SIGNAL)
		return stop.kind != STOP_GROUP;
	return !(thread_signals(thread, "SigCgt") >> (stop.signal - 1) & 1);
}

/* At once, since we may be killed before the pause ends. */
static void repair_call(struct thread *thread, struct stop stop)
{
	struct system_call call = registers_last_call(thread);

	if (call.number < 0 || !stop_is_our_doing(thread, stop))
		return;
	if (registers_result(&thread->registers) == -EINTR)
		restart_call(thread, &call);
	else
		transfer_resume(thread, &call);
}

void thread_settle(struct thread *thread)
{
	struct stop stop = thread_poll(thread);

	if (stop.kind == STOP_GONE)
		thread->state = THREAD_GONE;
	if (stop.kind == STOP_GONE || stop.kind == STOP_NONE ||
	    registers_get(thread->tid, &thread->registers))
		return;

	repair_call(thread, stop);
	if (stop.kind != STOP_SIGNAL) {
		thread->state = THREAD_STOPPED;
		return;
	}
	/* It takes its signal, and stops at the start of the handler. */
	ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
	ptrace(PTRACE_CONT, thread->tid, 0, stop.signal);
}

int thread_await(struct thread *thread)
{
	thread->state = THREAD_STOPPING;
	while (thread->state == THREAD_STOPPING) {
		enum stop_kind kind = thread_await_stop(thread).kind;

		if (kind == STOP_NONE)
			return -ETIMEDOUT;
		if (kind == STOP_GONE)
			thread->state = THREAD_GONE;
		else
			thread_settle(thread);
	}
	return thread->state == THREAD_GONE ? -ESRCH : 0;
}

void thread_detach(struct thread *thread)
{
	if (thread->state != THREAD_STOPPED)
		return;
	restart_finish(thread);
	if (!restart_past_filters(thread))
		ptrace(PTRACE_DETACH, thread->tid, 0, 0);
}

int thread_get_signal_mask(const struct thread *thread, u64 *mask)
{
	return ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(*mask), mask) ?
		       -errno :
		       0;
}

int thread_set_signal_mask(const struct thread *thread, u64 mask)
{
	return ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), &mask) ?
		       -errno :
		       0;
}
