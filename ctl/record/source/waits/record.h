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

struct kernel_peer_record {
	struct kernel_record head;
	struct kernel_peer peer;
};

#endif
