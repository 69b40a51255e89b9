// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of uapi/xtrace_netlink.h. */
#include <linux/kfifo.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "kmod/kmod.h"

#define NOTICE_SIZE 64
#define MAX_NOTICES 1024

static struct genl_family family;

struct notice {
	u64 id;
	pid_t pid;
	/* 0 unless it tells of a fork. */
	pid_t child;
	u8 command;
	bool shares_memory;
};

/*
 * Probes run with preemption off, where PREEMPT_RT lets nobody allocate or send.
 * So notices wait here, in their order, for a worker.
 */
static DEFINE_KFIFO(notices, struct notice, MAX_NOTICES);
static DEFINE_RAW_SPINLOCK(notices_lock);
static atomic_t notices_lost;

struct dump {
	struct sk_buff *skb;
	struct netlink_callback *callback;
	const struct cred *cred;
	bool sees_all;
	u64 *next_id;
};

static int put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, XTRACE_ATTR_PAD);
}

static bool put_attachment(struct dump *dump,
			   struct xtrace_attachment *attachment)
{
	uid_t uid = from_kuid_munged(dump->cred->user_ns, attachment->uid);
	struct xtrace_status status = {};
	struct sk_buff *skb = dump->skb;

	xtrace_count(attachment, &status);
	return !(put_u64(skb, XTRACE_ATTR_ID, attachment->id) ||
		 nla_put_u32(skb, XTRACE_ATTR_PID, pid_vnr(attachment->target)) ||
		 nla_put_u32(skb, XTRACE_ATTR_TRACER,
			     pid_vnr(attachment->tracer)) ||
		 nla_put_u32(skb, XTRACE_ATTR_UID, uid) ||
		 nla_put_u32(skb, XTRACE_ATTR_STATE, status.state) ||
		 nla_put_u32(skb, XTRACE_ATTR_OBJECTS, status.nr_objects) ||
		 nla_put_u32(skb, XTRACE_ATTR_PATCHED, status.nr_patched) ||
		 put_u64(skb, XTRACE_ATTR_BYTES, status.bytes) ||
		 put_u64(skb, XTRACE_ATTR_LOST, status.lost) ||
		 put_u64(skb, XTRACE_ATTR_MEMORY, status.memory));
}

static int dump_attachment(struct xtrace_attachment *attachment, void *context)
{
	struct dump *dump = context;
	struct netlink_callback *callback = dump->callback;
	void *header;

	if (!pid_vnr(attachment->target) ||
	    !(dump->sees_all || uid_eq(dump->cred->euid, attachment->uid)))
		return 0;

	header = genlmsg_put(dump->skb, NETLINK_CB(callback->skb).portid,
			     callback->nlh->nlmsg_seq, &family, NLM_F_MULTI,
			     XTRACE_CMD_LIST);
	if (!header)
		return -EMSGSIZE;
	if (!put_attachment(dump, attachment)) {
		genlmsg_cancel(dump->skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(dump->skb, header);
	*dump->next_id = attachment->id + 1;
	return 0;
}

static int list_attachments(struct sk_buff *skb,
			    struct netlink_callback *callback)
{
	struct dump dump = {
		.skb = skb,
		.callback = callback,
		.cred = current_cred(),
		.sees_all = netlink_capable(callback->skb, CAP_NET_ADMIN),
		.next_id = (u64 *)callback->ctx,
	};

	xtrace_registry_walk(*dump.next_id, dump_attachment, &dump);
	return skb->len;
}

static bool put_notice(struct sk_buff *skb, const struct notice *notice)
{
	void *header = genlmsg_put(skb, 0, 0, &family, 0, notice->command);

	if (!header || put_u64(skb, XTRACE_ATTR_ID, notice->id) ||
	    nla_put_u32(skb, XTRACE_ATTR_PID, notice->pid))
		return false;
	if (notice->child && nla_put_u32(skb, XTRACE_ATTR_CHILD, notice->child))
		return false;
	if (notice->shares_memory &&
	    nla_put_flag(skb, XTRACE_ATTR_SHARES_MEMORY))
		return false;
	genlmsg_end(skb, header);
	return true;
}

static void send_notice(const struct notice *notice)
{
	struct sk_buff *skb = genlmsg_new(NOTICE_SIZE, GFP_KERNEL);

	if (skb && put_notice(skb, notice)) {
		/* If it may sleep, netlink yields to a full socket's reader. */
		genlmsg_multicast(&family, skb, 0, 0, GFP_ATOMIC);
		return;
	}
	nlmsg_free(skb);
	atomic_set(&notices_lost, true);
}

static bool take_notice(struct notice *notice)
{
	bool taken;

	raw_spin_lock_irq(&notices_lock);
	taken = kfifo_get(&notices, notice);
	raw_spin_unlock_irq(&notices_lock);
	return taken;
}

static void send_notices(struct work_struct *work)
{
	struct notice notice;

	while (take_notice(&notice)) {
		send_notice(&notice);
		cond_resched();
	}
	if (atomic_xchg(&notices_lost, false))
		genl_set_err(&family, &init_net, 0, 0, -ENOBUFS);
}

static DECLARE_WORK(notices_work, send_notices);

/* Takes no lock that may sleep, and follows none of @attachment's pointers. */
void xtrace_announce(struct xtrace_attachment *attachment,
		     enum xtrace_genl_command command, struct task_struct *child)
{
	struct notice notice = {
		.id = attachment->id,
		.pid = attachment->target_nr,
		.child = child ? task_tgid_nr(child) : 0,
		.command = command,
		.shares_memory = child && child->mm == attachment->mm,
	};
	unsigned long flags;

	if (!genl_has_listeners(&family, &init_net, 0))
		return;

	raw_spin_lock_irqsave(&notices_lock, flags);
	if (!kfifo_put(&notices, notice))
		atomic_set(&notices_lost, true);
	raw_spin_unlock_irqrestore(&notices_lock, flags);
	queue_work(system_highpri_wq, &notices_work);
}

/* Wait until all that has been announced is in the listeners' sockets. */
void xtrace_flush_notices(void)
{
	flush_work(&notices_work);
}

/* No attribute is accepted yet, so that any can be given a meaning later. */
static const struct nla_policy list_policy[XTRACE_ATTR_PAD + 1] = {};

static const struct genl_ops operations[] = {
	{
		.cmd = XTRACE_CMD_LIST,
		.dumpit = list_attachments,
		.policy = list_policy,
		.maxattr = ARRAY_SIZE(list_policy) - 1,
	},
};

static const struct genl_multicast_group groups[] = {
	{ .name = XTRACE_GENL_NOTICES, .flags = GENL_MCAST_CAP_NET_ADMIN },
};

static struct genl_family family __ro_after_init = {
	.name = XTRACE_GENL_NAME,
	.version = XTRACE_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = operations,
	.n_ops = ARRAY_SIZE(operations),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int __init xtrace_netlink_init(void)
{
	return genl_register_family(&family);
}

void xtrace_netlink_exit(void)
{
	xtrace_flush_notices();
	genl_unregister_family(&family);
}
