// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

#include "ctl/control/protocol.h"
#include "ctl/daemon/job.h"

static const struct identity *assumed;
static struct identity own;

int identity_of_peer(int socket, struct identity *identity)
{
	socklen_t size = 0;
	struct ucred peer;

	*identity = (struct identity){};
	if (control_peer(socket, &peer))
		return fail_errno("cannot tell who is asking");
	identity->uid = peer.uid;
	identity->gid = peer.gid;

	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &(gid_t){ 0 }, &size);
	vec_reserve(&identity->groups, size / sizeof(gid_t) + 1);
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS,
		       identity->groups.items, &size))
		return fail_errno("cannot tell the caller's groups");
	identity->groups.count = size / sizeof(gid_t);
	return 0;
}

static bool use_capabilities(bool on)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3
	};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		sets[i].effective = on ? sets[i].permitted : 0;
	return !syscall(SYS_capset, &header, sets);
}

/* The C library's setgroups() would change every thread. */
static bool use_ids(const struct identity *identity)
{
	if (syscall(SYS_setgroups, identity->groups.count,
		    identity->groups.items))
		return false;
	setfsgid(identity->gid);
	setfsuid(identity->uid);
	return (gid_t)setfsgid(-1) == identity->gid &&
	       (uid_t)setfsuid(-1) == identity->uid;
}

static void remember_own(void)
{
	int count = getgroups(0, NULL);

	own.uid = geteuid();
	own.gid = getegid();
	vec_reserve(&own.groups, max(count, 1));
	count = getgroups(count, own.groups.items);
	own.groups.count = max(count, 0);
}

const struct identity *identity_assume(const struct identity *identity)
{
	const struct identity *before = assumed;

	if (identity == before)
		return before;
	if (!own.groups.items)
		remember_own();
	if (!use_capabilities(true) || !use_ids(identity ?: &own) ||
	    !use_capabilities(!identity)) {
		error_report(fail_errno("cannot take on the rights of user %u",
					(identity ?: &own)->uid));
		_exit(EXIT_FAILURE);
	}
	assumed = identity;
	return before;
}
