// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/queue.h>

#include "ctl/analysis/calls/calls.h"
#include "ctl/analysis/calls/clues.h"
#include "ctl/record/drain/spans.h"
#include "ctl/trace/merge.h"

/* Shows the registers that event.h describes. */
#define SIGNATURE                                     \
	"A0:4:span{6:threadu0,32;9:queued_nsu64,64;)" \
	"6:thread5:pid_tu0,32;"

#define EVERY_PROCESS UINT32_MAX

struct track {
	struct tracks *home;
	u32 tid;
	u64 start;
	/* The labels of its entry's values, by their low bits. */
	u64 labels;
	/* Where it is listed: by its key, or by the call that it waits for. */
	struct map *map;
	u64 key;
	/* In the list of busy ones, the oldest first. */
	TAILQ_ENTRY(track) link;
};

/* Those of one span in one process. */
struct tracks {
	const struct span *span;
	u32 process;
	VEC(struct track *) all;
	VEC(struct track *) free;
	struct map by_key;
	struct map by_start;
	struct map by_end;
	/* By thread: a u64 with the time at which it last ended one. */
	struct map last_ends;
};

struct process_tracks {
	u32 next_tid;
	struct tracks of[MAX_SPAN_SPECS];
};

/* Where a span's START or END has its key. */
struct key {
	/* NO_LABEL if it is the thread's id. */
	u32 label;
	enum capture_side side;
};

/* One of a span's functions is off in a process, by one of its switches. */
struct outage {
	u32 process;
	u32 function;
	unsigned int which;
};

struct span {
	u32 function;
	struct key start;
	struct key end;
	VEC(struct outage) outages;
};

struct spans {
	struct captures *captures;
	struct span all[MAX_SPAN_SPECS];
	struct merger merger;
	struct calls *calls;
	struct map processes;
	TAILQ_HEAD(, track) busy;
	u32 nr_busy;

	/* No event that is added from here on is earlier. */
	u64 now;
	VEC(struct event) events;
	struct bytes data;
	struct bytes values;
	VEC(struct batch) batches;
	struct round round;
};

#define for_each_bit(index, bits)                             \
	for (u32 __left = (bits), index;                      \
	     __left && (index = __builtin_ctz(__left), true); \
	     __left &= __left - 1)

static struct tracks *tracks_of(struct spans *spans, u32 process, u32 index)
{
	struct process_tracks *all =
		map_get_or_add(&spans->processes, process, sizeof(*all));

	all->of[index].span = &spans->all[index];
	all->of[index].process = process;
	return &all->of[index];
}

static struct event *emit(struct spans *spans, u64 time, enum event_kind kind,
			  u32 function, u32 process)
{
	spans->now = max(spans->now, time);
	vec_push(&spans->events, (struct event){ .time = spans->now,
						 .function = function,
						 .process = process,
						 .cpu = NO_CPU,
						 .kind = kind });
	return vec_last(&spans->events);
}

static void put_size(struct bytes *out, u64 size)
{
	bytes_put(out, &size, sizeof(size));
}

/* Put them into spans->values, and return their size. */
static size_t gather_values(struct spans *spans, struct track *track,
			    const struct call *call)
{
	struct clues identity __cleanup(clues_release) = {};

	spans->values.count = 0;
	call_identify(call, &identity);
	vec_for_each(clue, &identity.list) {
		u64 bit = UINT64_C(1) << clue->value->label % 64;

		if (!(track->labels & bit) &&
		    spans->values.count <= FETCH_ALL_TEXT)
			captured_put(&spans->values, clue->value,
				     clue->value->bytes);
		track->labels |= bit;
	}
	return spans->values.count;
}

