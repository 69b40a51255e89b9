// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ctl/process/sleepers.h"
#include "ctl/util/clock.h"
#include "ctl/util/error.h"
#include "ctl/util/map.h"

#define STAT_PROCESSOR 39

/* glibc's locks, as 32-bit words. A mutex's futex is its first. */
#define MUTEX_CONTENDED	    2
#define MUTEX_OWNER	    2
#define RWLOCK_READERS	    0
#define RWLOCK_PHASE_FUTEX  2
#define RWLOCK_WRITER_FUTEX 3
#define RWLOCK_PADDING	    4
#define RWLOCK_WRITER	    6
#define RWLOCK_WRITE_LOCKED 3

bool syscall_takes_descriptor(long number)
{
	static const long numbers[] = {
		SYS_read,
		SYS_readv,
		SYS_pread64,
		SYS_preadv,
		SYS_preadv2,
		SYS_write,
		SYS_writev,
		SYS_pwrite64,
		SYS_pwritev,
		SYS_pwritev2,
		SYS_fsync,
		SYS_fdatasync,
		SYS_syncfs,
		SYS_flock,
		SYS_fcntl,
		SYS_ftruncate,
		SYS_fallocate,
		SYS_ioctl,
		SYS_getdents64,
		SYS_sendfile,
		SYS_splice,
		SYS_accept,
		SYS_accept4,
		SYS_connect,
		SYS_recvfrom,
		SYS_recvmsg,
		SYS_recvmmsg,
		SYS_sendto,
		SYS_sendmsg,
		SYS_sendmmsg,
		SYS_epoll_pwait,
		SYS_copy_file_range,
#ifdef SYS_epoll_wait
		SYS_epoll_wait,
#endif
#ifdef SYS_sync_file_range
		SYS_sync_file_range,
#endif
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i] == number)
			return true;
	return false;
}

bool syscall_takes_futex(long number)
{
	return number == SYS_futex;
}

/* The file says "running", or has the number, any arguments, the sp and the pc. */
static int read_syscall(const struct process *process, struct sleeper *sleeper)
{
	char *text __free = proc_thread_file(process, sleeper->id, "syscall");
	char *at;

	if (!text)
		return -errno;
	sleeper->syscall = strtol(text, &at, 10);
	if (at == text)
		return -EAGAIN;
	for (size_t i = 0;
	     sleeper->syscall >= 0 && i < ARRAY_SIZE(sleeper->arguments); i++)
		sleeper->arguments[i] = strtoull(at, &at, 16);
	sleeper->sp = strtoull(at, &at, 16);
	sleeper->pc = strtoull(at, &at, 16);
	return sleeper->sp ? 0 : -ESRCH;
}

int sleeper_check(const struct process *process, const struct sleeper *sleeper)
{
	struct sleeper now = { .id = sleeper->id };
	int err = read_syscall(process, &now);

	if (err)
		return err == -EAGAIN ? err : 0;
	return now.sp == sleeper->sp && now.pc == sleeper->pc &&
	       now.arguments[0] == sleeper->arguments[0];
}

size_t sleeper_read_stack(const struct process *process,
			  const struct sleeper *sleeper, void *stack,
			  size_t size)
{
	ssize_t done = pread(process->memory, stack, size, (off_t)sleeper->sp);

	return max(done, (ssize_t)0);
}

/* By its CPU's own clock, when a thread last ran. Takes over the text. */
static u64 last_run(char *sched)
{
	char *at = sched ? strstr(sched, "\nse.exec_start ") : NULL;
	u64 ns = 0;

	at = at ? strchr(at, ':') : NULL;
	if (at)
		ns = strtoull(at + 1, &at, 10) * NSEC_PER_MSEC;
	if (at && *at == '.')
		ns += strtoull(at + 1, NULL, 10);
	free(sched);
	return ns;
}

/* Those clocks leave out stolen time, so they differ: go there to read one. */
static u64 read_cpu_clock(u64 cpu)
{
	cpu_set_t allowed, one;
	u64 ns;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    sched_setaffinity(0, sizeof(one), &one))
		return 0;
	/* This brings the kernel's figure up to date. */
	cpu_time_ns(CLOCK_THREAD_CPUTIME_ID);
	ns = last_run(proc_read_file(AT_FDCWD, "/proc/thread-self/sched"));
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return ns;
}

static u64 time_asleep(const struct process *process, pid_t id,
		       struct map *clocks)
{
	u64 ran = last_run(proc_thread_file(process, id, "sched")), cpu;
	char *name __free = format("task/%d/stat", id);
	u64 *clock;

