/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread's seccomp filters, read from the kernel and run here. */
#ifndef XTRACE_BACKEND_PTRACE_FILTERS_H
#define XTRACE_BACKEND_PTRACE_FILTERS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/types.h>

#include "ctl/util/alloc.h"

struct filters {
	VEC(struct sock_fprog) programs;
};

/* Of a thread in a ptrace stop. Fails silently, and takes CAP_SYS_ADMIN. */
int filters_read(pid_t tid, struct filters *filters);
void filters_release(struct filters *filters);

/* The SECCOMP_RET_* action that the kernel would take for @call. */
u32 filters_run(const struct filters *filters, const struct seccomp_data *call);

#endif
