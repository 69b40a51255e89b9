// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/captured.h"
#include "ctl/trace/codec.h"

void decoder_start(struct decoder *decoder, const u8 *payload, size_t size,
		   u64 start)
{
	decoder->cursor = (struct cursor){ payload, payload + size, false };
	decoder->watermark = start;
	memset(&decoder->predictor, 0, sizeof(decoder->predictor));
	memset(decoder->is_plain, 0, sizeof(decoder->is_plain));
}

static bool is_call(u8 kind)
{
	return kind <= EVENT_TAIL;
}

static void get_fields(struct cursor *cursor, u8 fields, struct event *base,
		       struct event *guess)
{
	if (fields & FIELD_THREAD) {
		base->process = cursor_varint(cursor);
		base->tid = cursor_varint(cursor);
		base->cpu = cursor_varint(cursor);
	}
	if (fields & FIELD_FUNCTION)
		guess->function = cursor_varint(cursor) - 1;
	if (fields & FIELD_SHAPE) {
		u64 shape = cursor_varint(cursor);

		guess->kind = shape;
		guess->flags = shape >> 8;
	}
	if (fields & FIELD_STACK)
		guess->stack = unzigzag(cursor_varint(cursor));
	if (fields & FIELD_AUX)
		guess->aux = cursor_varint(cursor) - 1;
}

static bool is_plain(const struct event *event, size_t nr_functions)
{
	return is_call(event->kind) &&
	       !(event->flags & (EVENT_HAS_DATA | EVENT_CAPTURED)) &&
	       event->function < nr_functions &&
	       (event->kind != EVENT_TAIL || event->aux == NO_FUNCTION ||
		event->aux < nr_functions);
}

static struct event_data *get_data(struct decoder *decoder, struct event *event)
{
	bool is_v1 = decoder->version == 1;
	struct cursor *cursor = is_v1 ? &decoder->cursor :
					&decoder->data_cursor;
	const void *bytes = NULL;
	struct event_data *data;
	u64 size;

	if (!is_v1 && event_has_registers(event))
		bytes = registers_decode(&decoder->predictor.registers, cursor,
					 decoder->predictor.history,
					 event->kind, &size);
	if (!bytes) {
		size = cursor_varint(cursor);
		bytes = cursor_take(cursor, size);
	}
	if (!bytes || cursor->failed || size > EVENT_DATA_MAX)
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
	if (gap->object >= catalog->objects.count &&
	    gap->object != UNSEEN_LIBRARY)
		gap->object = UINT32_MAX;
	return true;
}

static bool check_turn(struct event_data *data)
{
	struct turn *turn = (struct turn *)data->bytes;

	if (data->size < sizeof(*turn))
		return false;
	turn->peer.name[sizeof(turn->peer.name) - 1] = '\0';
	return true;
}

/* Whether an event that is not plain has what its kind promises. */
static bool check_event(const struct catalog *catalog, struct event *event,
			struct event_data *data)
{
	if (event->function >= catalog->functions.count)
		event->function = NO_FUNCTION;
	if (event->flags & EVENT_CAPTURED &&
	    (!data || !captured_check(catalog, data)))
		return false;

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
		return data && check_turn(data);
	case EVENT_THROTTLE:
		return data && data->size >= sizeof(struct quota);
	case EVENT_PAYLOAD:
		return data && payload_check(data);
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

static int history_shift(const struct decoder *decoder)
{
	return decoder->version == 1 ? HISTORY_SHIFT_V1 : HISTORY_SHIFT;
}

/* Make the predicted event, @step after the previous one, and move on. */
static inline void predict(union event_words *base, u64 *history, int shift,
			   const union event_words *guess, u64 step,
			   struct event *event)
{
	union event_words *words = (union event_words *)event;

