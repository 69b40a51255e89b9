// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/analysis/open.h"
#include "ctl/trace/codec.h"
#include "ctl/trace/writer.h"
#include "selftests/lib/check.h"
#include "selftests/lib/history.h"

u64 history_random(struct history *history, u64 limit)
{
	u64 value = history->random += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return (value ^ value >> 32) % limit;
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
			event->tid = SYNTH_PID +
				     (event->tid + shift) % HISTORY_THREADS;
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
	struct event *events = xcalloc(HISTORY_CPUS * most, sizeof(*events));

	for (size_t done = 0; done < all->count;) {
		size_t end = done + 1 + history_random(history, most);
		struct batch batches[HISTORY_CPUS];
		struct round round = { batches, HISTORY_CPUS, 0 };

		for (size_t i = 0; i < HISTORY_CPUS; i++)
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
	for (size_t cpu = 0; cpu < HISTORY_CPUS; cpu++)
		if (round->batches[cpu].count)
			start = min(start, round->batches[cpu].events->time);
	encoder_split(encoder, HISTORY_CPUS - 1, start);
	for (u32 lane = 0; lane < HISTORY_CPUS; lane++, part.batches++) {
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
	vec_free(&history->calls);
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
