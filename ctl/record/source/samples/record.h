/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The records of samples.bpf.c. */
#ifndef XTRACE_RECORD_SOURCE_SAMPLES_RECORD_H
#define XTRACE_RECORD_SOURCE_SAMPLES_RECORD_H

#include "ctl/record/source/bpf/kernel/record.h"

enum {
	KERNEL_BLOCK,
	KERNEL_PREEMPT,
	KERNEL_WAKE,
	KERNEL_RUN,
	KERNEL_FAULT,
	/* From here on they are observations, which have a buffer of their own. */
	KERNEL_SAMPLE,
	KERNEL_SLEPT,
	KERNEL_WAKING,
	KERNEL_TURN,
	KERNEL_THROTTLE,
};

struct kernel_peer_record {
	struct kernel_record head;
	struct kernel_peer peer;
};

#define KERNEL_FRAMES_MAX 64
#define KERNEL_PATH_SIZE  512
#define KERNEL_NAME_SIZE  256
#define STACK_COPY_MAX	  32768
#define STACK_COPY_STEP	  4096

/* Names from the innermost outwards, each ended by a zero. */
struct kernel_path {
	__u32 size;
	/* The outermost names are missing. */
	__u32 is_cut;
	char names[KERNEL_PATH_SIZE + KERNEL_NAME_SIZE];
};

/* A record stops where its type's last member does. */
struct kernel_observation {
	/* For KERNEL_SLEPT, the flags and the detail are as for a block. */
	struct kernel_record head;
	/* Of the sleep or the turn, or the quota. */
	__u64 ns;
	/* A sleep's first argument, the quota's period, or the peer's process id. */
	__u64 value;
	/* Who had its turn, or is woken. */
	struct kernel_peer peer;

	/* Of the file that a sleep's first argument is, if it is one. */
	__u64 magic;
	__u64 inode;
	union {
		struct kernel_path path;
		/* A sample's frames in the kernel, innermost first. */
		__u64 frames[KERNEL_FRAMES_MAX];
	};
	__u32 nr_frames;

	/* The thread's in user space. */
	__u32 stack_size;
	__u64 pc, sp, fp, lr;
	__u8 stack[STACK_COPY_MAX + STACK_COPY_STEP];
};

#endif
