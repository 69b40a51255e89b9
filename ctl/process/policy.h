/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which rule of SELinux or AppArmor is in the way. The kernel enforces them, for
 * both backends; this only explains. Each function returns 0 if it finds no such
 * rule, and else fails with one that an administrator could add.
 *
 * @dir is a process's folder in /proc.
 */
#ifndef XTRACE_PROCESS_POLICY_H
#define XTRACE_PROCESS_POLICY_H

#include "ctl/util/base.h"

bool selinux_is_enforcing(void);
/* The profile that confines the process, for the caller to free, or NULL. */
char *apparmor_profile(int dir);

/* Whether we may trace it, as a debugger would. Fails with -EPERM. */
int policy_check_tracing(int dir);
/* Whether it may have executable memory, for trampolines. Fails with -EACCES. */
int policy_check_code(int dir);
/* The same, once the kernel has denied it a mapping. */
int policy_explain_mapping(int dir);

#endif
