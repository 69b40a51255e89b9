// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/codec.h"

void decoder_start(struct decoder *decoder, const u8 *payload, size_t size,
		   u64 start)
{
	decoder->cursor = (struct cursor){ payload, payload + size, false };
	decoder->watermark = start;
	memset(&decoder->predictor, 0, sizeof(decoder->predictor));
	memset(decoder->hashes, 0, sizeof(decoder->hashes));
}

static bool is_call(u8 kind)
{
	return kind <= EVENT_TAIL;
}

static inline void get_fields(struct cursor *cursor, u8 fields,
			      struct coding_state *state, struct guess *guess)
{
	if (fields & FIELD_THREAD) {
		state->process = cursor_varint(cursor);
		state->tid = cursor_varint(cursor);
		state->cpu = cursor_varint(cursor);
	}
	if (fields & FIELD_FUNCTION)
		guess->function = cursor_varint(cursor) - 1;
	if (fields & FIELD_SHAPE) {
		u64 shape = cursor_varint(cursor);

		guess->kind = shape;
		guess->flags = shape >> 8;
	}
	if (fields & FIELD_STACK)
		guess->stack_step = unzigzag(cursor_varint(cursor));
	if (fields & FIELD_AUX)
		guess->aux = cursor_varint(cursor) - 1;
}

static inline bool is_plain(const struct guess *guess, size_t nr_functions)
{
	return is_call(guess->kind) && !(guess->flags & EVENT_HAS_DATA) &&
	       guess->function < nr_functions &&
	       (guess->kind != EVENT_TAIL || guess->aux == NO_FUNCTION ||
		guess->aux < nr_functions);
}

static struct event_data *get_data(struct decoder *decoder, struct event *event)
{
	u64 size = cursor_varint(&decoder->cursor);
	const u8 *bytes = cursor_take(&decoder->cursor, size);
	struct event_data *data;

	if (!bytes || size > EVENT_DATA_MAX)
		return NULL;
	event->aux = decoder->data.count;
	decoder->data.count += sizeof(*data) + round_up(size, sizeof(u64));
	vec_reserve(&decoder->data, decoder->data.count);
	data = (struct event_data *)(decoder->data.items + event->aux);
	data->size = size;
	memcpy(data->bytes, bytes, size);
	return data;
}

static bool check_gap(const struct catalog *catalog, struct event_data *data)
{
	struct gap *gap = (struct gap *)data->bytes;

	if (data->size < offsetof(struct gap, earlier_ns))
		return false;
	if (gap->object >= catalog->objects.count)
		gap->object = UINT32_MAX;
	return true;
}

/* Whether an event that is not plain has what its kind promises. */
static bool check_event(const struct catalog *catalog, struct event *event,
			struct event_data *data)
{
	if (event->function >= catalog->functions.count)
		event->function = NO_FUNCTION;

	switch (event->kind) {
	case EVENT_ENTER:
	case EVENT_EXIT:
	case EVENT_TAIL:
		return event->function != NO_FUNCTION && data &&
		       !(data->size % sizeof(u64));
	case EVENT_FUNCTION_OFF:
	case EVENT_FUNCTION_ON:
		return event->function != NO_FUNCTION;
	case EVENT_CUSTOM:
		return data;
	case EVENT_TYPED:
		return data && data->size >= sizeof(u64);
	case EVENT_GAP:
		return data && check_gap(catalog, data);
	case EVENT_HIDDEN:
		return data &&
		       data->size >= offsetof(struct hidden_calls, doubt);
	case EVENT_SUMMARY:
		return data && event->function != NO_FUNCTION;
	case EVENT_SAMPLE:
		return !data;
	case EVENT_SLEPT:
	case EVENT_ASLEEP:
		return data && data->size >= sizeof(struct sleep);
	case EVENT_WAKING:
		return data && data->size >= sizeof(struct waking);
	case EVENT_TURN:
		return data && data->size >= sizeof(struct turn);
	case EVENT_THROTTLE:
		return data && data->size >= sizeof(struct quota);
	default:
		return true;
	}
}

