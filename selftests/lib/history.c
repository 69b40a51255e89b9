// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/analysis/open.h"
#include "ctl/trace/codec.h"
#include "ctl/trace/writer.h"
#include "selftests/lib/check.h"
#include "selftests/lib/history.h"

#define THREADS	  3
#define CPUS	  4
#define MAX_DEPTH 40

struct open_call {
	u32 function;
	u64 start;
	bool tail_called;
	bool saw_loss;
};

struct model_thread {
	struct open_call calls[MAX_DEPTH];
	size_t depth;
	u64 last;
	u16 cpu;
};

struct model {
	struct history *history;
	struct synth *synth;
	unsigned int features;
	struct model_thread threads[THREADS];
	struct model_thread *thread;
	u64 now;
};

static const char *const names[HISTORY_FUNCTIONS] = {
	"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l",
};

u64 history_random(struct history *history, u64 limit)
{
	u64 value = history->random += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return (value ^ value >> 32) % limit;
}

static u64 roll(struct model *model, u64 limit)
{
	return history_random(model->history, limit);
}

/* Time passes until the thread's next event. */
static u64 tick(struct model *model)
{
	struct model_thread *thread = model->thread;

	model->now += 1 + roll(model, roll(model, 20) ? 60 : 20000);
	if (thread->depth)
		model->history->truth[thread->calls[thread->depth - 1].function]
			.self_ns += model->now - thread->last;
	thread->last = model->now;
	return model->now;
}

static void add_data(struct model *model, size_t size)
{
	u8 data[256];

	for (size_t i = 0; i < size; i++)
		data[i] = roll(model, 256);
	synth_data(model->synth, data, size);
}

static void enter(struct model *model, u32 function, bool tail_called)
{
	struct model_thread *thread = model->thread;
	u64 time = tick(model);

	synth_enter(model->synth, time, names[function]);
	if (model->features & WITH_DATA && function < 2)
		add_data(model, function ? 8 : 112);
	thread->calls[thread->depth++] =
		(struct open_call){ function, time, tail_called, false };
	model->history->truth[function].calls++;
}

/* Take off the innermost call and those that tail-called it. */
static void pop(struct model *model, enum call_outcome outcome)
{
	struct model_thread *thread = model->thread;
	const struct open_call *call;

	do {
		struct function_stats *truth;
		bool recursive = false;

		call = &thread->calls[--thread->depth];
		truth = &model->history->truth[call->function];
		for (size_t i = 0; i < thread->depth; i++)
			recursive |= thread->calls[i].function ==
				     call->function;
		if (!recursive)
			truth->total_ns += thread->last - call->start;

		if (call->saw_loss)
			truth->spans_loss++;
		else if (outcome == CALL_UNWOUND)
			truth->unwound++;
		else if (outcome == CALL_UNFINISHED)
			truth->unfinished++;
		else
			histogram_add(&truth->durations,
				      thread->last - call->start);
	} while (call->tail_called);
}

static void leave(struct model *model)
{
	if (roll(model, 10)) {
		synth_exit(model->synth, tick(model));
		if (model->features & WITH_DATA && !roll(model, 8))
			add_data(model, 32);
	} else {
		synth_follow(model->synth, tick(model));
		synth_exit(model->synth, tick(model));
	}
	pop(model, CALL_RETURNED);
}

/* The catcher calls on or returns, which shows that the others are gone. */
static void unwind(struct model *model)
{
	for (u64 count = 1 + roll(model, 4); count && model->thread->depth;
	     count--) {
		synth_unwind(model->synth, 1);
		pop(model, CALL_UNWOUND);
	}
	if (model->thread->depth && roll(model, 2))
		leave(model);
	else
		enter(model, roll(model, HISTORY_FUNCTIONS), false);
}

/* The thread's innermost call returns unseen. */
static void lose(struct model *model)
{
	u64 start = tick(model);

	for (int i = 0; i < THREADS; i++)
		for (size_t j = 0; j < model->threads[i].depth; j++)
			model->threads[i].calls[j].saw_loss = true;
	synth_gap(model->synth, start, tick(model), GAP_LOST, 1);
	model->history->lost++;
	synth_unwind(model->synth, 1);
	pop(model, CALL_SPANS_LOSS);
}

static void step(struct model *model)
{
	u32 function = roll(model, HISTORY_FUNCTIONS);
	size_t depth = model->thread->depth;
	u64 choice = roll(model, 1000);

	if (!depth || (choice < 450 && depth < MAX_DEPTH)) {
		enter(model, function, false);
	} else if (choice < 520 && depth < MAX_DEPTH) {
		synth_tail(model->synth, tick(model), names[function]);
		enter(model, function, true);
	} else if (choice < 535 && model->features & WITH_UNWINDS) {
		unwind(model);
	} else if (choice >= 535 && choice < 545 &&
		   model->features & WITH_DATA) {
		synth_event(model->synth, tick(model), EVENT_CUSTOM, NULL);
		add_data(model, roll(model, 256));
	} else if (choice == 545 && model->features & WITH_LOSSES) {
		lose(model);
	} else {
		leave(model);
	}
}

static void switch_thread(struct model *model)
{
	u32 index = roll(model, THREADS);

	model->thread = &model->threads[index];
	if (!roll(model, 10))
		model->thread->cpu = roll(model, CPUS);
	model->synth->tid = SYNTH_PID + index;
	model->synth->cpu = model->thread->cpu;
}

