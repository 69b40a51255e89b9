// SPDX-License-Identifier: GPL-2.0-only
/*
 * A target never enters the kernel on our behalf, so a timer looks for what its
 * tracer waits for: full rings, changed code mappings, and the end. A notifier
 * stops the writers before their rings are unmapped.
 */
#include <linux/mmu_notifier.h>
#include <linux/slab.h>

#include "kmod/kmod.h"

#define BUSY_PERIOD_NS	  NSEC_PER_MSEC
#define SHORTEST_IDLE_NS  (2 * NSEC_PER_MSEC)
#define LONGEST_IDLE_NS	  (16 * NSEC_PER_MSEC)

struct xtrace_watch {
	struct xtrace_attachment *attachment;
	struct hrtimer timer;
	u32 period_ns;
	u64 bytes;

	struct mmu_notifier notifier;
	unsigned long code_pages;
	atomic_t code_changed;
	unsigned long rings_start;
	unsigned long rings_end;
};

static void sample_code(struct xtrace_watch *watch, struct mm_struct *mm)
{
	unsigned long pages = READ_ONCE(mm->exec_vm);

	if (pages != READ_ONCE(watch->code_pages)) {
		WRITE_ONCE(watch->code_pages, pages);
		atomic_set(&watch->code_changed, true);
	}
}

/* The pages are still there. The attachment may be freed; the watch is not. */
static void guard_rings(struct xtrace_watch *watch,
			const struct mmu_notifier_range *range)
{
	if (range->event != MMU_NOTIFY_UNMAP ||
	    range->start >= READ_ONCE(watch->rings_end) ||
	    range->end <= watch->rings_start)
		return;
	xtrace_registry_halt(range->mm, XTRACE_NO_RINGS);
	xtrace_fence_writers(range->mm);
}

/*
 * One library may replace another of its size between two ticks. But a loader
 * maps segments over a reservation, which brings us here while neither is there.
 */
static int on_invalidate(struct mmu_notifier *notifier,
			 const struct mmu_notifier_range *range)
{
	struct xtrace_watch *watch =
		container_of(notifier, struct xtrace_watch, notifier);

	sample_code(watch, range->mm);
	guard_rings(watch, range);
	return 0;
}

static void free_watch(struct mmu_notifier *notifier)
{
	kfree(container_of(notifier, struct xtrace_watch, notifier));
}

static const struct mmu_notifier_ops notifier_ops = {
	.invalidate_range_start = on_invalidate,
	.free_notifier = free_watch,
};

/* Back off while nothing is written. A busy CPU writes a byte a nanosecond. */
static u32 next_period(struct xtrace_watch *watch, struct xtrace_buffer *buffer)
{
	u32 room = buffer->rings.ring_size - buffer->watermark;
	u64 bytes, lost;

	xtrace_buffer_count(buffer, &bytes, &lost);
	if (bytes != watch->bytes) {
		watch->bytes = bytes;
		return BUSY_PERIOD_NS;
	}
	return min(2 * watch->period_ns,
		   clamp_t(u32, room, SHORTEST_IDLE_NS, LONGEST_IDLE_NS));
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct xtrace_watch *watch = container_of(timer, typeof(*watch), timer);
	struct xtrace_attachment *attachment = watch->attachment;
	struct xtrace_buffer *buffer = xtrace_buffer_of(attachment);

	if (xtrace_is_gone(attachment)) {
		wake_up_interruptible_all(&attachment->readers);
		return HRTIMER_NORESTART;
	}

	sample_code(watch, attachment->mm);
	if (atomic_xchg(&watch->code_changed, false))
		xtrace_announce(attachment, XTRACE_CMD_MAPPINGS, NULL);

	if (buffer) {
		watch->period_ns = next_period(watch, buffer);
		if (wq_has_sleeper(&attachment->readers) &&
		    xtrace_buffer_is_ready(buffer))
			wake_up_interruptible_all(&attachment->readers);
	}
	hrtimer_forward_now(timer, watch->period_ns);
	return HRTIMER_RESTART;
}

/* The caller keeps the address space alive. */
int xtrace_watch_create(struct xtrace_attachment *attachment)
{
	struct xtrace_watch *watch;
	int err;

	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (!watch)
		return -ENOMEM;
	watch->attachment = attachment;
	watch->period_ns = SHORTEST_IDLE_NS;
	watch->code_pages = READ_ONCE(attachment->mm->exec_vm);
	watch->notifier.ops = &notifier_ops;
	hrtimer_setup(&watch->timer, tick, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_SOFT);

	err = mmu_notifier_register(&watch->notifier, attachment->mm);
	if (err) {
		kfree(watch);
		return err;
	}
	attachment->watch = watch;
	return 0;
}

void xtrace_watch_start(struct xtrace_watch *watch)
{
	/* The slack lets many attachments share an interrupt. */
	hrtimer_start_range_ns(&watch->timer, watch->period_ns,
			       BUSY_PERIOD_NS / 4, HRTIMER_MODE_REL_SOFT);
}

/* Call it under the mmap_lock that shows the rings in their place. */
void xtrace_watch_rings(struct xtrace_watch *watch, unsigned long start,
			size_t size)
{
	watch->rings_start = start;
	WRITE_ONCE(watch->rings_end, start + size);
}

void xtrace_watch_forget_rings(struct xtrace_watch *watch)
{
	WRITE_ONCE(watch->rings_end, 0);
}

void xtrace_watch_destroy(struct xtrace_watch *watch)
{
	hrtimer_cancel(&watch->timer);
	mmu_notifier_put(&watch->notifier);
}
