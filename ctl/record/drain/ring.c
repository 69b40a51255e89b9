// SPDX-License-Identifier: GPL-2.0-or-later
#include "counter.h"
#include "ctl/record/drain/stream.h"
#include "ctl/trace/merge.h"

#define MAX_TEMPLATES 8192U
/* Writers read the counter without a fence. */
#define COUNTER_SLACK 4096
/* A record is late if its writer was held up; that befalls few at a time. */
#define MAX_LATE_RECORDS 64
/* No ring's writers leave out more. */
#define MAX_EVENTS_PER_NS 4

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
	free(reader->templates);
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
	reader->offset = 0;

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

/* Where a swap takes half a slot, any record may yet lack its stamp. */
static bool has_half_slots(const struct ring_reader *reader)
{
	return XTRACE_ATOMIC_WIDTH != XTRACE_SLOT_SIZE && is_atomic(reader);
}

/* Returns how many bytes to skip. */
static u32 cancel_half_slot(struct ring_reader *reader, u32 position)
{
	u32 span;

	if (!has_half_slots(reader))
		return 0;
	span = xtrace_record_span((u32)LOAD(*word_at(reader, position)));
	if (!span || span > reader->head - position ||
	    !cancel_if_unfinished(reader, position + span))
		return 0;
	return span;
}

static void forget_templates(struct ring_reader *reader, u32 room)
{
	free(reader->templates);
	reader->templates = xzalloc_aligned(room * sizeof(struct event));
	reader->nr_templates = room;
	reader->nr_resets = reader->context->sites->nr_resets;
	/* Else a record of zeroes would match this empty one. */
	reader->templates[0].tid = 1;
}

static const struct event *make_template(struct ring_reader *reader, u32 info)
{
	const struct ring_context *context = reader->context;
	u32 number = min(xtrace_record_number(info), MAX_TEMPLATES - 1);
	const struct site_meaning *meaning;

	guard_mutex(context->lock);
	meaning = site_map_get(context->sites, info & ~INFO_COUNTED);
	if (!meaning)
		return NULL;
	while (reader->nr_templates <= number)
		forget_templates(reader, reader->nr_templates * 2);
	*ring_template(reader, info) = (struct event){
		.function = meaning->function,
		.process = context->process,
		.tid = -info,
		.stack = meaning->stack_correction,
		.aux = meaning->callee,
		.cpu = reader->cpu,
		.kind = meaning->kind,
		.flags = meaning->flags |
			 (info & INFO_COUNTED ? EVENT_UNTIMED : 0),
	};
	return ring_template(reader, info);
}

/* Fill in all but the time and the thread. False if @info is nonsense. */
static inline bool describe(struct ring_reader *reader, struct event *event,
			    u32 info, u32 stack)
{
	const struct event *template = ring_template(reader, info);

	if (unlikely(template->tid + info))
		template = make_template(reader, info);
	if (unlikely(!template))
		return false;
	*event = *template;
	event->stack = template->stack + stack;
	return true;
}

