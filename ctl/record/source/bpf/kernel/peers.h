/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For programs on the scheduler's tracepoints: why a task waits, and for whom. */
#ifndef XTRACE_RECORD_SOURCE_BPF_KERNEL_PEERS_H
#define XTRACE_RECORD_SOURCE_BPF_KERNEL_PEERS_H

#include "ctl/record/source/bpf/kernel/members.h"

const volatile __s64 preempt_count_offset = 0;

static __always_inline enum kernel_peer_kind
who_is_running(struct task_struct *task)
{
	__u32 count;

	if (!task->pid)
		return KERNEL_PEER_INTERRUPT;
	if (!read_preempt_count(task, &count))
		return KERNEL_PEER_UNKNOWN;
	return count & IN_INTERRUPT ? KERNEL_PEER_INTERRUPT :
				      KERNEL_PEER_OUTSIDER;
}

static __always_inline enum kernel_peer_kind
identify_peer(struct kernel_peer *peer, struct task_struct *task)
{
	const struct kernel_member *traced = member_of(task);

	if (traced) {
		peer->process = traced->process;
		peer->tid = own_id(task);
		return KERNEL_PEER_MEMBER;
	}
	peer->tid = id_at_home(task);
	bpf_core_read(peer->comm, sizeof(peer->comm), &task->comm);
	return task->tgid == home_process ? KERNEL_PEER_RECORDER :
					    KERNEL_PEER_OUTSIDER;
}

static __always_inline __u8 block_flags(struct task_struct *task,
					unsigned int state)
{
	if (state & (__TASK_STOPPED | __TASK_TRACED))
		return KERNEL_STOPPED;
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ?
		       KERNEL_FOR_DISK :
		       0;
}

#endif
