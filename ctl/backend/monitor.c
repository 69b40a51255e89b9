// SPDX-License-Identifier: GPL-2.0-or-later
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <sys/stat.h>

#include "ctl/backend/monitor.h"
#include "ctl/util/log.h"
#include "uapi/xtrace_netlink.h"

/* The kernel gives the initial pid namespace a fixed inode number. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define RECEIVE_BUFFER	      (1 << 20)
/* A target that forks without pause must not keep us from its rings. */
#define NOTICES_PER_READ 1024

struct monitor {
	struct nl_sock *socket;
	void (*take)(void *context, const struct notice *notice);
	void *context;
};

struct listing {
	void (*take)(void *context, const struct module_attachment *attachment);
	void *context;
};

struct attributes {
	struct nlattr *of[XTRACE_ATTR_MAX + 1];
};

static const struct nla_policy policy[XTRACE_ATTR_MAX + 1] = {
	[XTRACE_ATTR_ID] = { .type = NLA_U64 },
	[XTRACE_ATTR_PID] = { .type = NLA_U32 },
	[XTRACE_ATTR_TRACER] = { .type = NLA_U32 },
	[XTRACE_ATTR_UID] = { .type = NLA_U32 },
	[XTRACE_ATTR_OBJECTS] = { .type = NLA_U32 },
	[XTRACE_ATTR_PATCHED] = { .type = NLA_U32 },
	[XTRACE_ATTR_BYTES] = { .type = NLA_U64 },
	[XTRACE_ATTR_LOST] = { .type = NLA_U64 },
	[XTRACE_ATTR_MEMORY] = { .type = NLA_U64 },
	[XTRACE_ATTR_CHILD] = { .type = NLA_U32 },
};

/* Only the kernel's messages count. */
static bool parse(struct nl_msg *message, struct attributes *attributes)
{
	return !nlmsg_get_src(message)->nl_pid &&
	       !genlmsg_parse(nlmsg_hdr(message), 0, attributes->of,
			      XTRACE_ATTR_MAX, policy);
}

static u32 get_u32(const struct attributes *attributes, int type)
{
	return attributes->of[type] ? nla_get_u32(attributes->of[type]) : 0;
}

static u64 get_u64(const struct attributes *attributes, int type)
{
	return attributes->of[type] ? nla_get_u64(attributes->of[type]) : 0;
}

/* NULL without the family. */
static struct nl_sock *connect_to_family(int *family)
{
	struct nl_sock *socket = must_alloc(nl_socket_alloc());

	if (!genl_connect(socket)) {
		*family = genl_ctrl_resolve(socket, XTRACE_GENL_NAME);
		if (*family >= 0)
			return socket;
	}
	nl_socket_free(socket);
	return NULL;
}

static int on_notice(struct nl_msg *message, void *argument)
{
	static const u8 commands[] = {
		[NOTICE_ATTACH] = XTRACE_CMD_ATTACH,
		[NOTICE_DETACH] = XTRACE_CMD_DETACH,
		[NOTICE_FORK] = XTRACE_CMD_FORK,
		[NOTICE_EXEC] = XTRACE_CMD_EXEC,
		[NOTICE_EXIT] = XTRACE_CMD_EXIT,
		[NOTICE_MAPPINGS] = XTRACE_CMD_MAPPINGS,
	};
	struct monitor *monitor = argument;
	struct attributes attributes;
	const u8 *known;

	if (!parse(message, &attributes))
		return NL_SKIP;
	known = memchr(commands, genlmsg_hdr(nlmsg_hdr(message))->cmd,
		       sizeof(commands));
	if (known) {
		struct notice notice = {
			.kind = (enum notice_kind)(known - commands),
			.id = get_u64(&attributes, XTRACE_ATTR_ID),
			.pid = (pid_t)get_u32(&attributes, XTRACE_ATTR_PID),
			.child = (pid_t)get_u32(&attributes, XTRACE_ATTR_CHILD),
			.shares_memory =
				attributes.of[XTRACE_ATTR_SHARES_MEMORY],
		};

		monitor->take(monitor->context, &notice);
	}
	return NL_OK;
}

