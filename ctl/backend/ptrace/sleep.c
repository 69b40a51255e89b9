// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <linux/time_types.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "ctl/backend/ptrace/sleep.h"
#include "ctl/util/alloc.h"
#include "ctl/util/clock.h"

#define STAT_CPU 39
/* Longer timeouts are as good as none, and sums of them would overflow. */
#define MAX_SECONDS INT32_MAX

enum timeout_form {
	/* It has none, or the kernel starts the call again with its deadline. */
	UNTIMED,
	/* The same, by restart_syscall(). */
	RESUMED,
	/* The call reads from its first argument, a file that may have one. */
	OF_FILE,
	MILLISECONDS,
	/* Pointers: to two longs, to two 64-bit words, and to io_uring's struct. */
	TIMESPEC,
	TIMESPEC64,
	URING,
	/* Pointers to where the kernel writes what is left when it is stopped. */
	LEFT_TIMEVAL,
	LEFT_TIMESPEC,
	LEFT_TIMESPEC64,
};

struct wait {
	long number;
	enum timeout_form form;
	/* Which argument the timeout is. */
	int index;
};

/* clang-format off */
static const struct wait waits[] = {
	{ SYS_rt_sigsuspend,		UNTIMED, 0 },
	{ SYS_wait4,			UNTIMED, 0 },
	{ SYS_waitid,			UNTIMED, 0 },
	{ SYS_semop,			UNTIMED, 0 },
	{ SYS_msgrcv,			UNTIMED, 0 },
	{ SYS_mq_timedreceive,		UNTIMED, 0 },
	{ SYS_write,			UNTIMED, 0 },
	{ SYS_futex,			RESUMED, 0 },
	{ SYS_nanosleep,		RESUMED, 0 },
	{ SYS_clock_nanosleep,		RESUMED, 0 },
	{ SYS_restart_syscall,		RESUMED, 0 },
	{ SYS_read,			OF_FILE, 0 },
	{ SYS_readv,			OF_FILE, 0 },
	{ SYS_recvfrom,			OF_FILE, 0 },
	{ SYS_recvmsg,			OF_FILE, 0 },
	{ SYS_accept,			OF_FILE, 0 },
	{ SYS_accept4,			OF_FILE, 0 },
	{ SYS_epoll_pwait,		MILLISECONDS, 3 },
	{ SYS_epoll_pwait2,		TIMESPEC64, 3 },
	{ SYS_rt_sigtimedwait,		TIMESPEC, 2 },
	{ SYS_semtimedop,		TIMESPEC, 3 },
	{ SYS_io_getevents,		TIMESPEC, 4 },
	{ SYS_io_uring_enter,		URING, 4 },
	{ SYS_ppoll,			LEFT_TIMESPEC, 2 },
	{ SYS_pselect6,			LEFT_TIMESPEC, 4 },
#ifdef SYS_poll
	{ SYS_pause,			UNTIMED, 0 },
	{ SYS_poll,			RESUMED, 0 },
	{ SYS_epoll_wait,		MILLISECONDS, 3 },
#endif
#ifdef SYS_select
	{ SYS_select,			LEFT_TIMEVAL, 4 },
#endif
#ifdef SYS_futex_time64
	{ SYS_futex_time64,		RESUMED, 0 },
	{ SYS_clock_nanosleep_time64,	RESUMED, 0 },
	{ SYS_recv,			OF_FILE, 0 },
	{ SYS_rt_sigtimedwait_time64,	TIMESPEC64, 2 },
	{ SYS_semtimedop_time64,	TIMESPEC64, 3 },
	{ SYS__newselect,		LEFT_TIMEVAL, 4 },
	{ SYS_ppoll_time64,		LEFT_TIMESPEC64, 2 },
	{ SYS_pselect6_time64,		LEFT_TIMESPEC64, 4 },
#endif
};
/* clang-format on */

/* What sleep_shorten() puts in the timeout's room. */
struct timeout_room {
	struct __kernel_timespec time;
	struct io_uring_getevents_arg uring;
	/* Another thread's call has read the room long ago, but we cannot. */
	pid_t tid;
};

static const struct wait *find_wait(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		if (waits[i].number == number)
			return &waits[i];
	return NULL;
}

bool call_may_resume(long number)
{
	const struct wait *wait = find_wait(number);

	return wait && wait->form == RESUMED;
}

bool sleep_has_own_timeout(const struct sleep *sleep)
{
	return find_wait(sleep->call.number)->form != OF_FILE;
}