void history_make(struct history *history, u64 seed, size_t steps,
		  unsigned int features)
{
	struct model model = { .history = history, .features = features };

	*history = (struct history){ .synth = synth_new(), .random = seed };
	model.synth = history->synth;
	for (int i = 0; i < HISTORY_FUNCTIONS; i++)
		synth_function(model.synth, names[i]);

	for (size_t i = 0; i < steps; i++) {
		if (!i || !roll(&model, 10))
			switch_thread(&model);
		step(&model);
	}
	for (int i = 0; i < THREADS; i++)
		for (model.thread = &model.threads[i]; model.thread->depth;)
			pop(&model, CALL_UNFINISHED);
	history->events = synth_batch(model.synth);
}

static struct event jump_away(struct event exit)
{
	exit.kind = EVENT_TAIL;
	exit.aux = NO_FUNCTION;
	return exit;
}

void history_scramble(struct history *history)
{
	u32 shift = 0;

	vec_for_each(event, &history->synth->events) {
		u64 choice = history_random(history, 1000);

		/* Every stack moves to another thread, as fibers do. */
		if (choice < 5)
			shift++;
		if (event->tid)
			event->tid = SYNTH_PID + (event->tid + shift) % THREADS;
		if (event->kind > EVENT_TAIL || event->flags)
			continue;
		if (choice == 5)
			event->kind = EVENT_THREAD_END;
		else if (choice == 6)
			event->function =
				history_random(history, HISTORY_FUNCTIONS);
		else if (choice == 7 && event->kind == EVENT_ENTER)
			event->flags = EVENT_ENTRY_ONLY;
		else if (choice >= 10 && choice < 200)
			event->flags = EVENT_UNTIMED;
		else if (choice >= 200 && choice < 250 &&
			 event->kind == EVENT_EXIT)
			*event = jump_away(*event);
		else if (choice == 8)
			event->kind =
				EVENT_FUNCTION_OFF + history_random(history, 2);
	}
}

void history_play(struct history *history, size_t most,
		  void (*put)(void *context, const struct round *round),
		  void *context)
{
	const struct batch *all = &history->events;
	struct event *events = xcalloc(CPUS * most, sizeof(*events));

	for (size_t done = 0; done < all->count;) {
		size_t end = done + 1 + history_random(history, most);
		struct batch batches[CPUS];
		struct round round = { batches, CPUS, 0 };

		for (size_t i = 0; i < CPUS; i++)
			batches[i] = (struct batch){ events + i * most, 0,
						     all->data };
		for (; done < min(end, all->count); done++) {
			const struct event *event = &all->events[done];

			events[event->cpu * most + batches[event->cpu].count++] =
				*event;
			round.watermark = event->time;
		}
		put(context, &round);
	}
	free(events);
}

static void put_in_file(void *writer, const struct round *round)
{
	int ret = trace_writer_put(writer, round);

	if (ret && ret != -EFBIG)
		fail_test("cannot write the trace");
}

static void put_in_lanes(void *writer, const struct round *round)
{
	struct encoder *encoder = trace_writer_encoder(writer);
	struct round part = { round->batches, 1, round->watermark };
	static bool is_split;
	u64 start = round->watermark;

	is_split = !is_split;
	if (!is_split) {
		put_in_file(writer, round);
		return;
	}
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		if (round->batches[cpu].count)
			start = min(start, round->batches[cpu].events->time);
	encoder_split(encoder, CPUS - 1, start);
	for (u32 lane = 0; lane < CPUS; lane++, part.batches++) {
		encoder_put(encoder_lane(encoder, lane), &part);
		encoder_flush(encoder_lane(encoder, lane));
	}
	encoder_join(encoder);
}

static void save(struct history *history, const char *path, u64 max_size,
		 size_t most,
		 void (*put)(void *writer, const struct round *round))
{
	struct trace_writer *writer;

	if (trace_writer_open(path, max_size, &history->synth->catalog,
			      &writer))
		fail_test("cannot create %s", path);
	history_play(history, most, put, writer);
	if (trace_writer_close(writer))
		fail_test("cannot close %s", path);
}

void history_save(struct history *history, const char *path, u64 max_size)
{
	save(history, path, max_size, 20000, put_in_file);
}

void history_save_in_lanes(struct history *history, const char *path,
			   u64 max_size, size_t most)
{
	save(history, path, max_size, most, put_in_lanes);
}

void history_release(struct history *history)
{
	for (int i = 0; i < HISTORY_FUNCTIONS; i++)
		histogram_release(&history->truth[i].durations);
	synth_free(history->synth);
}

bool events_equal(const struct batch *left, const struct event *a,
		  const struct batch *right, const struct event *b)
{
	const struct event_data *first = event_data(left, a);
	const struct event_data *second = event_data(right, b);
	struct event copy = *a;

	if (!first || !second)
		return !memcmp(a, b, sizeof(*a));
	copy.aux = b->aux;
	return !memcmp(&copy, b, sizeof(copy)) && first->size == second->size &&
	       !memcmp(first->bytes, second->bytes, first->size);
}

void stats_of_file(struct stats *stats, const char *path)
{
	struct trace_reader *reader;

	*stats = (struct stats){};
	if (trace_open(path, NULL, &reader) || stats_read(stats, reader))
		fail_test("cannot read %s", path);
	trace_close(reader);
}