static bool in_initial_pid_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) &&
	       status.st_ino == INITIAL_PID_NAMESPACE;
}

struct monitor *monitor_open(void)
{
	struct monitor *monitor;
	struct nl_sock *socket;
	int family, group;

	socket = in_initial_pid_namespace() ? connect_to_family(&family) : NULL;
	if (!socket)
		return NULL;

	group = genl_ctrl_resolve_grp(socket, XTRACE_GENL_NAME,
				      XTRACE_GENL_NOTICES);
	if (group < 0 || nl_socket_add_membership(socket, group) ||
	    nl_socket_set_nonblocking(socket)) {
		nl_socket_free(socket);
		return NULL;
	}

	monitor = xcalloc(1, sizeof(*monitor));
	monitor->socket = socket;
	setsockopt(nl_socket_get_fd(socket), SOL_SOCKET, SO_RCVBUFFORCE,
		   &(int){ RECEIVE_BUFFER }, sizeof(int));
	nl_socket_disable_seq_check(socket);
	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_notice,
			    monitor);
	return monitor;
}

int monitor_fd(const struct monitor *monitor)
{
	return nl_socket_get_fd(monitor->socket);
}

void monitor_read(struct monitor *monitor,
		  void (*take)(void *context, const struct notice *notice),
		  void *context)
{
	monitor->take = take;
	monitor->context = context;

	for (int i = 0; i < NOTICES_PER_READ; i++) {
		int err = nl_recvmsgs_default(monitor->socket);

		/* That is libnl's name for ENOBUFS. */
		if (err == -NLE_NOMEM)
			take(context,
			     &(struct notice){ .kind = NOTICE_OVERRUN });
		else if (err)
			break;
	}
}

void monitor_close(struct monitor *monitor)
{
	if (!monitor)
		return;
	nl_socket_free(monitor->socket);
	free(monitor);
}

static int on_attachment(struct nl_msg *message, void *argument)
{
	struct module_attachment attachment;
	struct listing *listing = argument;
	struct attributes attributes;

	if (!parse(message, &attributes))
		return NL_SKIP;
	attachment = (struct module_attachment){
		.id = get_u64(&attributes, XTRACE_ATTR_ID),
		.pid = (pid_t)get_u32(&attributes, XTRACE_ATTR_PID),
		.tracer = (pid_t)get_u32(&attributes, XTRACE_ATTR_TRACER),
		.uid = get_u32(&attributes, XTRACE_ATTR_UID),
		.nr_objects = get_u32(&attributes, XTRACE_ATTR_OBJECTS),
		.nr_patched = get_u32(&attributes, XTRACE_ATTR_PATCHED),
		.bytes = get_u64(&attributes, XTRACE_ATTR_BYTES),
		.lost = get_u64(&attributes, XTRACE_ATTR_LOST),
		.memory = get_u64(&attributes, XTRACE_ATTR_MEMORY),
	};
	listing->take(listing->context, &attachment);
	return NL_OK;
}

int module_list(void (*take)(void *context,
			     const struct module_attachment *attachment),
		void *context)
{
	struct listing listing = { take, context };
	struct nl_sock *socket;
	int family, err;

	socket = connect_to_family(&family);
	if (!socket)
		return -ENOENT;

	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_attachment,
			    &listing);
	err = genl_send_simple(socket, family, XTRACE_CMD_LIST,
			       XTRACE_GENL_VERSION, NLM_F_DUMP);
	if (err >= 0)
		err = nl_recvmsgs_default(socket);
	nl_socket_free(socket);
	if (err < 0)
		return fail(-EIO, "cannot list the module's attachments: %s",
			    nl_geterror(err));
	return 0;
}
