/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cookies and records of uprobes.bpf.c. */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_RECORD_H
#define XTRACE_RECORD_SOURCE_UPROBES_RECORD_H

#include "ctl/record/source/bpf/kernel/record.h"

/* Each is a struct kernel_probe_record, whose detail is the function. */
enum {
	KERNEL_ENTER,
	KERNEL_EXIT,
	KERNEL_USDT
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

#endif