/* How many values come before any payload; 0 for a type that has none. */
static u32 count_values(u32 type)
{
	switch (type) {
	case XTRACE_RECORD_ENTER_VALUES:
	case XTRACE_RECORD_ENTER_VALUES | XTRACE_RECORD_PROBED:
		return XTRACE_INTEGER_ARGS + XTRACE_FLOAT_ARGS;
	case XTRACE_RECORD_EXIT_VALUES:
	case XTRACE_RECORD_EXIT_VALUES | XTRACE_RECORD_PROBED:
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

/* Copy whole slots, which may go round the ring's end. */
static void copy_slots(const struct ring_reader *reader, u8 *to, u32 position,
		       u32 size)
{
	for (u32 i = 0; i < size; i += XTRACE_SLOT_SIZE)
		memcpy(to + i, word_at(reader, position + i), XTRACE_SLOT_SIZE);
}

/* That of the process which has written the last record; NULL for a stranger. */
static const struct ring_context *writer_of(const struct ring_reader *reader)
{
	const struct roster *roster = reader->context->roster;
	const struct stream *stream;

	if (!roster)
		return reader->context;
	stream = roster_stream(roster, reader->tid);
	return stream && !stream->has_left ? &stream->context : NULL;
}

/* Returns how many events an indirect jump to @target makes. */
static int decode_jump(struct ring_reader *reader, struct event *event,
		       u32 info, u64 target)
{
	const struct ring_context *writer = writer_of(reader);
	const struct site_meaning *meaning;
	struct site_map *sites;

	guard_mutex(reader->context->lock);
	meaning = site_map_get(reader->context->sites, info);
	if (!meaning)
		return -EBADMSG;
	if (!writer)
		return 0;
	if (meaning->is_vfork) {
		vec_push(&reader->context->vforks->marks,
			 (struct vfork_mark){ reader->record_time,
					      writer->process, reader->tid,
					      (s64)target });
		return 0;
	}
	sites = writer->sites;
	if (meaning->may_stay &&
	    sites->ops->jump_stays(sites, xtrace_record_number(info), target))
		return 0;
	event->aux = sites->ops->function_at(sites, target);
	return 1;
}

/* Returns how many events the record made, or -EBADMSG. */
static int decode_long(struct ring_reader *reader, struct event *event,
		       u32 position, const struct xtrace_record *head)
{
	u32 span = xtrace_record_span(head->info);
	u32 type = xtrace_record_type(head->info);
	struct event_data *data = (void *)(reader->data + reader->data_used);
	u64 *values = (u64 *)data->bytes;
	u32 number, length, ticket, payload;

	if (!span || span > reader->head - position)
		return -EBADMSG;
	if (is_atomic(reader) && cancel_if_unfinished(reader, position + span))
		return 0;

	/* The values land in their place, and the number and length in the size's. */
	copy_slots(reader, (u8 *)data, position + sizeof(*head),
		   span - sizeof(*head));
	number = (u32)data->size;
	ticket = data->size >> 32;
	length = record_type_is_probed(type) ? 0 : ticket;
	payload = min(length, XTRACE_MAX_PAYLOAD);
	data->size = xtrace_record_number(head->info) -
		     sizeof(struct xtrace_long_record);
	if (!count_values(type) || number >= XTRACE_MAX_SLEDS ||
	    data->size != count_values(type) * sizeof(u64) + payload)
		return -EBADMSG;
	if (!describe(reader, event, type << 24 | number, head->stack) ||
	    (length && event->kind != EVENT_CUSTOM &&
	     event->kind != EVENT_TYPED))
		return -EBADMSG;

	if (type == XTRACE_RECORD_TAIL_TO)
		return decode_jump(reader, event, type << 24 | number,
				   values[0]);
	/* The template's aux is the meaning's type_bits. */
	if (event->kind == EVENT_TYPED && event->aux < 64)
		values[0] &= (UINT64_C(1) << event->aux) - 1;
	if (type == XTRACE_RECORD_CUSTOM_EVENT) {
		memmove(values, values + 1, payload);
		data->size = payload;
	}
	if (event->flags & EVENT_CAPTURED) {
		values[count_values(type)] = ticket;
		data->size += sizeof(u64);
	}
	event->flags |= EVENT_HAS_DATA |
			(length > payload ? EVENT_TRUNCATED : 0);
	event->aux = reader->data_used;
	reader->data_used += sizeof(*data) + round_up(data->size, sizeof(u64));
	return 1;
}

/* Move the ring's time on to a record's stamp. False if that is the next look's. */
static bool take_stamp(struct ring_reader *reader,
		       const struct time_window *window,
		       const struct xtrace_record *record)
{
	s64 offset = window_offset(window, xtrace_record_counter(record));

	if (unlikely((u64)offset > window->ticks) &&
	    !place_outlier(reader, window, &offset))
		return false;
	reader->offset = max(reader->offset, (u64)offset);
	return true;
}

static void change_thread(struct ring_reader *reader, u32 tid)
{
	guard_mutex(reader->context->lock);
	reader->record_tid = tid;
	reader->tid = reader->context->roster ?
			      tid :
			      threads_notice(reader->context->threads, tid);
}

/* Decode any record. Returns where the next one is. */
static u32 decode_one(struct ring_reader *reader,
		      const struct time_window *window, u32 position)
{
	struct event *event = &reader->events[reader->count];
	u32 cancelled = cancel_half_slot(reader, position);
	const __u64 *slot = word_at(reader, position);
	__u64 words[2] = { LOAD(slot[0]), LOAD(slot[1]) };
	struct xtrace_record record;
	int made = -EBADMSG;

	if (cancelled)
		return position + cancelled;
	memcpy(&record, words, sizeof(record));
	if (record.info & INFO_UNSTAMPED) {
		reader->nr_unstamped++;
	} else if (!take_stamp(reader, window, &record)) {
		reader->head = position;
		return position;
	}
	if (unlikely(xtrace_record_tid(&record) != reader->record_tid))
		change_thread(reader, xtrace_record_tid(&record));
	reader->record_time = window_time(window, reader->offset);

	if (record.info & INFO_LONG)
		made = decode_long(reader, event, position, &record);
	else if (describe(reader, event, record.info & ~INFO_UNSTAMPED,
			  record.stack))
		made = 1;
	if (made < 0) {
		reader->damaged = true;
		return reader->head;
	}
	event->time = reader->record_time;
	event->tid = reader->tid;
	reader->count += made;
	return position + xtrace_record_span(record.info);
}

/* Decode from the cursor on; returns where that stopped. */
static u32 decode(struct ring_reader *reader, const struct time_window *window,
		  u32 limit)
{
	const u32 size = reader->context->shape.ring_size;
	u32 position = reader->cursor;

	while (position != reader->head && reader->count < limit &&
	       reader->data_used < RING_BUFFER_DATA) {
		u32 data_used = reader->data_used, bytes;
		const __u64 *slots;

		position = decode_one(reader, window, position);
		slots = word_at(reader, position);
		bytes = min(reader->head - position,
			    size - (position & (size - 1)));
		/* The next records are most likely of the same sort. */
		if (reader->data_used == data_used && !has_half_slots(reader))
			position += ring_decode_plain(reader, window, slots,
						      bytes, limit);
		else if (!is_atomic(reader))
			position += ring_decode_values(reader, window, slots,
						       bytes, limit);
	}
	return position;
}

void ring_refill(struct ring_reader *reader, const struct time_window *window,
		 u32 limit)
{
	if (!reader->events) {
		reader->events = xzalloc_aligned(RING_BUFFER_EVENTS *
						 sizeof(struct event));
		reader->data = xmalloc(RING_BUFFER_DATA + XTRACE_MAX_RECORD);
		forget_templates(reader, 2);
	}
	if (reader->nr_resets != reader->context->sites->nr_resets)
		forget_templates(reader, reader->nr_templates);
	reader->count = reader->nr_unstamped = reader->data_used = 0;
	reader->record_tid = UINT32_MAX;
	consume(reader, decode(reader, window, min(limit, RING_BUFFER_EVENTS)));

	reader->waiting =
		(struct batch){ reader->events, reader->count, reader->data };
	if (reader->count)
		reader->last_time = reader->events[reader->count - 1].time;
}

struct batch ring_take(struct ring_reader *reader, u64 watermark)
{
	return batch_take(&reader->waiting,
			  batch_count_before(&reader->waiting, watermark + 1));
}
