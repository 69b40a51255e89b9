// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/process/guard.h"
#include "ctl/util/log.h"
#include "ctl/util/map.h"

#define STAT_START_TIME 22

/* The start time tells a process from a later one with its pid. */
struct order {
	u64 start_time;
	pid_t pid;
	u32 watch;
};

static pid_t guard;
static int orders = -1;
static _Atomic size_t nr_watched;
static guard_restore_t *restore;

static u64 start_time_of(const struct process *process)
{
	u64 time = 0;

	proc_stat_field(process->dir, "stat", STAT_START_TIME, &time);
	return time;
}

/* Having gone, or having found another tracer, is nothing to report. */
static bool reclaim(const struct order *order, struct process *process)
{
	bool ours;

	ours = !process_open(order->pid, process);
	if (ours && (start_time_of(process) != order->start_time ||
		     claim_take(process))) {
		process_close(process);
		ours = false;
	}
	return ours;
}

static void restore_all(const struct map *watched)
{
	map_for_each(slot, watched) {
		struct process process;
		int err;

		if (!reclaim(slot->value, &process))
			continue;
		err = restore(&process);
		if (err < 0 && err != -ESRCH)
			error_report(err);
		process_close(&process);
	}
}

static void follow_orders(int socket, struct map *watched)
{
	struct order order;

	while (recv(socket, &order, sizeof(order), 0) == sizeof(order)) {
		free(map_remove(watched, order.pid));
		if (order.watch)
			map_put(watched, order.pid,
				memcpy(xmalloc(sizeof(order)), &order,
				       sizeof(order)));
	}
}

/* Keep clear of what ends the tracer, and of all its files but stderr. */
static int stand_apart(int socket, int tracer)
{
	sigset_t all;

	prctl(PR_SET_NAME, GUARD_NAME);
	program_invocation_short_name = (char *)GUARD_NAME;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();

	if (chdir("/") || dup2(socket, STDIN_FILENO) < 0 ||
	    dup2(tracer, STDOUT_FILENO) < 0)
		return -errno;
	closefrom(STDERR_FILENO + 1);
	return 0;
}

static void __attribute__((noreturn)) stand_guard(int socket, int tracer)
{
	struct pollfd death = { .fd = STDOUT_FILENO, .events = POLLIN };
	struct map watched = {};

	if (stand_apart(socket, tracer))
		_exit(EXIT_FAILURE);
	/* The tracer waits for this, so that no signal catches us both. */
	send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
	follow_orders(STDIN_FILENO, &watched);

	/* A dying tracer closes its files before it lets go of its tracees. */
	if (watched.count && poll(&death, 1, -1) > 0)
		restore_all(&watched);
	_exit(EXIT_SUCCESS);
}

static int fork_guard(int tracer)
{
	int sockets[2], err;
	char ready;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	guard = fork();
	if (!guard) {
		close(sockets[0]);
		stand_guard(sockets[1], tracer);
	}
	err = guard < 0 ? -errno : 0;
	close(sockets[1]);
	orders = sockets[0];

	if (!err && TEMP_FAILURE_RETRY(recv(orders, &ready, 1, 0)) != 1)
		err = -ECHILD;
	if (err)
		guard_stop();
	return err;
}

int guard_start(guard_restore_t *how)
{
	int self __close = -1, err;

	if (guard)
		return 0;
	restore = how;
	self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	err = self < 0 ? -errno : fork_guard(self);
	if (err)
		return fail(err, "cannot start " GUARD_NAME ": %s",
			    strerror(-err));
	return 0;
}

pid_t guard_pid(void)
{
	return guard;
}

void guard_stop(void)
{
	close_variable(&orders);
	/* It would wait for our end if it still had a process to watch. */
	if (guard > 0 && !nr_watched)
		TEMP_FAILURE_RETRY(waitpid(guard, NULL, 0));
	orders = -1;
	guard = 0;
}

static bool send_order(const struct process *process, bool watch)
{
	struct order order = { start_time_of(process), process->pid, watch };

	return TEMP_FAILURE_RETRY(send(orders, &order, sizeof(order),
				       MSG_NOSIGNAL)) == sizeof(order);
}

int guard_watch(const struct process *process)
{
	if (!guard)
		return 0;
	nr_watched++;
	if (!send_order(process, true))
		pr_warn(GUARD_NAME
			" is gone; if this tracer is killed, run 'xtracectl detach %d'",
			process->pid);
	return 0;
}

void guard_forget(const struct process *process)
{
	if (!guard)
		return;
	nr_watched--;
	send_order(process, false);
}