	if (!ran || proc_stat_field(process->dir, name, STAT_PROCESSOR, &cpu))
		return 0;
	clock = map_get_or_add(clocks, cpu, sizeof(*clock));
	if (*clock < ran)
		*clock = read_cpu_clock(cpu);
	return *clock - min(*clock, ran);
}

static char *read_descriptor(const struct process *process, int fd)
{
	char *name __free = format("fd/%d", fd);
	char path[PATH_MAX];
	ssize_t size =
		readlinkat(process->memory_dir, name, path, sizeof(path));

	return size > 0 ? format("%.*s", (int)size, path) : NULL;
}

/* The writer of the read-write lock that has @futex as its word @index, or 0. */
static u32 rwlock_writer(const struct process *process, u64 futex, int index)
{
	u64 address = futex - index * sizeof(u32);
	u32 words[RWLOCK_WRITER + 1];

	if (address % sizeof(long) ||
	    process_read(process, address, words, sizeof(words)) ||
	    (words[RWLOCK_READERS] & RWLOCK_WRITE_LOCKED) !=
		    RWLOCK_WRITE_LOCKED ||
	    words[RWLOCK_PADDING] || words[RWLOCK_PADDING + 1])
		return 0;
	return words[RWLOCK_WRITER];
}

/* A guess, which holds if it is the id of one of the process's threads. */
static u32 futex_owner(const struct process *process,
		       const struct sleeper *sleeper)
{
	int command = (int)sleeper->arguments[1] & FUTEX_CMD_MASK;
	u32 words[MUTEX_OWNER + 1], expected = sleeper->arguments[2];
	bool is_private = sleeper->arguments[1] & FUTEX_PRIVATE_FLAG;

	if (process_read(process, sleeper->futex, words, sizeof(words)))
		return 0;
	if (command == FUTEX_LOCK_PI)
		return words[0] & FUTEX_TID_MASK;
	if (words[0] != expected)
		return 0;
	/* A robust mutex, or one of musl's that checks its owner. */
	if (expected & FUTEX_WAITERS)
		return expected & FUTEX_TID_MASK;
	if (expected == MUTEX_CONTENDED && words[MUTEX_OWNER])
		return words[MUTEX_OWNER];
	/* pthread_join() waits for the kernel to clear the thread's id. */
	if (!is_private && expected > RWLOCK_WRITE_LOCKED)
		return expected;
	return rwlock_writer(process, sleeper->futex, RWLOCK_PHASE_FUTEX) ?:
		       rwlock_writer(process, sleeper->futex,
				     RWLOCK_WRITER_FUTEX);
}

static void describe(const struct process *process, struct sleeper *sleeper,
		     struct map *clocks)
{
	sleeper->ns = time_asleep(process, sleeper->id, clocks);
	if (syscall_takes_descriptor(sleeper->syscall))
		sleeper->file =
			read_descriptor(process, (int)sleeper->arguments[0]);
	if (syscall_takes_futex(sleeper->syscall)) {
		sleeper->futex = sleeper->arguments[0];
		sleeper->owner = futex_owner(process, sleeper);
	}
}

static bool read_status(const struct process *process, struct sleeper *sleeper)
{
	char *status __free = proc_thread_file(process, sleeper->id, "status");
	u64 tid = sleeper->id;

	if (!status)
		return false;
	proc_status_number(status, "NSpid", &tid);
	sleeper->tid = tid;
	sleeper->is_stopped = strcasestr(status, "\nState:\tT");
	return true;
}

int sleepers_find(const struct process *process, struct sleepers *sleepers)
{
	struct map clocks = {}, threads = {};
	pid_t *ids __free = NULL;
	size_t count = 0;
	int err = 0;

	if (process_threads(process, &ids, &count))
		return 0;
	for (size_t i = 0; i < count && err != -EACCES && err != -EPERM; i++) {
		struct sleeper sleeper = { .id = ids[i] };

		if (!read_status(process, &sleeper))
			continue;
		map_put(&threads, sleeper.tid, sleepers);
		err = read_syscall(process, &sleeper);
		if (err)
			continue;
		describe(process, &sleeper, &clocks);
		vec_push(&sleepers->all, sleeper);
	}
	vec_for_each(sleeper, &sleepers->all)
		if (!map_get(&threads, sleeper->owner))
			sleeper->owner = 0;
	map_release(&threads, NULL);
	map_release(&clocks, free);
	if (err != -EACCES && err != -EPERM)
		return 0;
	return fail(
		err,
		"cannot see where the threads of process %d sleep: %s; run as root",
		process->pid, strerror(-err));
}

void sleepers_release(struct sleepers *sleepers)
{
	vec_for_each(sleeper, &sleepers->all)
		free(sleeper->file);
	vec_free(&sleepers->all);
}
