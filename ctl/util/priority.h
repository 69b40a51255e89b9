/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef XTRACE_UTIL_PRIORITY_H
#define XTRACE_UTIL_PRIORITY_H

/*
 * Give each of this process's threads the weight of all the threads that now compete
 * for a CPU, or its own again if there are few. A tracer that gets no CPU cannot
 * unpatch what slows its target. Without the privilege, this does nothing.
 */
void priority_match_load(void);

#endif
