// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pairing pass over a stored trace. One thread reads, decodes and merges a few
 * pieces ahead, and folds them too while it has time to spare. The caller's thread
 * pairs what is left and makes the callbacks.
 */
#include "ctl/analysis/calls/fold.h"
#include "ctl/trace/merge.h"
#include "ctl/util/log.h"
#include "ctl/util/parallel.h"

#define PROGRESS_INTERVAL (250 * NSEC_PER_MSEC)
/* Enough to be worth a wake-up, and few enough to stay in the cache. */
#define PIECE_EVENTS 8192
#define PIECE_DATA   (256U << 10)
#define NR_PIECES    8

struct piece {
	struct batch_copy copy;
	struct fold fold;
	bool is_folded;
	u64 bytes_read;
	bool is_last;
};

struct reading {
	struct trace_reader *reader;
	/* Each thread's scratch space for folding; NULL if the ops are not flat. */
	u32 *counted[2];
	struct error error;
	struct piece pieces[NR_PIECES];

	pthread_mutex_t lock;
	pthread_cond_t changed;
	u64 nr_filled;
	u64 nr_taken;
};

static void fill(struct reading *reading, struct piece *piece)
{
	struct batch_copy *copy = &piece->copy;
	struct batch batch;
	int ret = 1;

	vec_reserve(&copy->events, PIECE_EVENTS);
	copy->events.count = copy->data.count = 0;
	while (copy->events.count < PIECE_EVENTS &&
	       copy->data.count < PIECE_DATA &&
	       (ret = trace_next(reading->reader, &batch)) > 0)
		batch_append(copy, &batch);
	if (ret < 0)
		reading->error = error_take(ret);
	piece->is_last = ret <= 0;
	piece->bytes_read = reading->reader->bytes_read;
	piece->is_folded = false;
}

static void fold(struct piece *piece, u32 *counted)
{
	struct batch batch = batch_of_copy(&piece->copy);

	if (counted && !piece->is_folded)
		fold_batch(&piece->fold, &batch, counted);
	piece->is_folded = true;
}

/* Count a piece as done, and wait while @lead of them are filled. Returns how many are. */
static u64 advance(struct reading *reading, u64 *count, u64 step, u64 lead)
{
	guard_mutex(&reading->lock);
	*count += step;
	pthread_cond_signal(&reading->changed);
	while (reading->nr_filled - reading->nr_taken == lead)
		pthread_cond_wait(&reading->changed, &reading->lock);
	return reading->nr_filled - reading->nr_taken;
}

static void *read_ahead(void *context)
{
	struct reading *reading = context;
	u64 lead = 0;
	bool is_last;

	do {
		struct piece *piece =
			&reading->pieces[reading->nr_filled % NR_PIECES];

		fill(reading, piece);
		if (lead >= NR_PIECES / 2)
			fold(piece, reading->counted[1]);
		is_last = piece->is_last;
		lead = advance(reading, &reading->nr_filled, 1, NR_PIECES);
	} while (!is_last);
	return NULL;
}

static void show_progress(const struct trace_reader *reader,
			  const struct piece *piece, u64 *due_ns)
{
	if (now_ns() < *due_ns || !reader->bytes_total)
		return;
	*due_ns = now_ns() + PROGRESS_INTERVAL;
	progress("reading: %" PRIu64 "%%",
		 piece->bytes_read * 100 / reader->bytes_total);
}

static void feed_all(struct reading *reading, struct calls *calls)
{
	u64 progress_ns = now_ns() + PROGRESS_INTERVAL;
	struct piece *piece = reading->pieces;
	pthread_t thread;
	bool is_ahead =
		usable_cpus() > 1 &&
		!thread_start(&thread, "xtrace-read", read_ahead, reading);

	for (u64 i = 0;; i++) {
		struct batch batch;

		if (is_ahead) {
			advance(reading, &reading->nr_taken, i > 0, 0);
			piece = &reading->pieces[i % NR_PIECES];
		} else {
			fill(reading, piece);
		}
		fold(piece, reading->counted[0]);
		batch = batch_of_copy(&piece->copy);
		calls_feed_folded(calls, &batch, &piece->fold);
		if (piece->is_last)
			break;
		show_progress(reading->reader, piece, &progress_ns);
	}
	progress_clear();
	if (is_ahead)
		pthread_join(thread, NULL);
}

int calls_read(struct trace_reader *reader, const struct calls_ops *ops,
	       void *context)
{
	struct calls *calls = calls_new(ops, context);
	struct reading reading = { .reader = reader };

	pthread_mutex_init(&reading.lock, NULL);
	pthread_cond_init(&reading.changed, NULL);
	for (size_t i = 0; ops->is_flat && i < ARRAY_SIZE(reading.counted); i++)
		reading.counted[i] =
			xcalloc(reader->catalog.functions.count, sizeof(u32));
	feed_all(&reading, calls);
	calls_finish(calls, reader->watermark);
	calls_free(calls);

	for (size_t i = 0; i < NR_PIECES; i++) {
		batch_copy_release(&reading.pieces[i].copy);
		fold_release(&reading.pieces[i].fold);
	}
	free(reading.counted[0]);
	free(reading.counted[1]);
	return reading.error.code ? error_raise(&reading.error) : 0;
}
