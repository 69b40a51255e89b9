// SPDX-License-Identifier: GPL-2.0-or-later
#include "counter.h"
#include "ctl/record/drain/ring.h"

#define DATA_SIZE	  (64 * 1024)
#define PREFETCH_DISTANCE 1024
/* Writers read the counter without a fence. */
#define COUNTER_SLACK 4096
/* A record is late if its writer was held up; that befalls few at a time. */
#define MAX_LATE_RECORDS 64
/* No ring's writers leave out more. */
#define MAX_EVENTS_PER_NS 4

#define INFO_COUNTED   (XTRACE_RECORD_COUNTED << 24)
#define INFO_UNSTAMPED (XTRACE_RECORD_UNSTAMPED << 24)

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

union long_record {
	struct xtrace_long_record fields;
	u64 words[XTRACE_MAX_RECORD / sizeof(u64)];
};

static bool is_atomic(const struct ring_reader *reader)
{
	return reader->context->shape.protocol == XTRACE_PROTOCOL_ATOMIC;
}

static __u64 *word_at(const struct ring_reader *reader, u32 position)
{
	u32 offset = position & (reader->context->shape.ring_size - 1);

	return (__u64 *)((u8 *)reader->ring + XTRACE_RING_DATA + offset);
}

void ring_reader_init(struct ring_reader *reader,
		      const struct ring_context *context, void *memory, u32 cpu)
{
	*reader = (struct ring_reader){
		.context = context,
		.ring = xtrace_ring_at(&context->shape, memory, cpu),
		.cpu = cpu,
	};
	reader->ring->reserve = context->reserve;
	/* These rings are chosen by thread. */
	if (!XTRACE_ATOMIC_KNOWS_CPU && is_atomic(reader))
		reader->cpu = NO_CPU;
}

void ring_reader_release(struct ring_reader *reader)
{
	free(reader->events);
	free(reader->data);
}

/* Give the ring back up to @position. */
static void consume(struct ring_reader *reader, u32 position)
{
	const struct xtrace_rings *shape = &reader->context->shape;
	u32 size = min(position - reader->cursor, shape->ring_size);

	if (is_atomic(reader))
		xtrace_ring_vacate(shape, reader->ring,
				   position - size + shape->ring_size, size);
	reader->cursor = position;
	/* B of uapi/xtrace_ring.h. */
	__atomic_store_n(&reader->ring->tail, position, __ATOMIC_RELEASE);
}

static bool header_is_intact(const struct ring_reader *reader)
{
	struct xtrace_ring *ring = reader->ring;

	return LOAD(ring->version) == XTRACE_RING_VERSION &&
	       LOAD(ring->data_size) == reader->context->shape.ring_size &&
	       LOAD(ring->tail) == reader->cursor &&
	       LOAD(ring->reserve) == reader->context->reserve &&
	       LOAD(ring->lost_seen) == reader->lost_seen;
}

/* Skip to where the writers are now; they may well go on unharmed. */
static void resynchronise(struct ring_reader *reader)
{
	struct xtrace_ring *ring = reader->ring;

	reader->damaged = true;
	reader->head = round_down(reader->head, XTRACE_SLOT_SIZE);
	consume(reader, reader->head);
	ring->version = XTRACE_RING_VERSION;
	ring->data_size = reader->context->shape.ring_size;
	ring->reserve = reader->context->reserve;
	reader->shed_seen = LOAD(ring->shed);
	reader->lost_seen = LOAD(ring->lost);
	ring->lost_seen = reader->lost_seen;
}

static void take_loss(struct ring_reader *reader,
		      const struct time_window *window, struct ring_loss *loss)
{
	struct xtrace_ring *ring = reader->ring;
	u64 lost = __atomic_load_n(&ring->lost, __ATOMIC_ACQUIRE);
	u64 shed = __atomic_load_n(&ring->shed, __ATOMIC_ACQUIRE);
	u64 count = lost - reader->lost_seen;
	u64 most = max(count, shed - reader->shed_seen);

	if (!most)
		return;
	if (most / MAX_EVENTS_PER_NS > now_ns() - window->start.monotonic_ns) {
		resynchronise(reader);
		return;
	}
	loss->shed = shed - reader->shed_seen;
	reader->shed_seen = shed;
	if (!count)
		return;

	loss->count = count;
	loss->since = window_clamp(window, LOAD(ring->lost_since));
	loss->until = window_clamp(window, LOAD(ring->lost_until));
	if (is_atomic(reader) || loss->until == window->end.monotonic_ns ||
	    loss->until < loss->since)
		loss->until = now_ns();
	reader->lost_seen = lost;
	__atomic_store_n(&ring->lost_seen, lost, __ATOMIC_RELEASE);
}

void ring_look(struct ring_reader *reader, const struct time_window *window,
	       struct ring_loss *loss)
{
	u32 used;

	*loss = (struct ring_loss){};
	reader->damaged = false;
	reader->nr_late = 0;
	reader->nr_early = 0;

