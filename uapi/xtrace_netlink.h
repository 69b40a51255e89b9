/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The module's generic netlink family, in the initial network namespace. Skip
 * commands and attributes that you do not know.
 *
 * XTRACE_CMD_LIST is a dump request without attributes. It answers with one
 * message for each attachment, oldest first, with the attributes from ID to
 * MEMORY. A caller with CAP_NET_ADMIN sees all, and others those that their own
 * effective user id bound. Process ids are in the caller's pid namespace, and a
 * target outside it is left out.
 *
 * The other commands are notices, sent to the group XTRACE_GENL_NOTICES, which
 * takes CAP_NET_ADMIN to join. Each has ID and PID. Process ids are in the
 * initial pid namespace. If notices are dropped, recvmsg() gives ENOBUFS.
 */
#ifndef _UAPI_XTRACE_NETLINK_H
#define _UAPI_XTRACE_NETLINK_H

#define XTRACE_GENL_NAME    "xtrace"
#define XTRACE_GENL_VERSION 1
#define XTRACE_GENL_NOTICES "notices"

enum xtrace_genl_command {
	XTRACE_CMD_LIST = 1,
	XTRACE_CMD_ATTACH = 2,
	/* The text has been restored, and the process may be bound again. */
	XTRACE_CMD_DETACH = 3,
	/* A new process, not a thread, which has yet to run. Adds CHILD. */
	XTRACE_CMD_FORK = 4,
	/* An attachment has at most one of these two. */
	XTRACE_CMD_EXEC = 5,
	XTRACE_CMD_EXIT = 6,
	/* A hint that code was mapped or unmapped, perhaps several times. */
	XTRACE_CMD_MAPPINGS = 7,
};

enum xtrace_genl_attribute {
	XTRACE_ATTR_PAD = 1,
	XTRACE_ATTR_ID = 2,		/* u64: as BIND returned it */
	XTRACE_ATTR_PID = 3,		/* u32: the target */
	XTRACE_ATTR_TRACER = 4,		/* u32: who bound it; 0 if not visible */
	XTRACE_ATTR_UID = 5,		/* u32: their effective user id */
	/* These six are as in struct xtrace_status. */
	XTRACE_ATTR_STATE = 6,		/* u32 */
	XTRACE_ATTR_OBJECTS = 7,	/* u32 */
	XTRACE_ATTR_PATCHED = 8,	/* u32 */
	XTRACE_ATTR_BYTES = 9,		/* u64 */
	XTRACE_ATTR_LOST = 10,		/* u64 */
	XTRACE_ATTR_MEMORY = 11,	/* u64 */
	XTRACE_ATTR_CHILD = 12,		/* u32: the new process */
	XTRACE_ATTR_SHARES_MEMORY = 13,	/* flag: as after vfork() */

	__XTRACE_ATTR_END
};

#define XTRACE_ATTR_MAX (__XTRACE_ATTR_END - 1)

#endif /* _UAPI_XTRACE_NETLINK_H */
