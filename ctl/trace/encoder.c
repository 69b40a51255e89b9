// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/codec.h"

#define CHUNK_SMALLEST 256
#define CHUNK_LARGEST  (256U << 10)
#define CHUNKS_IN_ROOM 16
/* So many events, decoded, stay in the reader's cache. */
#define SLICE_EVENTS 8192
/* The most that an event takes, without its data. */
#define EVENT_ROOM 64

/* The part of a batch that is still to be encoded. */
struct run {
	struct batch rest;
	/* How much of it belongs to the current slice. */
	size_t count;
};

struct encoder {
	struct predictor predictor;
	chunk_sink_t *sink;
	void *context;
	size_t chunk_size;
	/* The watermarks at the start of the chunk, of its last slice, and now. */
	u64 start;
	u64 encoded;
	u64 watermark;
	/* The chunk so far, and how much of that is events' data. */
	struct bytes bytes;
	size_t data_size;
	VEC(struct run) runs;
	/* The two parts of the current slice. */
	struct bytes tags;
	struct bytes data;
	/* Coded registers, which belong at the end of the data. */
	VEC(u64) words;

	/* The other lanes, of which the first @nr_split are in use. */
	VEC(struct encoder *) lanes;
	u32 nr_split;
	/* While it is a lane, its chunks wait here. */
	bool is_lane;
	VEC(struct chunk *) held;
	ZSTD_CCtx *zstd;
};

struct encoder *encoder_new(u64 room, chunk_sink_t *sink, void *context)
{
	struct encoder *encoder = xzalloc_aligned(sizeof(*encoder));
	u64 size = min(room / CHUNKS_IN_ROOM, CHUNK_LARGEST);

	encoder->sink = sink;
	encoder->context = context;
	encoder->chunk_size = max(size, CHUNK_SMALLEST);
	return encoder;
}

/* Returns where the next @size bytes go. */
static inline u8 *make_room(struct bytes *bytes, size_t size)
{
	if (unlikely(bytes->count + size > bytes->capacity))
		vec_reserve(bytes, bytes->count + size);
	return bytes->items + bytes->count;
}

static void flush_words(struct encoder *encoder)
{
	size_t count = encoder->words.count;
	u8 *at = make_room(&encoder->data, (count + 1) * WORD_MAX_BYTES);

	at = words_store(at, encoder->words.items, count);
	encoder->data.count = at - encoder->data.items;
	encoder->words.count = 0;
}

/* Returns false if @data is no registers, and is yet to be stored. */
static bool put_registers(struct encoder *encoder, const struct event *event,
			  const struct event_data *data)
{
	struct predictor *predictor = &encoder->predictor;
	size_t used = encoder->words.count;

	if (unlikely(used + REGISTERS_MAX_WORDS > encoder->words.capacity))
		vec_reserve(&encoder->words, used + REGISTERS_MAX_WORDS);
	encoder->words.count += registers_encode(&predictor->registers,
						 encoder->words.items + used,
						 predictor->history,
						 event->kind, data);
	return registers_fit(data);
}

static void put_data(struct encoder *encoder, const struct event *event,
		     const struct event_data *data)
{
	size_t size = min(data->size, EVENT_DATA_MAX);

	if (event_has_registers(event) && put_registers(encoder, event, data))
		return;
	flush_words(encoder);
	bytes_put_varint(&encoder->data, size);
	bytes_put(&encoder->data, data->bytes, size);
}

/* Spell out how @event differs from the prediction, and correct that. */
static u8 *put_fields(u8 *at, struct event *base, struct event *guess,
		      const struct event *event, u64 step)
{
	u32 stack_step = event->stack - base->stack;
	u8 *tag = at, fields = TAG_FIELDS;

	at = varint_store(at + 1, step);
	if (event->tid != base->tid || event->process != base->process ||
	    event->cpu != base->cpu) {
		fields |= FIELD_THREAD;
		at = varint_store(at, base->process = event->process);
		at = varint_store(at, base->tid = event->tid);
		at = varint_store(at, base->cpu = event->cpu);
	}
	if (event->function != guess->function) {
		fields |= FIELD_FUNCTION;
		guess->function = event->function;
		at = varint_store(at, (u32)(event->function + 1));
	}
	if (event->kind != guess->kind || event->flags != guess->flags) {
		fields |= FIELD_SHAPE;
		guess->kind = event->kind;
		guess->flags = event->flags;
		at = varint_store(at, event->kind | event->flags << 8);
	}
	if (stack_step != guess->stack) {
		fields |= FIELD_STACK;
		guess->stack = stack_step;
		at = varint_store(at, zigzag(stack_step));
	}
	if (event->aux != guess->aux) {
		fields |= FIELD_AUX;
		guess->aux = event->aux;
		at = varint_store(at, (u32)(event->aux + 1));
	}
	*tag = fields;
	return at;
}

