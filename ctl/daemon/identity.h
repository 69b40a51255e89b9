/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Acting for a caller with no more than its rights to files and processes. */
#ifndef CTL_DAEMON_IDENTITY_H
#define CTL_DAEMON_IDENTITY_H

#include <sys/types.h>

#include "ctl/util/alloc.h"

struct identity {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
};

/* Whoever connected @socket. */
int identity_of_peer(int socket, struct identity *identity);

/*
 * Give this thread those file-system ids and no capability, or with NULL its
 * own. Returns what it had. The daemon exits rather than go on as the wrong user.
 */
const struct identity *identity_assume(const struct identity *identity);

#endif