/* Returns whether to keep the event: not if a later version added its kind. */
static bool finish_event(struct decoder *decoder, struct event *event)
{
	struct event_data *data = NULL;

	if (event->flags & EVENT_HAS_DATA) {
		data = get_data(decoder, event);
		decoder->cursor.failed |= !data;
	}
	decoder->cursor.failed |= !check_event(decoder->catalog, event, data);
	return event->kind < NR_EVENT_KINDS;
}

/* Decode @count events to @event. Returns the end of those that it kept. */
static struct event *get_run(struct decoder *decoder, struct event *event,
			     size_t count)
{
	size_t nr_functions = decoder->catalog->functions.count;
	struct coding_state state = decoder->predictor.state;
	struct cursor cursor = decoder->cursor;

	state.time = decoder->watermark;
	while (count--) {
		size_t slot = history_slot(state.history);
		struct guess *guess = &decoder->predictor.guesses[slot];
		u64 step = cursor_byte(&cursor);

		if (unlikely(step >= TAG_FIELDS)) {
			u8 fields = step;

			step = cursor_varint(&cursor);
			get_fields(&cursor, fields, &state, guess);
			decoder->hashes[slot] =
				event_hash(guess->function, guess->kind);
			guess->is_plain = is_plain(guess, nr_functions);
			if (state.process >=
				    decoder->catalog->processes.count ||
			    step > TIME_MAX || state.time + step > TIME_MAX)
				cursor.failed = true;
		} else if (unlikely(step >= TAG_LONG)) {
			step = (step - TAG_LONG) << 8 | cursor_byte(&cursor);
		}
		state.time += step;
		state.stack += guess->stack_step;
		state.history =
			history_add(state.history, decoder->hashes[slot]);
		*event = (struct event){
			.time = state.time,
			.function = guess->function,
			.process = state.process,
			.tid = state.tid,
			.stack = state.stack,
			.aux = guess->aux,
			.cpu = state.cpu,
			.kind = guess->kind,
			.flags = guess->flags,
		};
		if (likely(guess->is_plain || is_plain(guess, nr_functions))) {
			event++;
			continue;
		}
		decoder->cursor = cursor;
		event += finish_event(decoder, event);
		cursor = decoder->cursor;
	}
	decoder->cursor = cursor;
	decoder->predictor.state = state;
	return event;
}

/* Returns the time of the latest event. */
static u64 get_runs(struct decoder *decoder)
{
	struct cursor *cursor = &decoder->cursor;
	u64 nr_runs = cursor_varint(cursor), latest = decoder->watermark;

	decoder->events.count = decoder->runs.count = decoder->data.count = 0;
	for (; nr_runs && !cursor->failed; nr_runs--) {
		size_t used = decoder->events.count;
		u64 count = cursor_varint(cursor);
		struct event *first;

		if (!count || count > SLICE_MAX_EVENTS - used ||
		    count > (u64)(cursor->end - cursor->at) ||
		    !decoder->catalog->processes.count) {
			cursor->failed = true;
			break;
		}
		vec_reserve(&decoder->events, used + count);
		first = decoder->events.items + used;
		count = get_run(decoder, first, count) - first;
		decoder->events.count += count;
		vec_push(&decoder->runs, (struct batch){ .count = count });
		latest = max(latest, decoder->predictor.state.time);
	}
	return latest;
}

int decoder_next(struct decoder *decoder, struct batch *batch)
{
	struct round round = {};
	u64 latest, step;
	size_t used = 0;

	if (!cursor_has_more(&decoder->cursor))
		return 0;
	latest = get_runs(decoder);
	step = cursor_varint(&decoder->cursor);
	if (latest > TIME_MAX || step > TIME_MAX - latest)
		decoder->cursor.failed = true;
	if (decoder->cursor.failed)
		return -EBADMSG;
	decoder->watermark = latest + step;

	vec_for_each(run, &decoder->runs) {
		run->events = decoder->events.items + used;
		run->data = decoder->data.items;
		used += run->count;
	}
	round.batches = decoder->runs.items;
	round.nr_batches = decoder->runs.count;
	merge_round(&decoder->merger, &round, batch);
	return 1;
}

void decoder_release(struct decoder *decoder)
{
	vec_free(&decoder->events);
	vec_free(&decoder->runs);
	vec_free(&decoder->data);
	merger_release(&decoder->merger);
}
