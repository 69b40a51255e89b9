// SPDX-License-Identifier: GPL-2.0-only
/*
 * read(): the reader of uapi/xtrace_ring.h, in the kernel. The target can write
 * every byte of a ring, so each value is fetched once, the ring's shape comes
 * from our own copy, and every offset is masked.
 */
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/kmod.h"

#define BATCH_SIZE SZ_32K

struct loss_record {
	struct xtrace_record head;
	u32 number;
	u32 length;
	u64 count;
	u64 since;
	u64 until;
};

/* Some records of one ring, on their way to the user. */
struct batch {
	const struct xtrace_rings *rings;
	struct xtrace_ring *ring;
	u32 head;
	u32 tail;
	u8 *bytes;
	size_t size;
	size_t room;
};

/* In one piece, also on 32 bits. */
static u64 acquire_word(const u64 *word)
{
	return atomic64_read_acquire((const atomic64_t *)word);
}

static u32 load_head(struct xtrace_ring *ring)
{
	/* Barrier A. */
	return round_down(smp_load_acquire(&ring->head), XTRACE_SLOT_SIZE);
}

static u32 load_tail(struct xtrace_ring *ring)
{
	return round_down(READ_ONCE(ring->tail), XTRACE_SLOT_SIZE);
}

/* More than the ring's size if it is damaged. */
static u32 bytes_between(const struct xtrace_rings *rings, u32 tail, u32 head)
{
	if (rings->protocol == XTRACE_PROTOCOL_ATOMIC && (s32)(head - tail) < 0)
		return 0;
	return head - tail;
}

/* Whether a ring has at least @bytes to read, or a loss to tell of. */
bool xtrace_buffer_holds(struct xtrace_buffer *buffer, u32 bytes)
{
	const struct xtrace_rings *rings = &buffer->rings;

	for (u32 cpu = 0; cpu < xtrace_rings_in_use(buffer); cpu++) {
		struct xtrace_ring *ring;
		u32 tail;

		ring = xtrace_ring_at(rings, buffer->memory, cpu);
		tail = load_tail(ring);
		if (bytes_between(rings, tail, load_head(ring)) >= (bytes ?: 1) ||
		    READ_ONCE(ring->lost) != READ_ONCE(ring->lost_seen))
			return true;
	}
	return false;
}

bool xtrace_buffer_is_ready(struct xtrace_buffer *buffer)
{
	return xtrace_buffer_holds(buffer, buffer->watermark);
}

static void *data_at(struct batch *batch, u32 position)
{
	return (u8 *)batch->ring + XTRACE_RING_DATA +
	       (position & (batch->rings->ring_size - 1));
}

/* If the record's writer has not finished, see to it that it never does. */
static bool cancel_unfinished(struct batch *batch, u32 span)
{
	u32 last_slot = batch->tail + span - XTRACE_SLOT_SIZE;
	u64 *last_word = data_at(batch, last_slot + sizeof(u64));
	u64 vacant;

	if (batch->rings->protocol != XTRACE_PROTOCOL_ATOMIC)
		return false;
	vacant = xtrace_ring_vacancy(xtrace_rings_seed(batch->rings), last_slot);
	/* Pairs with the writer's last swap, which follows all its others. */
	return acquire_word(last_word) == vacant &&
	       cmpxchg64(last_word, vacant, 0) == vacant;
}

static void append(struct batch *batch, const void *bytes, size_t size)
{
	memcpy(batch->bytes + batch->size, bytes, size);
	batch->size += size;
}

/* Stops at the head, when the batch is full, or with -EBADMSG at nonsense. */
static int take_records(struct batch *batch)
{
	u32 left = bytes_between(batch->rings, batch->tail, batch->head);

	if (left > batch->rings->ring_size)
		return -EBADMSG;

	while (left) {
		u32 info = READ_ONCE(*(u32 *)data_at(batch, batch->tail));
		u32 span = xtrace_record_span(info);
		u8 *copy = batch->bytes + batch->size;

		/* The target must not speak for us. */
		if (!span || span > left ||
		    xtrace_record_type(info) == XTRACE_RECORD_CPU ||
		    xtrace_record_type(info) == XTRACE_RECORD_LOSS)
			return -EBADMSG;
		if (span > batch->room - batch->size)
			break;

		if (!cancel_unfinished(batch, span)) {
			for (u32 i = 0; i < span; i += XTRACE_SLOT_SIZE)
				append(batch, data_at(batch, batch->tail + i),
				       XTRACE_SLOT_SIZE);
			memcpy(copy, &info, sizeof(info));
		}
		batch->tail += span;
		left -= span;
	}
	return 0;
}