	*history = (*history << shift) + guess->time;
	words->time = base->time += step;
	words->function_process =
		base->function_process + guess->function_process;
	words->tid_stack = base->tid_stack += guess->tid_stack;
	words->rest = base->rest + guess->rest;
}

/* Returns whether to keep the event. */
static bool get_event(struct decoder *decoder, struct event *event)
{
	const struct catalog *catalog = decoder->catalog;
	struct predictor *predictor = &decoder->predictor;
	size_t slot = history_slot(predictor->history);
	union event_words *guess = &predictor->guesses[slot];
	union event_words *base = &predictor->base;
	struct cursor *cursor = &decoder->cursor;
	u8 tag = cursor_byte(cursor);
	u64 step = tag;

	if (tag >= TAG_FIELDS) {
		step = cursor_varint(cursor);
		get_fields(cursor, tag, &base->event, &guess->event);
		guess->time =
			event_hash(guess->event.function, guess->event.kind);
		if (base->event.process >= catalog->processes.count ||
		    step > TIME_MAX || base->time + step > TIME_MAX)
			cursor->failed = true;
	} else if (tag >= TAG_LONG) {
		step = (step - TAG_LONG) << 8 | cursor_byte(cursor);
	}
	decoder->is_plain[slot] =
		is_plain(&guess->event, catalog->functions.count);
	predict(base, &predictor->history, history_shift(decoder), guess, step,
		event);
	return decoder->is_plain[slot] || finish_event(decoder, event);
}

/*
 * A shortcut for get_event(), where nearly all events go: decode up to @count that
 * take one byte and no data. Returns how many there were.
 */
static __attribute__((noinline)) size_t
get_plain_events(struct decoder *decoder, struct event *events, size_t count)
{
	struct predictor *predictor = &decoder->predictor;
	union event_words base = predictor->base;
	const int shift = history_shift(decoder);
	const u8 *tags = decoder->cursor.at;
	u64 history = predictor->history;
	size_t i;

	count = min(count, (size_t)(decoder->cursor.end - tags));
	for (i = 0; i < count; i++) {
		size_t slot = history_slot(history);

		if (tags[i] >= TAG_LONG || !decoder->is_plain[slot])
			break;
		predict(&base, &history, shift, &predictor->guesses[slot],
			tags[i], &events[i]);
	}
	decoder->cursor.at += i;
	predictor->base.time = base.time;
	predictor->base.tid_stack = base.tid_stack;
	predictor->history = history;
	return i;
}

/* Decode @count events to @event. Returns the end of those that it kept. */
static struct event *get_run(struct decoder *decoder, struct event *event,
			     size_t count)
{
	decoder->predictor.base.time = decoder->watermark;
	while (count--) {
		size_t nr_plain;

		event += get_event(decoder, event);
		nr_plain = get_plain_events(decoder, event, count);
		event += nr_plain;
		count -= nr_plain;
	}
	return event;
}

/* Returns the time of the latest event. */
static u64 get_runs(struct decoder *decoder)
{
	struct cursor *cursor = &decoder->cursor;
	u64 nr_runs = cursor_varint(cursor), latest = decoder->watermark;
	size_t most = decoder->version == 1 ? SLICE_MAX_EVENTS_V1 :
					      SLICE_MAX_EVENTS;

	decoder->events.count = decoder->runs.count = decoder->data.count = 0;
	for (; nr_runs && !cursor->failed; nr_runs--) {
		size_t used = decoder->events.count;
		u64 count = cursor_varint(cursor);
		struct event *first;

		if (!count || count > most - used ||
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
		latest = max(latest, decoder->predictor.base.time);
	}
	return latest;
}

static void find_data(struct decoder *decoder)
{
	struct cursor *cursor = &decoder->cursor;
	const u8 *data = cursor_take(cursor, cursor_varint(cursor));

	if (data)
		decoder->data_cursor =
			(struct cursor){ data, cursor->at, false };
}

int decoder_next(struct decoder *decoder, struct batch *batch)
{
	struct round round = {};
	u64 latest, step;
	size_t used = 0;

	if (!cursor_has_more(&decoder->cursor))
		return 0;
	if (decoder->version > 1)
		find_data(decoder);
	latest = get_runs(decoder);
	step = cursor_varint(&decoder->cursor);
	if (latest > TIME_MAX || step > TIME_MAX - latest)
		decoder->cursor.failed = true;
	if (decoder->cursor.failed)
		return -EBADMSG;
	decoder->watermark = latest + step;

	vec_for_each(run, &decoder->runs) {
		run->events = decoder->events.items + used;
		run->data = decoder->data.count ? decoder->data.items : NULL;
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
