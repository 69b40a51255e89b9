/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The records of waits.bpf.c. */
#ifndef XTRACE_RECORD_SOURCE_WAITS_RECORD_H
#define XTRACE_RECORD_SOURCE_WAITS_RECORD_H

#include "ctl/record/source/bpf/kernel/record.h"

enum {
	KERNEL_BLOCK,
	KERNEL_PREEMPT,
	KERNEL_WAKE,
	KERNEL_RUN,
	KERNEL_FAULT
};

/* The flags of KERNEL_BLOCK, whose detail is a system call or all ones. */
#define KERNEL_FOR_DISK 1
#define KERNEL_STOPPED	2

/* The flags of KERNEL_PREEMPT and KERNEL_WAKE: who did it. */
enum kernel_peer {
	KERNEL_PEER_UNKNOWN,
	KERNEL_PEER_INTERRUPT,
	KERNEL_PEER_MEMBER,
	KERNEL_PEER_OUTSIDER,
};

struct kernel_peer_record {
	struct kernel_record head;
	__u32 process;
	/* An outsider's is in the recorder's namespace, and 0 if it is not. */
	__u32 tid;
	char comm[16];
};

#endif
