// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/process/summary.h"
#include "ctl/util/alloc.h"
#include "ctl/util/clock.h"

#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR(0xb7, 0x6, int)
#endif

#define STAT_CHILD_FAULTS      11
#define STAT_CHILD_USER_TIME   16
#define STAT_CHILD_SYSTEM_TIME 17
#define STAT_START_STACK       28
/* Before Linux 6.11, a thread is sought among this many of the newest ids. */
#define YOUNG_PIDS 128

static u64 number_in(const char *status, const char *field)
{
	u64 value = 0;

	proc_status_number(status, field, &value);
	return value;
}

/* The @nth number, from 0, on the line that starts with @key. */
static u64 column_in(const char *status, const char *key, int nth, int base)
{
	char *at = strstr(status, key);
	u64 value = 0;

	if (!at)
		return 0;
	for (at += strlen(key); nth >= 0; nth--)
		value = strtoull(at, &at, base);
	return value;
}

/* By the saved ids, as a server may change its effective ones for each request. */
static u64 privileges_in(const char *status)
{
	u64 ids = column_in(status, "\nUid:", 2, 10) << 32 |
		  column_in(status, "\nGid:", 2, 10);

	return ids * UINT64_C(0x9e3779b97f4a7c15) +
	       column_in(status, "\nCapPrm:", 0, 16);
}

static struct process_summary summarise(int dir, const char *name)
{
	char *status __free = proc_read_file(dir, name);
	struct process_summary summary = { .has_exited = true };

	if (!status)
		return summary;
	summary = (struct process_summary){
		.pid = (pid_t)number_in(status, "Tgid"),
		.parent = (pid_t)number_in(status, "PPid"),
		.own_pid = (u32)number_in(status, "NStgid"),
		.privileges = privileges_in(status),
		/* Its memory goes first. Its first thread may leave early. */
		.has_exited = !number_in(status, "VmSize") &&
			      number_in(status, "Threads") <= 1,
	};
	summary.own_pid = summary.own_pid ?: (u32)summary.pid;
	sscanf(status, "Name:%*1[\t]%15[^\n]", summary.comm);
	return summary;
}

struct process_summary process_summarise(int dir)
{
	return summarise(dir, "status");
}

struct process_summary process_summarise_pid(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return summarise(AT_FDCWD, path);
}

struct reaped process_read_reaped(const struct process *process,
				  struct reaped before)
{
	u64 faults, user, system;

	if (proc_stat_field(process->dir, "stat", STAT_CHILD_FAULTS, &faults) ||
	    faults == before.faults ||
	    proc_stat_field(process->dir, "stat", STAT_CHILD_USER_TIME,
			    &user) ||
	    proc_stat_field(process->dir, "stat", STAT_CHILD_SYSTEM_TIME,
			    &system))
		return before;
	return (struct reaped){
		faults, (user + system) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK))
	};
}

u64 read_start_stack(pid_t pid)
{
	u64 address = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	proc_stat_field(AT_FDCWD, path, STAT_START_STACK, &address);
	return address;
}

int process_open_pid_namespace(const struct process *process)
{
	return openat(process->memory_dir, "ns/pid", O_RDONLY | O_CLOEXEC);
}

u32 pid_namespace_number(int fd)
{
	struct stat status;

	return fd < 0 || fstat(fd, &status) ? 0 : (u32)status.st_ino;
}

static bool has_id(pid_t pid, u32 namespace, u32 id)
{
	int dir __close = open_proc_dir(pid);
	char *status __free = NULL;
	struct stat found;

	if (dir < 0 || fstatat(dir, "ns/pid", &found, 0) ||
	    found.st_ino != namespace)
		return false;
	status = proc_read_file(dir, "status");
	return status && number_in(status, "NSpid") == id;
}

pid_t pid_from_namespace(int fd, u32 id)
{
	pid_t pid = ioctl(fd, NS_GET_PID_FROM_PIDNS, id), last;
	u32 namespace;

	if (pid > 0 || errno != ENOTTY)
		return max(pid, 0);
	namespace = pid_namespace_number(fd);
	last = read_last_pid();
	for (pid = last; pid > max(last - YOUNG_PIDS, 0); pid--)
		if (has_id(pid, namespace, id))
			return pid;
	return 0;
}

pid_t read_last_pid(void)
{
	char *text __free = proc_read_file(AT_FDCWD, "/proc/loadavg");
	const char *last = text ? strrchr(text, ' ') : NULL;

	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}