static bool may_be_half_done(const struct thread *thread,
			     const struct system_call *call)
{
	const u64 *args = call->args;
	struct stat file;

	switch (call->number) {
	case SYS_write:
		/* A pipe takes so little all at once. */
		return args[2] > PIPE_BUF ||
		       !thread_stat_file(thread, (int)args[0], &file) ||
		       !S_ISFIFO(file.st_mode);
#ifdef SYS_recv
	case SYS_recv:
#endif
	case SYS_recvfrom:
		return args[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return args[2] & MSG_WAITALL;
	case SYS_io_getevents:
		return args[1] > 1;
	case SYS_io_uring_enter:
		/* It has submitted, wants several, or takes times of other kinds. */
		return (u32)args[1] || (u32)args[2] > 1 ||
		       ((u32)args[3] &
			~(IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG |
			  IORING_ENTER_REGISTERED_RING));
	default:
		return false;
	}
}

/* 0 stands for no timeout, so one that has run out is 1 ns. */
static u64 to_ns(u64 seconds, u64 ns)
{
	return seconds > MAX_SECONDS ? 0 : max(seconds * NSEC_PER_SEC + ns, 1);
}

static bool socket_timeout(int socket, u64 *ns)
{
	struct timeval time;
	int least;

	if (getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &time,
		       &(socklen_t){ sizeof(time) }) ||
	    getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least,
		       &(socklen_t){ sizeof(least) }))
		return false;
	if (time.tv_sec || time.tv_usec)
		*ns = to_ns(time.tv_sec, time.tv_usec * NSEC_PER_USEC);
	return least <= 1;
}

static bool terminal_is_untimed(int terminal)
{
	struct termios modes;

	return !tcgetattr(terminal, &modes) &&
	       ((modes.c_lflag & ICANON) ||
		(!modes.c_cc[VTIME] && modes.c_cc[VMIN] <= 1));
}

/* False for a file whose reads may do anything, such as a device's or FUSE's. */
static bool file_timeout(const struct thread *thread, int fd, u64 *ns)
{
	int copy __close = -1;
	struct stat file;

	if (!thread_stat_file(thread, fd, &file))
		return false;
	/* An eventfd, a timerfd and the like have no type. */
	if (S_ISFIFO(file.st_mode) || !(file.st_mode & S_IFMT))
		return true;
	if (!S_ISSOCK(file.st_mode) && !S_ISCHR(file.st_mode))
		return false;
	copy = (int)syscall(SYS_pidfd_getfd, thread->process.pidfd, fd, 0);
	return S_ISSOCK(file.st_mode) ? socket_timeout(copy, ns) :
					terminal_is_untimed(copy);
}

static bool has_wide_words(enum timeout_form form)
{
	return form == TIMESPEC64 || form == URING || form == LEFT_TIMESPEC64;
}

static u64 unit_of(enum timeout_form form)
{
	return form == LEFT_TIMEVAL ? NSEC_PER_USEC : 1;
}

static bool read_time(const struct process *process, enum timeout_form form,
		      u64 address, u64 *ns)
{
	unsigned long narrow[2];
	u64 wide[2];

	if (!address)
		return true;
	if (has_wide_words(form)) {
		if (process_read(process, address, wide, sizeof(wide)))
			return false;
		*ns = to_ns(wide[0], (u32)wide[1]);
		return true;
	}
	if (process_read(process, address, narrow, sizeof(narrow)))
		return false;
	*ns = to_ns(narrow[0], narrow[1] * unit_of(form));
	return true;
}

static int write_time(const struct process *process, enum timeout_form form,
		      u64 address, u64 ns)
{
	u64 whole = round_up(ns, unit_of(form));
	u64 wide[] = { whole / NSEC_PER_SEC,
		       whole % NSEC_PER_SEC / unit_of(form) };
	unsigned long narrow[] = { wide[0], wide[1] };

	if (has_wide_words(form))
		return process_write(process, address, wide, sizeof(wide));
	return process_write(process, address, narrow, sizeof(narrow));
}

bool sleep_examine(const struct thread *thread, u64 timeout_room,
		   struct sleep *sleep)
{
	const struct process *process = &thread->process;
	const struct wait *wait = find_wait(sleep->call.number);
	const u64 *args = sleep->call.args;
	struct timeout_room room;
	u64 timeout;

	if (!wait || may_be_half_done(thread, &sleep->call))
		return false;
	timeout = args[wait->index];
	if (timeout - timeout_room < sizeof(room) &&
	    (process_read(process, timeout_room, &room, sizeof(room)) ||
	     room.tid != thread->tid))
		return false;

