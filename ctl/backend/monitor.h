/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The module's netlink family: its attachments, and what their targets do. */
#ifndef XTRACE_BACKEND_MONITOR_H
#define XTRACE_BACKEND_MONITOR_H

#include <sys/types.h>

#include "ctl/util/base.h"

enum notice_kind {
	NOTICE_ATTACH,
	NOTICE_DETACH,
	NOTICE_FORK,
	NOTICE_EXEC,
	NOTICE_EXIT,
	NOTICE_MAPPINGS,
	/* Notices were dropped: look at everything afresh. */
	NOTICE_OVERRUN,
};

struct notice {
	enum notice_kind kind;
	/* The backend's id. */
	u64 id;
	pid_t pid;
	pid_t child;
	/* The child runs in its parent's memory, as after vfork(). */
	bool shares_memory;
};

struct monitor;

/*
 * Listen. NULL, silently, without the module or the privilege, or outside the
 * initial pid namespace, in which notices name processes.
 */
struct monitor *monitor_open(void);
int monitor_fd(const struct monitor *monitor);
/* Hand over the notices that are waiting; never blocks. */
void monitor_read(struct monitor *monitor,
		  void (*take)(void *context, const struct notice *notice),
		  void *context);
void monitor_close(struct monitor *monitor);

struct module_attachment {
	u64 id;
	pid_t pid;
	pid_t tracer;
	uid_t uid;
	u32 nr_objects;
	u32 nr_patched;
	u64 bytes;
	u64 lost;
	u64 memory;
};

/* Those that the caller may see. Returns -ENOENT, silently, with no module. */
int module_list(void (*take)(void *context,
			     const struct module_attachment *attachment),
		void *context);

#endif
