/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading a BPF ring buffer. libbpf's reader stops at the first record that is
 * still being written, so one preempted thread would make every other's records
 * too late for their round. This one goes past it, and comes back.
 */
#ifndef XTRACE_RECORD_SOURCE_BPF_BUFFER_H
#define XTRACE_RECORD_SOURCE_BPF_BUFFER_H

#include "ctl/record/source/bpf/kernel/record.h"
#include "ctl/util/alloc.h"

struct kernel_buffer {
	size_t size;
	unsigned long *consumer;
	/* NULL until it is mapped. */
	const unsigned long *producer;
	const u8 *data;
	/* All before this has been read, but for the records that were busy. */
	unsigned long next;
	VEC(unsigned long) busy;

	/* Of the last read: how much, and a time before which nothing was lost. */
	size_t nr_bytes;
	u64 whole_until;
};

typedef void kernel_record_fn(void *context,
			      const struct kernel_record *record);

int kernel_buffer_map(struct kernel_buffer *buffer, int fd, size_t size);
void kernel_buffer_release(struct kernel_buffer *buffer);
/* Pass on every complete record, and make room for more. */
void kernel_buffer_read(struct kernel_buffer *buffer, kernel_record_fn *take,
			void *context);

#endif
