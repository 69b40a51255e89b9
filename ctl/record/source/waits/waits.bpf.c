// SPDX-License-Identifier: GPL-2.0-or-later
/* When traced threads leave and regain a CPU, and when they fault. */
#include "ctl/record/source/bpf/kernel/peers.h"
#include "ctl/record/source/waits/record.h"

/* @peer matters only if @kind is KERNEL_PEER_OUTSIDER, and may yet be traced. */
static __always_inline void put_with_peer(const struct kernel_member *member,
					  struct task_struct *task, __u8 type,
					  struct task_struct *peer,
					  enum kernel_peer_kind kind)
{
	struct kernel_peer_record *record =
		record_begin(member, task, type, sizeof(*record));

	if (!record)
		return;
	if (kind == KERNEL_PEER_OUTSIDER)
		kind = identify_peer(&record->peer, peer);
	record->head.flags = kind;
	record_end(record);
}

static __always_inline void put_block(const struct kernel_member *member,
				      struct task_struct *task,
				      unsigned int state)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct kernel_record *record =
		record_begin(member, task, KERNEL_BLOCK, sizeof(*record));

	if (!record)
		return;
	record->detail = syscall_number(regs);
	record->flags = block_flags(task, state);
	record_end(record);
}

static __always_inline void put_plain(struct task_struct *task, __u8 type)
{
	const struct kernel_member *member = member_of(task);
	struct kernel_record *record;

	if (!member)
		return;
	record = record_begin(member, task, type, sizeof(*record));
	if (record)
		record_end(record);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev,
	     struct task_struct *next, unsigned int state)
{
	const struct kernel_member *member = member_of(prev);

	if (member && state && !preempted)
		put_block(member, prev, state);
	else if (member)
		put_with_peer(member, prev, KERNEL_PREEMPT, next,
			      next->pid ? KERNEL_PEER_OUTSIDER :
					  KERNEL_PEER_UNKNOWN);
	put_plain(next, KERNEL_RUN);
	return 0;
}

/* Unlike sched_wakeup, this always runs where the waker does. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	const struct kernel_member *member = member_of(task);
	struct task_struct *current;

	if (!member)
		return 0;
	current = bpf_get_current_task_btf();
	put_with_peer(member, task, KERNEL_WAKE, current,
		      who_is_running(current));
	return 0;
}

SEC("tp_btf/page_fault_user")
int BPF_PROG(on_user_fault)
{
	put_plain(bpf_get_current_task_btf(), KERNEL_FAULT);
	return 0;
}

/* Such as read() into a page that is not there yet. */
SEC("tp_btf/page_fault_kernel")
int BPF_PROG(on_kernel_fault, long address)
{
	if (address >= 0)
		put_plain(bpf_get_current_task_btf(), KERNEL_FAULT);
	return 0;
}

/* Stands in for those two where the kernel lacks them. */
SEC("perf_event")
int on_counted_fault(void *context)
{
	put_plain(bpf_get_current_task_btf(), KERNEL_FAULT);
	return 0;
}