	switch (wait->form) {
	case OF_FILE:
		return file_timeout(thread, (int)args[0], &sleep->timeout_ns);
	case MILLISECONDS:
		sleep->timeout_ns = max((int)timeout, 0) * NSEC_PER_MSEC;
		return true;
	case URING:
		if (!(args[3] & IORING_ENTER_EXT_ARG))
			return true;
		return !process_read(process, timeout, &room.uring,
				     sizeof(room.uring)) &&
		       read_time(process, URING, room.uring.ts,
				 &sleep->timeout_ns);
	case TIMESPEC:
	case TIMESPEC64:
		return read_time(process, wait->form, timeout,
				 &sleep->timeout_ns);
	default:
		return true;
	}
}

/* When a task last ran, by a clock of its CPU's. */
static u64 last_run(const char *sched)
{
	const char *line = sched ? strstr(sched, "\nse.exec_start") : NULL;
	u64 milliseconds;
	char *end;

	line = line ? strchr(line, ':') : NULL;
	if (!line)
		return 0;
	milliseconds = strtoull(line + 1, &end, 10);
	return milliseconds * NSEC_PER_MSEC + strtoull(end + 1, NULL, 10);
}

/* That clock leaves out stolen time, so it has to be read on the same CPU. */
static u64 task_clock_on(u64 cpu, u64 *now)
{
	cpu_set_t own, only = {};
	char *sched __free = NULL;

	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(own), &own) ||
	    sched_setaffinity(0, sizeof(only), &only))
		return 0;
	/* This brings our own se.exec_start up to date. */
	cpu_time_ns(CLOCK_THREAD_CPUTIME_ID);
	*now = now_ns();
	sched = proc_read_file(AT_FDCWD, "/proc/thread-self/sched");
	/* Being preempted would have moved it again. */
	if (sched && now_ns() - *now > NSEC_PER_MSEC)
		sched[0] = '\0';
	sched_setaffinity(0, sizeof(own), &own);
	return last_run(sched);
}

u64 sleep_start(const struct thread *thread)
{
	const struct process *process = &thread->process;
	char *sched __free = proc_thread_file(process, thread->tid, "sched");
	u64 then = last_run(sched), cpu, clock, now = 0;
	char path[32];

	snprintf(path, sizeof(path), "task/%d/stat", thread->tid);
	if (!then || proc_stat_field(process->dir, path, STAT_CPU, &cpu))
		return 0;
	clock = task_clock_on(cpu, &now);
	return clock >= then && clock - then < now ? now - (clock - then) : 0;
}

void sleep_restart(struct thread *thread, const struct sleep *sleep)
{
	struct system_call call;

	if (registers_result(&thread->registers) != -EINTR)
		return;
	call = registers_last_call(thread, &sleep->call);
	if (!find_wait(call.number))
		return;
	registers_restart_call(&thread->registers);
	registers_set_arguments(&thread->registers, &call);
}

void sleep_note_deadline(const struct thread *thread, struct sleep *sleep)
{
	const struct wait *wait = find_wait(sleep->call.number);
	u64 left = 0, deadline;

	if (wait->form < LEFT_TIMEVAL)
		return;
	read_time(&thread->process, wait->form, sleep->call.args[wait->index],
		  &left);
	deadline = left ? now_ns() + left : 0;
	/* One that is known from an earlier stop leaves out the stops since. */
	if (deadline - sleep->deadline_ns > MAX_LATENESS_NS)
		sleep->deadline_ns = deadline;
	sleep->may_shorten = true;
}

/* Returns what the argument becomes. */
static u64 fill_room(const struct thread *thread, enum timeout_form form,
		     u64 address, u64 argument, u64 left)
{
	const struct process *process = &thread->process;
	struct timeout_room room = { .tid = thread->tid };

	static_assert(sizeof(room) <= TIMEOUT_ROOM_SIZE);

	if (form == URING &&
	    process_read(process, argument, &room.uring, sizeof(room.uring)))
		return argument;
	room.uring.ts = address;
	if (process_write(process, address, &room, sizeof(room)) ||
	    write_time(process, form, address, left))
		return argument;
	return form == URING ? address + offsetof(struct timeout_room, uring) :
			       address;
}

void sleep_shorten(struct thread *thread, u64 timeout_room, struct sleep *sleep)
{
	const struct wait *wait = find_wait(sleep->call.number);
	u64 now = now_ns(), left = max(sleep->deadline_ns, now) - now;
	u64 *argument;

	if (!sleep->deadline_ns || !sleep->may_shorten)
		return;
	argument = &sleep->call.args[wait->index];
	if (wait->form == MILLISECONDS)
		*argument = round_up(left, NSEC_PER_MSEC) / NSEC_PER_MSEC;
	else if (wait->form >= LEFT_TIMEVAL)
		write_time(&thread->process, wait->form, *argument, left);
	else
		*argument = fill_room(thread, wait->form, timeout_room,
				      *argument, left);
	registers_set_arguments(&thread->registers, &sleep->call);
}