	/* A of uapi/xtrace_ring.h. */
	reader->head = __atomic_load_n(&reader->ring->head, __ATOMIC_ACQUIRE);
	used = reader->head - reader->cursor;
	if (is_atomic(reader) && -used <= reader->context->shape.ring_size) {
		reader->head = reader->cursor;
		used = 0;
	}
	if (used > reader->context->shape.ring_size ||
	    used % XTRACE_SLOT_SIZE || !header_is_intact(reader) ||
	    (used && window_is_ambiguous(window))) {
		resynchronise(reader);
		return;
	}

	if (used)
		reader->horizon = xtrace_read_counter() - window->start.counter;
	take_loss(reader, window, loss);
}

bool ring_clock_is_off(const struct ring_reader *reader)
{
	return reader->nr_early || reader->nr_late > MAX_LATE_RECORDS;
}

/* Place a stamp that is outside the window. False if it is the next one's. */
static bool place_outlier(struct ring_reader *reader,
			  const struct time_window *window, s64 *offset)
{
	if (*offset < 0) {
		reader->nr_late += *offset < -COUNTER_SLACK;
		*offset = 0;
		return true;
	}
	if (*offset <= (s64)reader->horizon + COUNTER_SLACK)
		return false;
	reader->nr_early++;
	*offset = (s64)window->ticks;
	return true;
}

