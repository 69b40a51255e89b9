/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of systemd's units a control group belongs to. */
#ifndef XTRACE_PROCESS_UNIT_H
#define XTRACE_PROCESS_UNIT_H

#include "ctl/util/base.h"

/*
 * Whether @pattern, with or without ".service", matches the system's unit that has
 * the cgroup @path, or one of the slices that hold that unit.
 */
bool cgroup_is_in_unit(const char *path, const char *pattern);

#endif
