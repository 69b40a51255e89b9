// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ctl/record/source/bpf/programs.h"

#define RECORD_ALIGN 8
#define HEADER_FLAGS (BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT)

/* The data is mapped twice in a row, so that no record wraps. */
static size_t readable_size(const struct kernel_buffer *buffer)
{
	return getpagesize() + 2 * buffer->size;
}

int kernel_buffer_map(struct kernel_buffer *buffer, int fd, size_t size)
{
	size_t page = getpagesize();
	void *writable, *readable;
	int err;

	*buffer = (struct kernel_buffer){ .size = size };
	writable = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (writable == MAP_FAILED)
		return fail_errno("cannot map the BPF buffer");
	readable = mmap(NULL, readable_size(buffer), PROT_READ, MAP_SHARED, fd,
			(off_t)page);
	if (readable == MAP_FAILED) {
		err = fail_errno("cannot map the BPF buffer");
		munmap(writable, page);
		return err;
	}
	buffer->consumer = writable;
	buffer->producer = readable;
	buffer->data = (u8 *)readable + page;
	return 0;
}

void kernel_buffer_release(struct kernel_buffer *buffer)
{
	if (buffer->producer) {
		munmap(buffer->consumer, getpagesize());
		munmap((void *)buffer->producer, readable_size(buffer));
	}
	buffer->producer = NULL;
	vec_free(&buffer->busy);
}

/* Returns where the next record is. */
static unsigned long read_one(struct kernel_buffer *buffer, unsigned long at,
			      kernel_record_fn *take, void *context)
{
	const u8 *bytes = buffer->data + (at & (buffer->size - 1));
	const struct kernel_record *record =
		(const void *)(bytes + BPF_RINGBUF_HDR_SZ);
	/* Pairs with the exchange that commits the record. */
	u32 header = __atomic_load_n((const u32 *)bytes, __ATOMIC_ACQUIRE);
	unsigned long end = at + BPF_RINGBUF_HDR_SZ +
			    round_up(header & ~HEADER_FLAGS, RECORD_ALIGN);

	if (header & BPF_RINGBUF_BUSY_BIT) {
		vec_push(&buffer->busy, at);
	} else if (!(header & BPF_RINGBUF_DISCARD_BIT)) {
		/* While any record would have fitted, none was turned away. */
		if (record->time && end - *buffer->consumer +
						    BPF_RINGBUF_HDR_SZ +
						    KERNEL_RECORD_MAX <
					    buffer->size)
			buffer->whole_until = record->time;
		take(context, record);
	}
	return end;
}

void kernel_buffer_read(struct kernel_buffer *buffer, kernel_record_fn *take,
			void *context)
{
	/* Pairs with the release that follows the writing of a header. */
	unsigned long end = __atomic_load_n(buffer->producer, __ATOMIC_ACQUIRE);
	size_t nr_busy = buffer->busy.count;

	buffer->nr_bytes = end - buffer->next;
	buffer->whole_until = 0;
	buffer->busy.count = 0;
	for (size_t i = 0; i < nr_busy; i++)
		read_one(buffer, buffer->busy.items[i], take, context);
	while (buffer->next != end)
		buffer->next = read_one(buffer, buffer->next, take, context);

	/* Pairs with the writers' check for room. */
	__atomic_store_n(buffer->consumer,
			 buffer->busy.count ? buffer->busy.items[0] : end,
			 __ATOMIC_RELEASE);
}
