// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/ptrace/mappings.h"
#include "ctl/backend/ptrace/seccomp.h"
#include "ctl/backend/ptrace/worker.h"

#define FILTERS "Seccomp_filters"

static u64 count_filters(const char *status_path)
{
	char *status = proc_read_file(AT_FDCWD, status_path);
	u64 count = 0;

	if (status)
		proc_status_number(status, FILTERS, &count);
	free(status);
	return count;
}

static bool in_our_namespace(const struct process *process, const char *name,
			     const char *ours)
{
	struct stat a, b;

	return !fstatat(process->memory_dir, name, &a, 0) && !stat(ours, &b) &&
	       a.st_ino == b.st_ino;
}

/*
 * Filters cannot be read without privilege, but they are inherited and never
 * removed. So our child, or a process in our container, that has no more of them
 * than we and the container's first process, has the same.
 */
static bool has_our_filters(const struct thread *thread)
{
	const struct process *process = thread->process;
	u64 count = count_filters("/proc/self/status");

	if (!count || thread_status(thread, FILTERS) != count)
		return false;
	if (thread_status(thread, "PPid") == (u64)worker_tracer_pid())
		return true;
	return count_filters("/proc/1/status") == count &&
	       in_our_namespace(process, "ns/pid", "/proc/self/ns/pid") &&
	       in_our_namespace(process, "ns/mnt", "/proc/self/ns/mnt");
}

/* A child tries the calls first; a filter's error is harmless, its kill not. */
static bool our_filters_spare_us(void)
{
	static bool known;
	int status;
	pid_t pid;

	if (known)
		return true;
	pid = fork();
	if (!pid) {
		prctl(PR_SET_DUMPABLE, 0);
		rehearse_remote_calls();
		_exit(EXIT_SUCCESS);
	}
	known = pid > 0 && waitpid(pid, &status, 0) == pid && !status;
	return known;
}

int seccomp_make_way(const struct thread *thread)
{
	if (!thread_status(thread, "Seccomp") ||
	    !ptrace(PTRACE_SETOPTIONS, thread->tid, 0,
		    PTRACE_O_TRACESYSGOOD | PTRACE_O_SUSPEND_SECCOMP))
		return 0;
	if (errno == ESRCH)
		return -ESRCH;
	return has_our_filters(thread) && our_filters_spare_us() ? 0 : -EPERM;
}