/* Take a record from a writer that stalled halfway, unless it just finished. */
static bool cancel_if_unfinished(struct ring_reader *reader, u32 end)
{
	u64 seed = xtrace_rings_seed(&reader->context->shape);
	__u64 vacant = xtrace_ring_vacancy(seed, end - XTRACE_SLOT_SIZE);
	__u64 *last = word_at(reader, end - sizeof(*last));

	return __atomic_load_n(last, __ATOMIC_ACQUIRE) == vacant &&
	       __atomic_compare_exchange_n(last, &vacant, 0, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
}

/*
 * Where a swap takes half a slot, any record may yet lack its stamp. Returns how
 * many bytes to skip.
 */
static u32 cancel_half_slot(struct ring_reader *reader, u32 position)
{
	u32 span;

	if (XTRACE_ATOMIC_WIDTH == XTRACE_SLOT_SIZE || !is_atomic(reader))
		return 0;
	span = xtrace_record_span((u32)LOAD(*word_at(reader, position)));
	if (!span || span > reader->head - position ||
	    !cancel_if_unfinished(reader, position + span))
		return 0;
	return span;
}

static void attach_data(struct ring_reader *reader, struct event *event,
			const void *bytes, u32 size)
{
	struct event_data *data = (void *)(reader->data + reader->data_used);

	data->size = size;
	memcpy(data->bytes, bytes, size);
	event->flags |= EVENT_HAS_DATA;
	event->aux = reader->data_used;
	reader->data_used += sizeof(*data) + round_up(size, sizeof(u64));
}

/* How many values come before any payload; 0 for a type that has none. */
static u32 count_values(u32 type)
{
	switch (type) {
	case XTRACE_RECORD_ENTER_VALUES:
		return XTRACE_INTEGER_ARGS + XTRACE_FLOAT_ARGS;
	case XTRACE_RECORD_EXIT_VALUES:
		return XTRACE_INTEGER_RESULTS + XTRACE_FLOAT_RESULTS;
	case XTRACE_RECORD_TAIL_TO:
	case XTRACE_RECORD_ENTER_FIRST_ARG:
	case XTRACE_RECORD_CUSTOM_EVENT:
	case XTRACE_RECORD_TYPED_EVENT:
		return 1;
	default:
		return 0;
	}
}

static bool take_values(struct ring_reader *reader, struct event *event,
			struct xtrace_long_record *record)
{
	u32 type = xtrace_record_type(record->head.info);
	u32 size = xtrace_record_number(record->head.info) - sizeof(*record);
	u32 payload = min(record->length, XTRACE_MAX_PAYLOAD);
	struct site_map *sites = reader->context->sites;

	if (size != count_values(type) * sizeof(u64) + payload)
		return false;
	if (record->length &&
	    (event->kind != EVENT_CUSTOM && event->kind != EVENT_TYPED))
		return false;
	if (record->length > payload)
		event->flags |= EVENT_TRUNCATED;

	if (type == XTRACE_RECORD_TAIL_TO)
		event->aux = sites->ops->function_at(sites, record->values[0]);
	else if (type == XTRACE_RECORD_CUSTOM_EVENT)
		attach_data(reader, event, record->values + 1, payload);
	else
		attach_data(reader, event, record->values, size);
	return true;
}

static inline void describe(struct event *event,
			    const struct site_meaning *meaning, u32 stack)
{
	event->function = meaning->function;
	event->stack = stack + meaning->stack_correction;
	event->aux = meaning->callee;
	event->kind = meaning->kind;
	event->flags = meaning->flags;
}

/* Returns how many events the record made, or -EBADMSG. */
static int decode_long(struct ring_reader *reader, struct event *event,
		       u32 position, u32 info)
{
	u32 span = xtrace_record_span(info), type = xtrace_record_type(info);
	struct site_map *sites = reader->context->sites;
	const struct site_meaning *meaning;
	union long_record record;

	if (span < sizeof(record.fields) || span > reader->head - position)
		return -EBADMSG;
	if (is_atomic(reader) && cancel_if_unfinished(reader, position + span))
		return 0;

	record.fields = (struct xtrace_long_record){};
	for (u32 i = 0; i < span / sizeof(u64); i++)
		record.words[i] = LOAD(*word_at(reader, position + i * 8));
	if (record.fields.head.info != info || !count_values(type) ||
	    record.fields.number >= XTRACE_MAX_SLEDS)
		return -EBADMSG;

	meaning = site_map_get(sites, type << 24 | record.fields.number);
	if (!meaning)
		return -EBADMSG;
	if (meaning->may_stay &&
	    sites->ops->jump_stays(sites, record.fields.number,
				   record.fields.values[0]))
		return 0;
	describe(event, meaning, record.fields.head.stack);
	if (meaning->kind == EVENT_TYPED && meaning->type_bits < 64)
		record.fields.values[0] &=
			(UINT64_C(1) << meaning->type_bits) - 1;
	return take_values(reader, event, &record.fields) ? 1 : -EBADMSG;
}

/* Decode from the cursor on; returns where that stopped. */
static u32 decode(struct ring_reader *reader, const struct time_window *shared,
		  u32 limit)
{
	/* Copies, which the stores to events cannot be thought to change. */
	const struct time_window window = *shared;
	const u8 *data = (const u8 *)word_at(reader, 0);
	const u32 mask = reader->context->shape.ring_size - 1;
	struct site_map *sites = reader->context->sites;
	struct event *event = reader->events, *end = event + limit;
	u32 position = reader->cursor, head = reader->head;
	u64 time = max(reader->last_time, window.start.monotonic_ns);
	u32 tid = UINT32_MAX, true_tid = 0, nr_unstamped = 0;

	while (position != head && event < end) {
		const __u64 *slot = (const __u64 *)(data + (position & mask));
		u32 cancelled = cancel_half_slot(reader, position);
		__u64 words[2] = { LOAD(slot[0]), LOAD(slot[1]) };
		const struct site_meaning *meaning;
		struct xtrace_record record;
		int made;

		position += cancelled;
		if (cancelled)
			continue;

		__builtin_prefetch((const u8 *)slot + PREFETCH_DISTANCE);
		memcpy(&record, words, sizeof(record));
		if (!(record.info & INFO_UNSTAMPED)) {
			s64 offset = window_offset(
				&window, xtrace_record_counter(&record));

			if (unlikely((u64)offset > window.ticks) &&
			    !place_outlier(reader, shared, &offset)) {
				reader->head = position;
				break;
			}
			time = max(time, window_time(&window, offset));
		} else {
			nr_unstamped++;
		}
		event->time = time;
		if (unlikely(xtrace_record_tid(&record) != tid)) {
			tid = xtrace_record_tid(&record);
			true_tid =
				threads_notice(reader->context->threads, tid);
		}
		event->tid = true_tid;

		if (likely((s32)record.info >= 0)) {
			meaning = site_map_get(sites,
					       record.info & ~(INFO_COUNTED |
							       INFO_UNSTAMPED));
			if (unlikely(!meaning))
				goto damaged;
			describe(event, meaning, record.stack);
			event++->flags |=
				record.info & INFO_COUNTED ? EVENT_UNTIMED : 0;
			position += XTRACE_SLOT_SIZE;
			continue;
		}

		made = decode_long(reader, event, position, record.info);
		if (made < 0)
			goto damaged;
		event += made;
		position += xtrace_record_span(record.info);
		if (reader->data_used > DATA_SIZE - XTRACE_MAX_RECORD)
			break;
	}
out:
	reader->nr_unstamped = nr_unstamped;
	reader->count = event - reader->events;
	if (reader->count)
		reader->last_time = event[-1].time;
	return position;

damaged:
	reader->damaged = true;
	position = head;
	goto out;
}

/* Decoding leaves alone the fields that are the same all through a ring. */
static void allocate_buffer(struct ring_reader *reader)
{
	reader->data = xmalloc(DATA_SIZE);
	reader->events = xcalloc(RING_BUFFER_EVENTS, sizeof(*reader->events));
	for (u32 i = 0; i < RING_BUFFER_EVENTS; i++) {
		reader->events[i].process = reader->context->process;
		reader->events[i].cpu = reader->cpu;
	}
}

void ring_refill(struct ring_reader *reader, const struct time_window *window,
		 u32 limit)
{
	if (!reader->events)
		allocate_buffer(reader);
	reader->next = 0;
	reader->data_used = 0;
	consume(reader, decode(reader, window, min(limit, RING_BUFFER_EVENTS)));
}
