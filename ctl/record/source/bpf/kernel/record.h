/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF programs and the recorder tell each other. */
#ifndef XTRACE_RECORD_SOURCE_BPF_KERNEL_RECORD_H
#define XTRACE_RECORD_SOURCE_BPF_KERNEL_RECORD_H

#include <linux/types.h>

#define KERNEL_MAX_PROCESSES 4096
/* No record is larger, if its loss is counted. */
#define KERNEL_RECORD_MAX 192

/* A traced process. The key is its id in the recorder's pid namespace. */
struct kernel_member {
	/* Its index in the catalog, and that of its counter of losses. */
	__u32 process;
	__u32 slot;
	/* Tells the program from the next that it executes; 0 until first seen. */
	__u64 generation;
};

/* A record's process, if it need not be a member. */
#define KERNEL_ANY_PROCESS 0xffffffffU

struct kernel_record {
	/* CLOCK_MONOTONIC outside any time namespace; 0 for KERNEL_ANY_PROCESS. */
	__u64 time;
	__u32 process;
	/* In the thread's own pid namespace. */
	__u32 tid;
	__u16 cpu;
	/* These three, and what follows, are the source's own. */
	__u8 type;
	__u8 flags;
	__u32 detail;
};

/* The flags of a record of a block, whose detail is a system call or all ones. */
#define KERNEL_FOR_DISK 1
#define KERNEL_STOPPED	2

/* The flags of a record that has a peer: who woke the thread, or had its CPU. */
enum kernel_peer_kind {
	KERNEL_PEER_UNKNOWN,
	KERNEL_PEER_INTERRUPT,
	KERNEL_PEER_MEMBER,
	KERNEL_PEER_OUTSIDER,
	KERNEL_PEER_RECORDER,
};

struct kernel_peer {
	__u32 process;
	/* An outsider's is in the recorder's namespace, and 0 if it is not. */
	__u32 tid;
	char comm[16];
};

#endif
