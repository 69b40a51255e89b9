// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/process/guard.h"
#include "ctl/process/maps.h"
#include "ctl/util/log.h"
#include "ctl/util/map.h"

#define STAT_START_TIME 22
/* A thread that a killed worker had borrowed may yet map something. */
#define SETTLING_US 100000
/* A child may fork while it is being restored. */
#define MAX_SWEEPS 8

/* The start time tells a process from a later one with its pid. */
struct order {
	u64 start_time;
	/* Of shared rings, in place of a process. */
	u64 inode;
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

/* Closes it. Returns whether that went well. */
static bool restore_claimed(struct process *process)
{
	int err = restore(process);

	if (err < 0 && err != -ESRCH)
		error_report(err);
	process_close(process);
	return err >= 0;
}

static u64 key_of(const struct order *order)
{
	return order->inode ? ~order->inode : (u64)order->pid;
}

static bool has_watched_rings(const struct process *process,
			      const struct map *watched)
{
	struct maps maps __cleanup(maps_release) = {};

	if (maps_read(process, &maps))
		return false;
	vec_for_each(mapping, &maps.mappings)
		if (strstr(mapping->path, XTRACE_SHARED_NAME) &&
		    map_get(watched,
			    key_of(&(struct order){ .inode = mapping->inode })))
			return true;
	return false;
}

static bool restore_heir(pid_t pid, const struct map *watched)
{
	struct process process;

	if (process_open(pid, &process))
		return false;
	if (has_watched_rings(&process, watched) && !claim_take(&process))
		return restore_claimed(&process);
	process_close(&process);
	return false;
}

/* The tracer may never have heard of them. Returns whether there were any. */
static bool restore_heirs(const struct map *watched)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	bool any = false;

	while (proc && (entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		any |= pid > 0 && restore_heir(pid, watched);
	}
	if (proc)
		closedir(proc);
	return any;
}

static void restore_all(const struct map *watched)
{
	bool has_rings = false;

	map_for_each(slot, watched) {
		const struct order *order = slot->value;
		struct process process;

		has_rings |= order->inode;
		if (!order->inode && reclaim(order, &process))
			restore_claimed(&process);
	}
	for (int i = 0; has_rings && i < MAX_SWEEPS; i++)
		has_rings = restore_heirs(watched);
}

static void follow_orders(int socket, struct map *watched)
{
	struct order order;

	while (recv(socket, &order, sizeof(order), 0) == sizeof(order)) {
		free(map_remove(watched, key_of(&order)));
		if (order.watch)
			map_put(watched, key_of(&order),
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
	if (watched.count && poll(&death, 1, -1) > 0) {
		usleep(SETTLING_US);
		restore_all(&watched);
	}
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

static struct order about_process(const struct process *process)
{
	return (struct order){ .start_time = start_time_of(process),
			       .pid = process->pid };
}

static struct order about_rings(int file)
{
	struct stat status = {};

	fstat(file, &status);
	return (struct order){ .inode = status.st_ino };
}

static bool send_order(struct order order, bool watch)
{
	order.watch = watch;
	nr_watched += watch ? 1 : -1;
	return TEMP_FAILURE_RETRY(send(orders, &order, sizeof(order),
				       MSG_NOSIGNAL)) == sizeof(order);
}

int guard_watch(const struct process *process)
{
	if (!guard)
		return 0;
	if (!send_order(about_process(process), true))
		pr_warn(GUARD_NAME
			" is gone; if this tracer is killed, run 'xtracectl detach %d'",
			process->pid);
	return 0;
}

void guard_forget(const struct process *process)
{
	if (guard)
		send_order(about_process(process), false);
}

void guard_watch_rings(int file)
{
	if (guard)
		send_order(about_rings(file), true);
}

void guard_forget_rings(int file)
{
	if (guard)
		send_order(about_rings(file), false);
}