/* An entry or an exit on @track, with those of @call's values that it lacks. */
static void emit_call(struct spans *spans, struct track *track,
		      enum event_kind kind, const struct call *call,
		      const void *registers, size_t size)
{
	struct event *event =
		emit(spans, kind == EVENT_ENTER ? call->start : call->end, kind,
		     track->home->span->function, call->process);
	u64 list_size = gather_values(spans, track, call);

	event->tid = track->tid;
	/* No true stack pointer is odd. */
	event->stack = 2 * track->tid + 1;
	event->flags = EVENT_HAS_DATA | (list_size ? EVENT_CAPTURED : 0);
	event->aux = spans->data.count;
	if (list_size)
		put_size(&spans->data, 2 * sizeof(u64) + size + list_size);
	put_size(&spans->data, size);
	bytes_put(&spans->data, registers, size);
	if (!list_size)
		return;
	put_size(&spans->data, list_size);
	bytes_put(&spans->data, spans->values.items, list_size);
}

static void unlist(struct track *track)
{
	if (track->map)
		map_remove(track->map, track->key);
	track->map = NULL;
}

static void put_track(struct spans *spans, struct track *track)
{
	unlist(track);
	TAILQ_REMOVE(&spans->busy, track, link);
	spans->nr_busy--;
	vec_push(&track->home->free, track);
}

static void abandon(struct spans *spans, struct track *track)
{
	emit(spans, 0, EVENT_THREAD_END, NO_FUNCTION, track->home->process)
		->tid = track->tid;
	put_track(spans, track);
}

static void list(struct spans *spans, struct track *track, struct map *map,
		 u64 key)
{
	struct track *earlier = map_get(map, key);

	if (earlier)
		abandon(spans, earlier);
	unlist(track);
	track->map = map;
	track->key = key;
	map_put(map, key, track);
}

static struct track *get_track(struct spans *spans, struct tracks *home)
{
	struct process_tracks *process =
		map_get(&spans->processes, home->process);
	struct catalog *catalog = spans->captures->catalog;
	struct track *track;

	if (spans->nr_busy == MAX_OPEN_SPANS)
		abandon(spans, TAILQ_FIRST(&spans->busy));
	if (home->free.count) {
		track = home->free.items[--home->free.count];
	} else {
		track = xcalloc(1, sizeof(*track));
		track->home = home;
		track->tid = FIRST_SPAN_TID + process->next_tid++;
		vec_push(&home->all, track);
		catalog_name_thread(
			catalog, home->process, track->tid,
			catalog->functions.items[home->span->function].symbol);
	}
	TAILQ_INSERT_TAIL(&spans->busy, track, link);
	spans->nr_busy++;
	return track;
}

/* Without an end's key, its start could be paired with a later end. So spoil them all. */
static void note_missed(struct spans *spans, const struct tracks *home)
{
	emit(spans, 0, EVENT_FUNCTION_OFF, home->span->function, home->process)
		->aux = CHANGE_BY_PRESSURE;
	emit(spans, 0, EVENT_FUNCTION_ON, home->span->function, home->process)
		->aux = CHANGE_BY_PRESSURE;
}

/* False if @call has none. */
static bool find_key(const struct call *call, struct key where, u64 *key)
{
	const struct captured *value =
		captured_find(call_captured(call), where.label);

	*key = value ? captured_hash(value) : call->tid;
	return value ? !captured_is_null(value) : where.label == NO_LABEL;
}

static void open_track(struct spans *spans, struct track *track,
		       const struct call *call)
{
	struct tracks *home = track->home;
	u64 key;

	if (find_key(call, home->span->start, &key))
		list(spans, track, &home->by_key, key);
	else
		abandon(spans, track);
}

static void start_span(struct spans *spans, struct tracks *home,
		       const struct call *call)
{
	struct track *track = get_track(spans, home);
	u64 tid = call->tid;

	track->labels = 0;
	emit_call(spans, track, EVENT_ENTER, call, &tid, sizeof(tid));
	track->start = spans->now;
	if (home->span->start.side == SIDE_ENTRY)
		open_track(spans, track, call);
	else
		list(spans, track, &home->by_start, (uintptr_t)call);
}