/* Returns the new value for lost_seen. */
static u64 take_loss(struct batch *batch)
{
	struct xtrace_ring *ring = batch->ring;
	u64 seen = READ_ONCE(ring->lost_seen);
	/* Pairs with the writer, which dates a loss before it counts it. */
	u64 lost = acquire_word(&ring->lost);
	struct loss_record loss = {
		.head.info = (u32)XTRACE_RECORD_LOSS << 24 | sizeof(loss),
		.count = lost - seen,
		.since = READ_ONCE(ring->lost_since),
		.until = READ_ONCE(ring->lost_until),
	};

	if (loss.count)
		append(batch, &loss, sizeof(loss));
	return lost;
}

/* Free the @size bytes before @tail. */
static void release(struct batch *batch, u32 tail, u32 size)
{
	const struct xtrace_rings *rings = batch->rings;

	if (rings->protocol == XTRACE_PROTOCOL_ATOMIC)
		xtrace_ring_vacate(rings, batch->ring,
				   tail - size + rings->ring_size, size);
	/* Barrier B. */
	smp_store_release(&batch->ring->tail, tail);
}

/* Damage is dropped, and reported, only if @first: no records go with an error. */
static ssize_t read_ring(struct xtrace_buffer *buffer, u32 cpu,
			 struct batch *batch, char __user *to, bool first)
{
	struct xtrace_record marker = { .info = XTRACE_RECORD_CPU << 24 | cpu };
	u64 lost_seen;
	u32 start;
	int err;

	batch->rings = &buffer->rings;
	batch->ring = xtrace_ring_at(&buffer->rings, buffer->memory, cpu);
	start = load_tail(batch->ring);
	batch->tail = start;
	batch->head = load_head(batch->ring);
	batch->size = 0;

	append(batch, &marker, sizeof(marker));
	lost_seen = take_loss(batch);
	err = take_records(batch);
	if (batch->size == sizeof(marker)) {
		batch->size = 0;
		if (err && first) {
			release(batch, batch->head, buffer->rings.ring_size);
			return err;
		}
	}

	if (copy_to_user(to, batch->bytes, batch->size))
		return -EFAULT;
	WRITE_ONCE(batch->ring->lost_seen, lost_seen);
	release(batch, batch->tail, batch->tail - start);
	return batch->size ?: err;
}

/* Go round the rings until all are empty or the user's buffer is full. */
static ssize_t read_rings(struct xtrace_buffer *buffer, struct batch *batch,
			  char __user *to, size_t size)
{
	u32 nr_rings = buffer->rings.nr_rings, empty = 0;
	size_t done = 0;

	while (empty < nr_rings && size - done >= XTRACE_MIN_READ &&
	       !fatal_signal_pending(current)) {
		ssize_t got;

		batch->room = min_t(size_t, size - done, BATCH_SIZE);
		got = read_ring(buffer, buffer->next_ring, batch, to + done,
				!done);
		if (got < 0)
			return done ?: got;
		done += got;
		empty = got ? 0 : empty + 1;
		buffer->next_ring = (buffer->next_ring + 1) % nr_rings;
		cond_resched();
	}
	return done;
}

/* Returns 0 if there is nothing to read. */
ssize_t xtrace_buffer_read(struct xtrace_buffer *buffer, char __user *to,
			   size_t size)
{
	struct batch batch = {};
	ssize_t done;

	if (mutex_lock_interruptible(&buffer->read_lock))
		return -ERESTARTSYS;
	if (!buffer->bounce)
		buffer->bounce = kvmalloc(BATCH_SIZE, GFP_KERNEL_ACCOUNT);
	batch.bytes = buffer->bounce;
	done = batch.bytes ? read_rings(buffer, &batch, to, size) : -ENOMEM;
	mutex_unlock(&buffer->read_lock);
	return done;
}
