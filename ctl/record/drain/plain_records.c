// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A slot is two words: *what*, with the info and the stack, and *when*, with the
 * counter and the thread. A record's *step* is its when less the one that the thread
 * would have written at the ring's latest stamp. That is a number of ticks, but is
 * far out of range if the thread or the counter's high bits differ. So one comparison
 * checks all of those.
 */
#include "ctl/record/drain/ring.h"
#include "ctl/util/vector.h"

#define PREFETCH_WORDS 512
#define TID_IN_WHEN    ((u64)(BIT(XTRACE_TID_BITS) - 1) << 32)

#define RECORD_HEAD sizeof(struct xtrace_long_record)
#define ENTER_SIZE \
	(RECORD_HEAD + (XTRACE_INTEGER_ARGS + XTRACE_FLOAT_ARGS) * sizeof(u64))
#define EXIT_SIZE      \
	(RECORD_HEAD + \
	 (XTRACE_INTEGER_RESULTS + XTRACE_FLOAT_RESULTS) * sizeof(u64))
#define ENTER_INFO ((u32)XTRACE_RECORD_ENTER_VALUES << 24 | ENTER_SIZE)
#define EXIT_INFO  ((u32)XTRACE_RECORD_EXIT_VALUES << 24 | EXIT_SIZE)

struct steps {
	u64 origin;
	/* The greatest that is in range. */
	u64 limit;
};

static struct steps start_steps(const struct ring_reader *reader,
				const struct time_window *window)
{
	u64 counter = window->start.counter + reader->offset;
	u32 thread = (u32)(counter >> 32) << XTRACE_TID_BITS |
		     reader->record_tid;

	return (struct steps){
		.origin = (u64)thread << 32 | (u32)counter,
		.limit = min(window->ticks - reader->offset, INT32_MAX),
	};
}

#ifdef __x86_64__
#define shuffle __builtin_shufflevector

/* Fours are in the order 0, 2, 1, 3, which is the cheapest to unpack. */
static inline __avx2 u64x4 running_maximum(u64x4 steps)
{
	steps = greater_half(steps, shuffle(steps, steps, 0, 2, 0, 1));
	return greater_half(steps, shuffle(steps, steps, 0, 0, 2, 2));
}

/* Make an event of @template and of { time, 0, what, 0 }. Its tid is 0 if they match. */
static inline __avx2 u64x4 apply(const struct event *template, u64x4 fields)
{
	return (u64x4)((u32x8)load4(template) + (u32x8)fields);
}

/* The same as decode_each(), four at a time. */
static __avx2 u32 decode_fours(struct ring_reader *shared,
			       const struct time_window *window,
			       const __u64 *slots, u32 count)
{
	/* A copy, which the stores to events cannot be thought to change. */
	const struct ring_reader reader = { .templates = shared->templates,
					    .nr_templates =
						    shared->nr_templates };
	const struct steps steps = start_steps(shared, window);
	const u64x4 none = {}, tid = { 0, 0, shared->tid };
	const u64x4 multiplier = none + window->multiplier;
	const u64x4 scaled = none + shared->offset * window->multiplier;
	const u64x4 start = none + window->start.monotonic_ns;
	const u64x4 shift = none + window->shift;
	struct event *first = &shared->events[shared->count], *event = first;
	u64x4 latest = {}, nr_unstamped = {};

	for (; event + 4 <= first + count; event += 4, slots += 8) {
		u64x4 low = load4(slots), high = load4(slots + 4);
		u64x4 what = shuffle(low, high, 0, 4, 2, 6) &
			     ~(u64)INFO_UNSTAMPED;
		u64x4 when = shuffle(low, high, 1, 5, 3, 7);
		u64x4 is_stamped =
			(u64x4)(what == shuffle(low, high, 0, 4, 2, 6));
		u64x4 step = ((when - steps.origin) & is_stamped) |
			     ((when ^ steps.origin) & TID_IN_WHEN);
		u64x4 trouble = step | (steps.limit - step) | what << 32;
		u64x4 time, a, b, c, d;

		__builtin_prefetch(slots + PREFETCH_WORDS);
		step = greater_half(running_maximum(step), latest);
		time = start +
		       ((scaled + multiply_halves(step, multiplier)) >> shift);
		low = shuffle(time, what, 0, 1, 4, 5);
		high = shuffle(time, what, 2, 3, 6, 7);
		a = apply(ring_template(&reader, slots[0]),
			  shuffle(low, none, 0, 4, 2, 6));
		b = apply(ring_template(&reader, slots[2]),
			  shuffle(high, none, 0, 4, 2, 6));
		c = apply(ring_template(&reader, slots[4]),
			  shuffle(low, none, 1, 5, 3, 7));
		d = apply(ring_template(&reader, slots[6]),
			  shuffle(high, none, 1, 5, 3, 7));
		if (unlikely(sign_bits(trouble) ||
			     has_any(a | b | c | d,
				     (u64x4){ 0, 0, UINT32_MAX })))
			break;

		store4(event, a | tid);
		store4(event + 1, b | tid);
		store4(event + 2, c | tid);
		store4(event + 3, d | tid);
		latest = shuffle(step, step, 3, 3, 3, 3);
		nr_unstamped -= ~is_stamped;
	}
	for (int i = 0; i < 4; i++)
		shared->nr_unstamped += nr_unstamped[i];
	shared->offset += latest[0];
	shared->count += event - first;
	return event - first;
}
#endif

