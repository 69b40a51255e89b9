/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A process is abandoned if its tracer and the guard were both killed, as happens to
 * a whole cgroup. It then still has its patches and rings. The sign of such a death
 * is a control socket that nobody listens on; only then are processes searched.
 */
#ifndef XTRACE_CONTROL_ABANDONED_H
#define XTRACE_CONTROL_ABANDONED_H

#include "ctl/control/protocol.h"

/* Add a row of "status" for @pid if it is abandoned, and say whether it is. */
bool abandoned_describe(pid_t pid, json_t *attachments);
/* The same for all that dead tracers' sockets lead to. */
void abandoned_list(json_t *attachments);
/* Restore those, and remove the sockets. Failures are warnings. */
void abandoned_clean_up(void);

#endif