static u8 *put_event(struct encoder *encoder, u8 *at, const struct batch *batch,
		     const struct event *event)
{
	struct predictor *predictor = &encoder->predictor;
	union event_words actual = { *event }, *base = &predictor->base;
	union event_words *guess =
		&predictor->guesses[history_slot(predictor->history)];
	u64 step = max(event->time, base->time) - base->time;

	/* No data has this offset, so put_plain_events() stops at such events. */
	if (event->flags & EVENT_HAS_DATA)
		actual.rest |= UINT32_MAX;
	if (!is_predicted(base, guess, &actual) || step >= LONG_STEP_LIMIT) {
		at = put_fields(at, &base->event, &guess->event, &actual.event,
				step);
	} else if (step >= TAG_LONG) {
		*at++ = TAG_LONG | step >> 8;
		*at++ = step;
	} else {
		*at++ = step;
	}
	base->time += step;
	base->tid_stack = actual.tid_stack;
	predictor->history = history_add(
		predictor->history, event_hash(event->function, event->kind));
	if (event->flags & EVENT_HAS_DATA)
		put_data(encoder, event, event_data(batch, event));
	return at;
}

/* Gives up once the data would overfill any chunk. */
static void put_run(struct encoder *encoder, const struct run *run)
{
	const struct event *event = run->rest.events, *end = event + run->count;
	u8 *at = make_room(&encoder->tags, (run->count + 1) * EVENT_ROOM);

	at = varint_store(at, run->count);
	encoder->predictor.base.time = encoder->encoded;
	while (event < end && encoder->data.count <= CHUNK_MAX_SIZE) {
		size_t count;

		at = put_event(encoder, at, &run->rest, event++);
		if (event == end || event->flags & EVENT_HAS_DATA)
			continue;
		count = put_plain_events(&encoder->predictor, at, event, end);
		at += count;
		event += count;
	}
	encoder->tags.count = at - encoder->tags.items;
}

/* Encode the runs' shares. Fails, adding nothing, if they take too much room. */
static bool put_slice(struct encoder *encoder, u64 watermark)
{
	struct bytes *bytes = &encoder->bytes, *tags = &encoder->tags,
		     *data = &encoder->data;
	size_t nr_runs = 0, nr_events = 0;
	u64 latest = encoder->encoded;

	tags->count = data->count = 0;
	vec_for_each(run, &encoder->runs) {
		if (!run->count)
			continue;
		put_run(encoder, run);
		latest = max(latest, encoder->predictor.base.time);
		nr_events += run->count;
		nr_runs++;
	}
	flush_words(encoder);
	if (nr_events > SLICE_MAX_EVENTS ||
	    (nr_events > 1 &&
	     tags->count + data->count > 4 * encoder->chunk_size))
		return false;

	encoder->encoded = max(watermark, latest);
	encoder->watermark = max(encoder->watermark, encoder->encoded);
	encoder->data_size += data->count;
	bytes_put_varint(bytes, data->count);
	bytes_put(bytes, data->items, data->count);
	bytes_put_varint(bytes, nr_runs);
	bytes_put(bytes, tags->items, tags->count);
	bytes_put_varint(bytes, encoder->encoded - latest);
	return true;
}

/*
 * Share out the earliest events, up to @quota from each run and only one in all
 * if that is 1. Returns the time that they reach.
 */
static u64 cut_slice(struct encoder *encoder, size_t quota)
{
	struct run *first_full = NULL;
	u64 cut = 0;

	vec_for_each(run, &encoder->runs) {
		run->count = min(run->rest.count, quota);
		if (run->count == quota &&
		    (!first_full || run->rest.events[quota - 1].time < cut)) {
			first_full = run;
			cut = run->rest.events[quota - 1].time;
		}
	}
	vec_for_each(run, &encoder->runs) {
		struct batch share = { run->rest.events, run->count, NULL };

		if (first_full && run != first_full)
			run->count = batch_count_before(
				&share, cut + (run < first_full));
	}
	return cut;
}

static void drop_slice(struct encoder *encoder)
{
	size_t kept = 0;

	vec_for_each(run, &encoder->runs) {
		batch_take(&run->rest, run->count);
		if (run->rest.count)
			encoder->runs.items[kept++] = *run;
	}
	encoder->runs.count = kept;
}

