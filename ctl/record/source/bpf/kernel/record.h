/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF programs and the recorder tell each other. */
#ifndef XTRACE_RECORD_SOURCE_BPF_KERNEL_RECORD_H
#define XTRACE_RECORD_SOURCE_BPF_KERNEL_RECORD_H

#include <linux/types.h>

#define KERNEL_MAX_PROCESSES 4096

/* A traced process. The key is its id in the recorder's pid namespace. */
struct kernel_member {
	/* Its index in the catalog, and that of its counter of losses. */
	__u32 process;
	__u32 slot;
	/* Tells the program from the next that it executes; 0 until first seen. */
	__u64 generation;
};

enum kernel_record_type {
	KERNEL_BLOCK,
	KERNEL_PREEMPT,
	KERNEL_WAKE,
	KERNEL_RUN,
	KERNEL_FAULT,
	/* These are a struct kernel_probe_record. */
	KERNEL_ENTER,
	KERNEL_EXIT,
	KERNEL_USDT,
};

struct kernel_record {
	/* CLOCK_MONOTONIC outside any time namespace. */
	__u64 time;
	__u32 process;
	/* In the thread's own pid namespace. */
	__u32 tid;
	__u16 cpu;
	__u8 type;
	__u8 flags;
	/* A probe's function; for KERNEL_BLOCK, a system call or all ones. */
	__u32 detail;
};

/* The flags of KERNEL_BLOCK. */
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

/* A probe's cookie is its function's index in the catalog, and these. */
#define COOKIE_ENTRY_ONLY (1ULL << 32)
#define COOKIE_VALUES	  (1ULL << 33)

/* The flags of KERNEL_ENTER. */
#define KERNEL_ENTRY_ONLY  1
#define KERNEL_TAIL_CALLED 2

#define KERNEL_MAX_VALUES 8

/* Only as long as its values need. */
struct kernel_probe_record {
	struct kernel_record head;
	/* The stack pointer's low half, equal at a call's entry and exit. */
	__u32 stack;
	__u32 nr_values;
	__u64 values[KERNEL_MAX_VALUES];
};

#define KERNEL_PROBE_SIZE(nr_values) \
	__builtin_offsetof(struct kernel_probe_record, values[nr_values])
#define KERNEL_RECORD_MAX sizeof(struct kernel_probe_record)

#endif
