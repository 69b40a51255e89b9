// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/ptrace/worker.h"
#include "ctl/util/alloc.h"
#include "ctl/util/clock.h"

#define SHORTEST_NAP_NS (50 * NSEC_PER_USEC)
#define STATUS_SIZE	16384

#define IGNORED_BY_DEFAULT                                                \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | \
	 SIGNAL_BIT(SIGWINCH))

int thread_open(const struct thread *thread, const char *name, int flags)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "task/%d/%s", thread->tid, name);
	fd = openat(thread->process.dir, path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool thread_read(const struct thread *thread, const char *name, char *text,
		 size_t size)
{
	int fd __close = thread_open(thread, name, O_RDONLY);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[max(length, 0)] = '\0';
	return length > 0;
}

static u64 signal_set(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

bool thread_read_status(struct thread *thread)
{
	static const char label[] = "\nState:\t";
	struct thread_status *status = &thread->status;
	char text[STATUS_SIZE];
	const char *state;

	thread_read(thread, "status", text, sizeof(text));
	state = strstr(text, label);
	*status = (struct thread_status){
		.state = (char)(state ? state[strlen(label)] : 'X'),
		.own_pid = thread->process.pid,
		.own_tid = thread->tid,
		.pending = signal_set(text, "\nSigPnd:") |
			   signal_set(text, "\nShdPnd:"),
		.blocked = signal_set(text, "\nSigBlk:"),
		.ignored = signal_set(text, "\nSigIgn:"),
		.caught = signal_set(text, "\nSigCgt:"),
	};
	proc_status_number(text, "NStgid", &status->own_pid);
	proc_status_number(text, "NSpid", &status->own_tid);
	proc_status_number(text, "PPid", &status->parent);
	proc_status_number(text, "TracerPid", &status->tracer);
	proc_status_number(text, "Threads", &status->nr_threads);
	proc_status_number(text, "VmLck", &status->locked_kb);
	proc_status_number(text, "Seccomp", &status->seccomp_mode);
	proc_status_number(text, "Seccomp_filters", &status->nr_filters);
	/* This comes last, so nothing above was cut off. */
	return !proc_status_number(text, "voluntary_ctxt_switches",
				   &status->sleeps) &&
	       status->state != 'Z' && status->state != 'X';
}

struct thread_status first_threads_status(const struct process *process)
{
	struct thread thread = { .process = *process, .tid = process->pid };

	thread_read_status(&thread);
	return thread.status;
}

bool thread_read_call(const struct thread *thread, struct system_call *call,
		      u64 *pc)
{
	char text[256], *at;

	thread_read(thread, "syscall", text, sizeof(text));
	call->number = strtol(text, &at, 10);
	for (int i = 0; i < SYSCALL_ARGS; i++)
		call->args[i] = (unsigned long)strtoull(at, &at, 16);
	/* The stack pointer comes first. The kernel's own workers have neither. */
	*pc = strtoull(at, &at, 16) ? strtoull(at, &at, 16) : 0;
	return call->number >= 0 && *pc;
}

bool thread_stat_file(const struct thread *thread, int fd, struct stat *file)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%d/fd/%d", thread->tid, fd);
	return !fstatat(thread->process.dir, path, file, 0);
}

bool thread_ignores(const struct thread *thread, int signal)
{
	const struct thread_status *status = &thread->status;

	return (status->ignored | IGNORED_BY_DEFAULT) & ~status->caught &
	       SIGNAL_BIT(signal);
}

/* Programs that handle SIGURG must expect it at any time. */
int thread_idle_signal(const struct thread *thread)
{
	bool urgent_is_free = thread_ignores(thread, SIGURG) &&
			      !(thread->status.blocked & SIGNAL_BIT(SIGURG));

	return !urgent_is_free && thread_ignores(thread, SIGWINCH) ? SIGWINCH :
								     SIGURG;
}

/* Only peeks: to collect a stop would make the kernel forget its signal. */
static struct stop poll_stop(const struct thread *thread)
{
	siginfo_t info = {};
	int signal;

	if (waitid(P_PID, thread->tid, &info,
		   WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL))
		return (struct stop){ .kind = STOP_GONE };
	if (!info.si_pid)
		return (struct stop){ .kind = STOP_NONE };
	if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
		return (struct stop){ .kind = STOP_GONE };

	signal = info.si_status & 0xff;
	if (info.si_status >> 8 == PTRACE_EVENT_STOP)
		return (struct stop){ .kind = signal == SIGTRAP ?
						      STOP_INTERRUPT :
						      STOP_GROUP };
	if (signal == (SIGTRAP | 0x80))
		return (struct stop){ .kind = STOP_SYSCALL };
	return (struct stop){ STOP_SIGNAL, signal };
}

struct stop thread_await_stop(const struct thread *thread, u64 patience_ns)
{
	for (u64 start = now_ns();;) {
		u64 waited = now_ns() - start;
		struct stop stop = poll_stop(thread);

		if (stop.kind != STOP_NONE || waited >= patience_ns)
			return stop;
		/* A dead first thread is not reported while others live. */
		if (waited > NSEC_PER_MSEC &&
		    !thread_read_status(&(struct thread){
			    .process = thread->process, .tid = thread->tid }))
			return (struct stop){ .kind = STOP_GONE };
		worker_nap(SHORTEST_NAP_NS + waited / 8);
	}
}

void thread_await_sleep(struct thread *thread, u64 patience_ns)
{
	u64 start = now_ns();

	while (thread_read_status(thread) && thread->status.state == 'R' &&
	       now_ns() - start < patience_ns)
		worker_nap(SHORTEST_NAP_NS);
}

struct stop thread_resume(const struct thread *thread, int request, int signal)
{
	u64 deadline = now_ns() + STARVED_PATIENCE_NS;
	struct thread seen = *thread;

	if (ptrace(request, thread->tid, 0, signal))
		return (struct stop){ .kind = STOP_GONE };
	do {
		struct stop stop =
			thread_await_stop(thread, WORKER_PATIENCE_NS);

		if (stop.kind != STOP_NONE)
			return stop;
	} while (thread_read_status(&seen) && seen.status.state == 'R' &&
		 now_ns() < deadline);
	/* It may have stopped since the last look. */
	return poll_stop(thread);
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