/* At once, since END may free what the key points to, for another START to use. */
static void claim_span(struct spans *spans, struct tracks *home,
		       const struct call *call)
{
	const struct captured *value =
		captured_find(call_captured(call), home->span->end.label);
	struct track *track = NULL;
	u64 key;

	if (find_key(call, home->span->end, &key))
		track = map_get(&home->by_key, key);
	else if (!value || value->type == CAPTURED_MISSED)
		note_missed(spans, home);
	if (track)
		list(spans, track, &home->by_end, (uintptr_t)call);
}

static void end_span(struct spans *spans, struct track *track,
		     const struct call *call)
{
	u64 *last = map_get_or_add(&track->home->last_ends, call->tid,
				   sizeof(*last));
	struct span_end end = { call->tid, *last - min(*last, track->start) };

	emit_call(spans, track, EVENT_EXIT, call, &end, sizeof(end));
	*last = spans->now;
	put_track(spans, track);
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct spans *spans = context;
	const struct capture_plan *plan =
		captures_of(spans->captures, call->function);

	if (likely(!plan))
		return;
	spans->now = max(spans->now, call->start);
	for_each_bit(i, plan->ends)
		if (spans->all[i].end.side == SIDE_ENTRY)
			claim_span(spans, tracks_of(spans, call->process, i),
				   call);
	for_each_bit(i, plan->starts)
		start_span(spans, tracks_of(spans, call->process, i), call);
}

/* A USDT probe has no duration. A function that has none leaves its span with none. */
static bool ends_in_time(const struct spans *spans, const struct call *call)
{
	return call_is_complete(call) ||
	       (call->outcome == CALL_ENTRY_ONLY &&
		captures_of(spans->captures, call->function)->is_usdt);
}

static void close_end(struct spans *spans, struct tracks *home,
		      const struct call *call)
{
	struct track *track;

	if (home->span->end.side == SIDE_EXIT && call_is_complete(call))
		claim_span(spans, home, call);
	track = map_get(&home->by_end, (uintptr_t)call);
	if (track && ends_in_time(spans, call))
		end_span(spans, track, call);
	else if (track)
		abandon(spans, track);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct spans *spans = context;
	const struct capture_plan *plan =
		captures_of(spans->captures, call->function);

	/* Once its process has ended, it has no tracks. */
	if (likely(!plan) || !map_get(&spans->processes, call->process))
		return;
	spans->now = max(spans->now, call->end);
	for_each_bit(i, plan->ends)
		close_end(spans, tracks_of(spans, call->process, i), call);
	for_each_bit(i, plan->starts) {
		struct track *track =
			map_get(&tracks_of(spans, call->process, i)->by_start,
				(uintptr_t)call);

		if (track)
			open_track(spans, track, call);
	}
}

/* A span is off while either of its functions is. */
static void mirror_switch(struct spans *spans, struct span *span,
			  const struct event *event)
{
	struct outage own = { event->flags & EVENT_ALL_PROCESSES ?
				      EVERY_PROCESS :
				      event->process,
			      event->function, function_switch(event) };
	bool is_off = event->kind == EVENT_FUNCTION_OFF, stays_off = false;
	struct event *copy;

	vec_keep(other, &span->outages, memcmp(other, &own, sizeof(own)) != 0);
	vec_for_each(other, &span->outages)
		stays_off |= other->process == own.process &&
			     other->which == own.which;
	if (is_off)
		vec_push(&span->outages, own);
	if (stays_off)
		return;
	copy = emit(spans, event->time, event->kind, span->function,
		    event->process);
	copy->flags = event->flags;
	copy->aux = event->aux;
}

static void end_process(struct spans *spans, u32 process)
{
	struct process_tracks *all = map_remove(&spans->processes, process);

	for (u32 i = 0; i < MAX_SPAN_SPECS; i++)
		vec_keep(outage, &spans->all[i].outages,
			 outage->process != process);
	for (u32 i = 0; all && i < MAX_SPAN_SPECS; i++) {
		struct tracks *home = &all->of[i];

		vec_for_each(track, &home->all) {
			if ((*track)->map)
				put_track(spans, *track);
			free(*track);
		}
		vec_free(&home->all);
		vec_free(&home->free);
		map_release(&home->by_key, NULL);
		map_release(&home->by_start, NULL);
		map_release(&home->by_end, NULL);
		map_release(&home->last_ends, free);
	}
	free(all);
}

