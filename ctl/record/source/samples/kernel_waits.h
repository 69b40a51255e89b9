/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The records of --waits: when traced threads leave and regain a CPU, and fault. */
#ifndef XTRACE_RECORD_SOURCE_SAMPLES_KERNEL_WAITS_H
#define XTRACE_RECORD_SOURCE_SAMPLES_KERNEL_WAITS_H

#include "ctl/record/source/bpf/kernel/peers.h"
#include "ctl/record/source/samples/record.h"

/* @peer matters only if @kind is KERNEL_PEER_OUTSIDER, and may yet be traced. */
static __always_inline void put_with_peer(const struct kernel_member *member,
					  struct task_struct *task, __u8 type,
					  __u64 time, struct task_struct *peer,
					  enum kernel_peer_kind kind)
{
	struct kernel_peer_record *record =
		record_reserve(member, sizeof(*record));

	if (!record)
		return;
	record_init_at(&record->head, member, task, type, time);
	if (kind == KERNEL_PEER_OUTSIDER)
		kind = identify_peer(&record->peer, peer);
	record->head.flags = kind;
	record_end(record);
}

static __always_inline void put_block(const struct kernel_member *member,
				      struct task_struct *task, __u64 time,
				      __u8 flags)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct kernel_record *record = record_reserve(member, sizeof(*record));

	if (!record)
		return;
	record_init_at(record, member, task, KERNEL_BLOCK, time);
	record->detail = syscall_number(regs);
	record->flags = flags;
	record_end(record);
}

static __always_inline void put_plain(const struct kernel_member *member,
				      struct task_struct *task, __u8 type,
				      __u64 time)
{
	struct kernel_record *record = record_reserve(member, sizeof(*record));

	if (!record)
		return;
	record_init_at(record, member, task, type, time);
	record_end(record);
}

static __always_inline void put_fault(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct kernel_member *member = member_of(task);

	if (member)
		put_plain(member, task, KERNEL_FAULT, bpf_ktime_get_ns());
}

SEC("tp_btf/page_fault_user")
int BPF_PROG(on_user_fault)
{
	put_fault();
	return 0;
}

/* Such as read() into a page that is not there yet. */
SEC("tp_btf/page_fault_kernel")
int BPF_PROG(on_kernel_fault, long address)
{
	if (address >= 0)
		put_fault();
	return 0;
}

/* Stands in for those two where the kernel lacks them. */
SEC("perf_event")
int on_counted_fault(void *context)
{
	put_fault();
	return 0;
}

#endif
