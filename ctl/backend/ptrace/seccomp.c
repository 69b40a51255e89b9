// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/seccomp.h"

int seccomp_make_way(const struct thread *thread)
{
	if (!thread_status(thread, "Seccomp") ||
	    !ptrace(PTRACE_SETOPTIONS, thread->tid, 0,
		    PTRACE_O_TRACESYSGOOD | PTRACE_O_SUSPEND_SECCOMP))
		return 0;
	return errno == ESRCH ? -ESRCH : -EPERM;
}