static void end_thread(struct spans *spans, u32 process, u32 tid)
{
	struct process_tracks *all = map_get(&spans->processes, process);

	for (u32 i = 0; all && i < MAX_SPAN_SPECS; i++)
		free(map_remove(&all->of[i].last_ends, tid));
}

static void on_other(void *context, const struct event *event,
		     const struct event_data *data)
{
	struct spans *spans = context;
	const struct capture_plan *plan =
		captures_of(spans->captures, event->function);

	if (event->kind == EVENT_PROCESS_END)
		end_process(spans, event->process);
	else if (event->kind == EVENT_THREAD_END)
		end_thread(spans, event->process, event->tid);
	else if (plan && (event->kind == EVENT_FUNCTION_OFF ||
			  event->kind == EVENT_FUNCTION_ON))
		for_each_bit(i, plan->starts | plan->ends)
			mirror_switch(spans, &spans->all[i], event);
}

static struct key key_of(struct captures *captures, u32 capture)
{
	const struct expression *expression =
		captures->options->captures.items[capture].expressions.items;

	if (!expression)
		return (struct key){ NO_LABEL, SIDE_ENTRY };
	return (struct key){ captures_label(captures, expression),
			     operand_is_result(&expression->value) };
}

struct spans *spans_new(struct captures *captures)
{
	static const struct calls_ops ops = { .enter = on_enter,
					      .close = on_close,
					      .other = on_other };
	const struct record_options *options = captures->options;
	struct catalog *catalog = captures->catalog;
	struct spans *spans;
	u32 object;

	if (!options->spans.count)
		return NULL;
	spans = xcalloc(1, sizeof(*spans));
	spans->captures = captures;
	spans->calls = calls_new(&ops, spans);
	TAILQ_INIT(&spans->busy);
	object = catalog_add_object(catalog, SPANS_OBJECT, NULL, false);
	for (u32 i = 0; i < options->spans.count; i++) {
		const struct span_spec *spec = &options->spans.items[i];
		struct span *span = &spans->all[i];

		span->function =
			catalog_add_function(catalog, object, 0, i, spec->name);
		catalog_describe_function(catalog, span->function, NULL, 0,
					  SIGNATURE);
		span->start = key_of(captures, spec->start);
		span->end = key_of(captures, spec->end);
	}
	return spans;
}

void spans_free(struct spans *spans)
{
	if (!spans)
		return;
	calls_free(spans->calls);
	while (spans->processes.count)
		end_process(spans, map_next(&spans->processes, NULL)->key);
	map_release(&spans->processes, NULL);
	for (u32 i = 0; i < MAX_SPAN_SPECS; i++)
		vec_free(&spans->all[i].outages);
	merger_release(&spans->merger);
	vec_free(&spans->events);
	vec_free(&spans->data);
	vec_free(&spans->values);
	vec_free(&spans->batches);
	free(spans);
}

const struct round *spans_pass(struct spans *spans, const struct round *round)
{
	struct batch merged;

	spans->events.count = spans->data.count = spans->batches.count = 0;
	merge_round(&spans->merger, round, &merged);
	calls_feed(spans->calls, &merged);
	spans->now = max(spans->now, round->watermark);
	if (!spans->events.count)
		return round;

	for (size_t i = 0; i < round->nr_batches; i++)
		vec_push(&spans->batches, round->batches[i]);
	vec_push(&spans->batches,
		 (struct batch){ spans->events.items, spans->events.count,
				 spans->data.items });
	spans->round = (struct round){ spans->batches.items,
				       spans->batches.count, round->watermark };
	return &spans->round;
}
