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
	chunk_sink_t *sink;
	void *context;
	size_t chunk_size;
	/* The watermarks at the start of the chunk, of its last slice, and now. */
	u64 start;
	u64 encoded;
	u64 watermark;
	struct bytes bytes;
	VEC(struct run) runs;
	struct predictor predictor;
};

struct encoder *encoder_new(u64 room, chunk_sink_t *sink, void *context)
{
	struct encoder *encoder = xcalloc(1, sizeof(*encoder));
	u64 size = min(room / CHUNKS_IN_ROOM, CHUNK_LARGEST);

	encoder->sink = sink;
	encoder->context = context;
	encoder->chunk_size = max(size, CHUNK_SMALLEST);
	return encoder;
}

static u8 *reserve(struct encoder *encoder, const u8 *at, size_t size)
{
	struct bytes *bytes = &encoder->bytes;

	bytes->count = at - bytes->items;
	vec_reserve(bytes, bytes->count + size);
	return bytes->items + bytes->count;
}

static inline u8 *put_step(u8 *at, u64 step)
{
	if (likely(step < TAG_LONG)) {
		*at = step;
		return at + 1;
	}
	at[0] = TAG_LONG | step >> 8;
	at[1] = step;
	return at + 2;
}

/* Spell out how @event differs from @guess, and correct that. */
static inline u8 *put_fields(u8 *at, struct coding_state *state,
			     struct guess *guess, const struct event *event)
{
	u32 aux = event->flags & EVENT_HAS_DATA ? 0 : event->aux;
	u32 stack_step = event->stack - state->stack;
	u64 time = max(event->time, state->time);
	u8 *tag = at, fields = TAG_FIELDS;

	at = varint_store(at + 1, time - state->time);
	state->time = time;
	if (event->tid != state->tid || event->process != state->process ||
	    event->cpu != state->cpu) {
		fields |= FIELD_THREAD;
		at = varint_store(at, state->process = event->process);
		at = varint_store(at, state->tid = event->tid);
		at = varint_store(at, state->cpu = event->cpu);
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
	if (stack_step != guess->stack_step) {
		fields |= FIELD_STACK;
		guess->stack_step = stack_step;
		at = varint_store(at, zigzag(stack_step));
	}
	if (aux != guess->aux) {
		fields |= FIELD_AUX;
		guess->aux = aux;
		at = varint_store(at, (u32)(aux + 1));
	}
	*tag = fields;
	return at;
}

static inline bool is_guessed(const struct coding_state *state,
			      const struct guess *guess,
			      const struct event *event)
{
	return event->function == guess->function &&
	       event->kind == guess->kind && event->flags == guess->flags &&
	       event->stack - state->stack == guess->stack_step &&
	       event->aux == guess->aux && event->tid == state->tid &&
	       event->process == state->process && event->cpu == state->cpu &&
	       event->time - state->time < LONG_STEP_LIMIT;
}

/* Returns where the run ends, or NULL if its data overfills the chunk. */
static u8 *put_run(struct encoder *encoder, u8 *at, const struct run *run)
{
	const struct event *event = run->rest.events, *end = event + run->count;
	struct coding_state state = encoder->predictor.state;

	at = reserve(encoder, at, (run->count + 1) * EVENT_ROOM);
	at = varint_store(at, run->count);
	state.time = encoder->encoded;
	for (; event < end; event++) {
		struct guess *guess =
			&encoder->predictor.guesses[history_slot(state.history)];
		const struct event_data *data;
		size_t size;

		if (likely(is_guessed(&state, guess, event))) {
			at = put_step(at, event->time - state.time);
			state.time = event->time;
		} else {
			at = put_fields(at, &state, guess, event);
		}
		state.stack = event->stack;
		state.history =
			history_add(state.history,
				    event_hash(event->function, event->kind));
		if (likely(!(event->flags & EVENT_HAS_DATA)))
			continue;

		data = event_data(&run->rest, event);
		size = min(data->size, EVENT_DATA_MAX);
		at = reserve(encoder, at, size + (end - event) * EVENT_ROOM);
		at = mempcpy(varint_store(at, size), data->bytes, size);
		if (encoder->bytes.count > CHUNK_MAX_SIZE)
			return NULL;
	}
	encoder->predictor.state = state;
	return at;
}

/* Encode the runs' shares. Fails, adding nothing, if they take too much room. */
static bool put_slice(struct encoder *encoder, u64 watermark)
{
	struct bytes *bytes = &encoder->bytes;
	size_t before = bytes->count, nr_runs = 0, nr_events = 0;
	u64 latest = encoder->encoded;
	u8 *at;

	vec_for_each(run, &encoder->runs) {
		nr_runs += run->count > 0;
		nr_events += run->count;
	}
	if (nr_events > SLICE_MAX_EVENTS)
		return false;

	vec_reserve(bytes, before + 2 * VARINT_MAX);
	at = varint_store(bytes->items + before, nr_runs);
	vec_for_each(run, &encoder->runs) {
		if (!run->count || !at)
			continue;
		at = put_run(encoder, at, run);
		latest = max(latest, encoder->predictor.state.time);
	}
	if (!at || (nr_events > 1 && (size_t)(at - bytes->items) - before >
					     4 * encoder->chunk_size)) {
		bytes->count = before;
		return false;
	}
	encoder->encoded = max(watermark, latest);
	encoder->watermark = max(encoder->watermark, encoder->encoded);
	at = varint_store(at, encoder->encoded - latest);
	bytes->count = at - bytes->items;
	return true;
}

/* How many of the first @limit events are before @time, or also at it. */
static size_t count_before(const struct batch *batch, size_t limit, u64 time,
			   bool inclusive)
{
	size_t low = 0, high = min(batch->count, limit);

	while (low < high) {
		size_t middle = (low + high) / 2;
		u64 found = batch->events[middle].time;

		if (found < time || (inclusive && found == time))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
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
	vec_for_each(run, &encoder->runs)
		if (first_full && run != first_full)
			run->count = count_before(&run->rest, quota, cut,
						  run < first_full);
	return cut;
}

static void drop_slice(struct encoder *encoder)
{
	size_t kept = 0;

	vec_for_each(run, &encoder->runs) {
		run->rest.events += run->count;
		run->rest.count -= run->count;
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
	bytes->count = 0;
	encoder->sink(encoder->context, chunk);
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
		size_t quota = events / min(encoder->runs.count, 16) + 1;

		if (!put_slice(encoder, cut_slice(encoder, quota))) {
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

void encoder_free(struct encoder *encoder)
{
	vec_free(&encoder->bytes);
	vec_free(&encoder->runs);
	free(encoder);
}