static void end_chunk(struct encoder *encoder)
{
	struct bytes *bytes = &encoder->bytes;
	struct chunk *chunk;

	memset(&encoder->predictor, 0, sizeof(encoder->predictor));
	if (!bytes->count)
		return;
	chunk = chunk_new(CHUNK_EVENTS, bytes->items, bytes->count);
	chunk->start = encoder->start;
	chunk->end = encoder->start = encoder->encoded;
	chunk->is_mostly_data = encoder->data_size > bytes->count / 2;
	bytes->count = encoder->data_size = 0;
	if (!encoder->is_lane) {
		encoder->sink(encoder->context, chunk);
		return;
	}
	/* One writing thread could not compress for many lanes. */
	vec_push(&encoder->held, chunk_compress(&encoder->zstd, chunk));
	chunk_put(chunk);
}

static void start_runs(struct encoder *encoder, const struct round *round)
{
	u64 earliest = round->watermark;

	for (size_t i = 0; i < round->nr_batches; i++) {
		const struct batch *batch = &round->batches[i];

		if (!batch->count)
			continue;
		vec_push(&encoder->runs, (struct run){ .rest = *batch });
		earliest = min(earliest, batch->events[0].time);
	}
	if (!encoder->watermark)
		encoder->start = encoder->encoded = earliest;
}

void encoder_put(struct encoder *encoder, const struct round *round)
{
	size_t events = min(SLICE_EVENTS, encoder->chunk_size / 4);

	start_runs(encoder, round);
	while (encoder->runs.count) {
		size_t nr_runs = encoder->runs.count;
		size_t quota = min(events / min(nr_runs, 16),
				   SLICE_MAX_EVENTS / nr_runs);

		if (!put_slice(encoder, cut_slice(encoder, quota ?: 1))) {
			/* The failed slice changed the guesses, so start a new chunk. */
			end_chunk(encoder);
			events /= 4;
			continue;
		}
		drop_slice(encoder);
		if (encoder->bytes.count >= encoder->chunk_size)
			end_chunk(encoder);
	}
	encoder->watermark = max(encoder->watermark, round->watermark);
}

void encoder_flush(struct encoder *encoder)
{
	if (encoder->watermark > encoder->encoded)
		put_slice(encoder, encoder->watermark);
	end_chunk(encoder);
}

u64 encoder_pending_ns(const struct encoder *encoder)
{
	return encoder->watermark - encoder->start;
}

void encoder_split(struct encoder *encoder, u32 count, u64 watermark)
{
	encoder_put(encoder, &(struct round){ .watermark = watermark });
	encoder_flush(encoder);
	encoder->is_lane = true;
	encoder->nr_split = count;
	while (encoder->lanes.count < count)
		vec_push(&encoder->lanes, encoder_new(0, NULL, NULL));
	vec_for_each(item, &encoder->lanes) {
		struct encoder *lane = *item;

		lane->is_lane = true;
		lane->chunk_size = encoder->chunk_size;
		lane->start = lane->encoded = encoder->watermark;
		lane->watermark = encoder->watermark;
	}
}

struct encoder *encoder_lane(struct encoder *encoder, u32 lane)
{
	return lane < encoder->nr_split ? encoder->lanes.items[lane] : encoder;
}

/* Take the held chunk that the file must have next. NULL if none is left. */
static struct chunk *take_earliest(struct encoder *encoder)
{
	struct encoder *owner = NULL;
	struct chunk *chunk = NULL;

	for (u32 i = 0; i <= encoder->nr_split; i++) {
		struct encoder *lane = encoder_lane(encoder, i);

		if (!lane->held.count ||
		    (chunk && chunk->start <= lane->held.items[0]->start))
			continue;
		owner = lane;
		chunk = lane->held.items[0];
		chunk->lane = i;
	}
	if (owner)
		vec_remove(&owner->held, chunk);
	return chunk;
}

void encoder_join(struct encoder *encoder)
{
	struct chunk *chunk, *next;

	vec_for_each(lane, &encoder->lanes)
		encoder->watermark =
			max(encoder->watermark, (*lane)->watermark);
	encoder_flush(encoder);
	for (chunk = take_earliest(encoder); chunk; chunk = next) {
		next = take_earliest(encoder);
		if (next) {
			chunk->flags |= CHUNK_WITH_NEXT;
			next->flags |= CHUNK_WITH_PREVIOUS;
		}
		encoder->sink(encoder->context, chunk);
	}
	encoder->is_lane = false;
	encoder->nr_split = 0;
}

void encoder_free(struct encoder *encoder)
{
	vec_for_each(lane, &encoder->lanes)
		encoder_free(*lane);
	vec_free(&encoder->lanes);
	vec_free(&encoder->held);
	ZSTD_freeCCtx(encoder->zstd);
	vec_free(&encoder->bytes);
	vec_free(&encoder->tags);
	vec_free(&encoder->data);
	vec_free(&encoder->words);
	vec_free(&encoder->runs);
	free(encoder);
}
