/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a process is one that a rule asks for. */
#ifndef CTL_DAEMON_MATCH_H
#define CTL_DAEMON_MATCH_H

#include "ctl/daemon/rules.h"

/* What is known of a process. Each part is read when a rule first needs it. */
struct subject {
	int dir;
	/* As the process sees it, which in a container is the path there. */
	char *exe;
	char *comm;
	char *cgroup;
	uid_t uid;
	/* These change when the pid is reused, and with most execs. */
	u64 start_time;
	u64 exe_inode;
};

/* False for a thread, a kernel thread, and one that is gone or out of reach. */
bool subject_open(struct subject *subject, pid_t pid);
void subject_close(struct subject *subject);
bool rule_matches(const struct rule *rule, struct subject *subject);

/* Of the process whose /proc directory is @dir, for the caller to free; or NULL. */
char *read_container_id(int dir);

#endif