static u32 decode_each(struct ring_reader *shared,
		       const struct time_window *when, const __u64 *slots,
		       u32 count)
{
	/* Copies, which the stores to events cannot be thought to change. */
	const struct ring_reader reader = *shared;
	const struct time_window window = *when;
	const struct steps steps = start_steps(&reader, &window);
	u64 latest = 0;
	u32 done;

	for (done = 0; done < count; done++, slots += 2) {
		u64 what = LOAD(slots[0]);
		u64 step = LOAD(slots[1]);
		u32 info = what & ~INFO_UNSTAMPED;
		const struct event *template = ring_template(&reader, info);
		struct event *event = &reader.events[reader.count + done];

		__builtin_prefetch(slots + PREFETCH_WORDS);
		if (what & INFO_UNSTAMPED)
			step = (step ^ steps.origin) & TID_IN_WHEN;
		else
			step -= steps.origin;
		if (unlikely(step > steps.limit || info & INFO_LONG ||
			     template->tid + info))
			break;

		latest = max(latest, step);
		*event = *template;
		event->time = window_time(&window, reader.offset + latest);
		event->tid = reader.tid;
		event->stack = template->stack + (what >> 32);
		shared->nr_unstamped += !!(what & INFO_UNSTAMPED);
	}
	shared->offset += latest;
	shared->count += done;
	return done;
}

u32 ring_decode_plain(struct ring_reader *reader,
		      const struct time_window *window, const __u64 *slots,
		      u32 size, u32 limit)
{
	u32 count = min(size / XTRACE_SLOT_SIZE, limit - reader->count);
	size_t done = 0;

#ifdef __x86_64__
	if (cpu_has_avx2())
		done = decode_fours(reader, window, slots, count);
#endif
	done += decode_each(reader, window, slots + 2 * done, count - done);
	return done * XTRACE_SLOT_SIZE;
}

u32 ring_decode_values(struct ring_reader *reader,
		       const struct time_window *window, const __u64 *slots,
		       u32 size, u32 limit)
{
	struct ring_reader copy = *reader;
	const struct time_window times = *window;
	const struct steps steps = start_steps(&copy, &times);
	u64 latest = 0;
	u32 done = 0;

	while (done + ENTER_SIZE + XTRACE_SLOT_SIZE <= size &&
	       copy.count < limit && copy.data_used < RING_BUFFER_DATA) {
		const __u64 *slot = slots + done / sizeof(*slots);
		u64 what = LOAD(slot[0]), step = LOAD(slot[1]) - steps.origin;
		/* With the length, which must be 0, above it. */
		u64 number = LOAD(slot[2]);
		u32 info = xtrace_record_type(what) << 24 | number;
		const struct event *template = ring_template(&copy, info);
		struct event_data *data = (void *)(copy.data + copy.data_used);
		struct event *event = &copy.events[copy.count];

		for (size_t i = 0; i < ENTER_SIZE / sizeof(*slot); i += 8)
			__builtin_prefetch(slot + PREFETCH_WORDS + i);
		if (unlikely((((u32)what != ENTER_INFO) &
			      ((u32)what != EXIT_INFO)) ||
			     step > steps.limit || number >= XTRACE_MAX_SLEDS ||
			     template->tid + info))
			break;

		latest = max(latest, step);
		*event = *template;
		event->time = window_time(&times, copy.offset + latest);
		event->tid = copy.tid;
		event->stack = template->stack + (what >> 32);
		event->aux = copy.data_used;
		event->flags = template->flags | EVENT_HAS_DATA;
		/* Copying too much for an exit costs less than telling them apart. */
		memcpy(data->bytes, slot + 3, ENTER_SIZE - RECORD_HEAD);
		data->size = xtrace_record_number(what) - RECORD_HEAD;
		copy.data_used += sizeof(*data) + data->size;
		copy.count++;
		done += round_up(xtrace_record_number(what), XTRACE_SLOT_SIZE);
	}
	reader->offset += latest;
	reader->count = copy.count;
	reader->data_used = copy.data_used;
	return done;
}
