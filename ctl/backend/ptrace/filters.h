/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread's seccomp filters, read from the kernel and run here. */
#ifndef XTRACE_BACKEND_PTRACE_FILTERS_H
#define XTRACE_BACKEND_PTRACE_FILTERS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/types.h>

#include "ctl/util/base.h"

/* The kernel's limit on the instructions of all of a thread's filters. */
#define MAX_FILTER_CODE 32768

struct filters {
	u32 size;
	/* Each program follows a header, whose ->k is its length. */
	struct sock_filter code[MAX_FILTER_CODE + 1 + BPF_MAXINSNS];
};

/* Takes CAP_SYS_ADMIN, and a thread that we have stopped. */
int filters_read(pid_t tid, struct filters *filters);
/* The SECCOMP_RET_* action that the kernel would take for @call. */
u32 filters_run(const struct filters *filters, const struct seccomp_data *call);

#endif
