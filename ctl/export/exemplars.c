// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/binary/signature.h"
#include "ctl/export/exemplars.h"
#include "ctl/export/notes.h"

/* A call with no more events than this is kept whole. */
#define WHOLE_EVENTS 400
/* Any other is kept to this fraction of its length. */
#define RESOLUTION 200
#define MAX_DEPTH  32
#define MAX_EVENTS 50
/* Past this, only waits that are wide enough to draw are kept. */
#define MAX_WAITS 400

struct candidates {
	u32 median_bucket;
	/* The slowest first. */
	struct specimen slowest[SPECIMEN_SLOWEST];
	size_t nr_slowest;
	struct specimen median;
};

struct picker {
	/* By function; NULL for most. */
	struct candidates **candidates;
	u64 nr_calls;
};

struct collector {
	const struct catalog *catalog;
	struct specimen *next;
	struct specimen *end;
	u64 nr_calls;
};

static void number_call(void *context, struct call *call,
			const struct event *event,
			const struct event_data *args)
{
	struct picker *picker = context;

	call->word = picker->nr_calls++;
}

static struct specimen specimen_of(const struct call *call)
{
	u64 duration = call_duration(call);

	return (struct specimen){
		.number = call->word,
		.function = call->function,
		.process = call->process,
		.tid = call->tid,
		.start = call->start,
		.duration = duration,
		.waits = call_waits(call)->duration,
		.resolution = call->events > WHOLE_EVENTS ?
				      duration / RESOLUTION + 1 :
				      0,
	};
}

static void consider_call(void *context, struct call *call,
			  const struct event_data *result)
{
	struct picker *picker = context;
	struct candidates *best = picker->candidates[call->function];
	u64 duration = call_duration(call);
	size_t at;

	if (!best || !call_is_complete(call))
		return;
	if (!best->median.is_median &&
	    histogram_bucket(duration) == best->median_bucket) {
		best->median = specimen_of(call);
		best->median.is_median = true;
	}

	at = best->nr_slowest;
	if (at < SPECIMEN_SLOWEST)
		best->nr_slowest++;
	else if (duration <= best->slowest[--at].duration)
		return;
	for (; at && duration > best->slowest[at - 1].duration; at--)
		best->slowest[at] = best->slowest[at - 1];
	best->slowest[at] = specimen_of(call);
}

static int compare_longest(const void *left, const void *right)
{
	const struct function_stats *a = *(struct function_stats *const *)left;
	const struct function_stats *b = *(struct function_stats *const *)right;

	return cmp_int(b->durations.max, a->durations.max) ?: cmp_int(a, b);
}

static void choose_functions(struct picker *picker, const struct stats *stats)
{
	const struct function_stats **order =
		xcalloc(stats->functions.count, sizeof(*order));
	size_t count = 0;

	vec_for_each(function, &stats->functions)
		if (function->durations.count)
			order[count++] = function;
	qsort(order, count, sizeof(*order), compare_longest);
	for (size_t i = 0; i < min(count, SPECIMEN_FUNCTIONS); i++) {
		struct candidates *best = xcalloc(1, sizeof(*best));

		best->median_bucket = histogram_bucket(
			histogram_quantile(&order[i]->durations, 0.5));
		picker->candidates[order[i] - stats->functions.items] = best;
	}
	free(order);
}

static void keep_candidates(struct specimens *specimens,
			    const struct candidates *best)
{
	bool add_median = best->median.is_median;

	for (size_t i = 0; i < best->nr_slowest; i++) {
		vec_push(&specimens->list, best->slowest[i]);
		add_median &= best->slowest[i].number != best->median.number;
	}
	if (add_median)
		vec_push(&specimens->list, best->median);
}

static int pick(struct specimens *specimens, struct export_job *job,
		const struct stats *stats)
{
	static const struct calls_ops ops = { .enter = number_call,
					      .close = consider_call };
	size_t count = job->catalog->functions.count;
	struct picker picker = {
		.candidates = xcalloc(count, sizeof(struct candidates *)),
	};
	int err;

	choose_functions(&picker, stats);
	err = job_pass(job, &ops, &picker);
	for (size_t i = 0; i < count; i++) {
		if (picker.candidates[i])
			keep_candidates(specimens, picker.candidates[i]);
		free(picker.candidates[i]);
	}
	free(picker.candidates);
	return err;
}

/* A thread's word is its innermost running specimen, and a call's its own. */
#define for_each_watcher(specimen, call)                              \
	for (struct specimen *specimen = (call)->thread->user;        \
	     specimen && (call)->depth - specimen->depth < MAX_DEPTH; \
	     specimen = specimen->outer)

static void open_piece(const struct collector *collector, struct call *call,
		       const struct event_data *args)
{
	const char *signature =
		collector->catalog->functions.items[call->function].signature;
	struct specimen *own = call->user;
	char *text = NULL;

	if (own) {
		own->depth = call->depth;
		own->outer = call->thread->user;
		call->thread->user = own;
	}
	if (args && call->thread->user)
		text = signature_arguments_text(collector->catalog->machine,
						signature, args);
	for_each_watcher(specimen, call)
	{
		struct piece piece = {
			.function = call->function,
			.depth = call->depth - specimen->depth,
			.calls = 1,
			.start = call->slice_start - specimen->start,
			.detail = text ? format("(%s)", text) : NULL,
		};

		vec_push(&specimen->open, specimen->pieces.count);
		vec_push(&specimen->pieces, piece);
	}
	free(text);
}

static void drop_pieces(struct specimen *specimen, size_t first)
{
	while (specimen->pieces.count > first)
		free(specimen->pieces.items[--specimen->pieces.count].detail);
}

static void merge_short(struct specimen *specimen, size_t index)
{
	struct piece *piece = &specimen->pieces.items[index];
	struct piece *before = piece - 1;

	piece->kind = PIECE_SHORT_CALLS;
	if (before->kind != PIECE_SHORT_CALLS ||
	    before->depth != piece->depth ||
	    piece->end - before->start > 4 * specimen->resolution) {
		drop_pieces(specimen, index + 1);
		return;
	}
	if (before->function != piece->function)
		before->function = NO_FUNCTION;
	before->end = piece->end;
	before->busy_ns += piece->busy_ns;
	before->calls++;
	free(before->detail);
	before->detail = NULL;
	drop_pieces(specimen, index);
}

static void add_result(struct piece *piece, const char *text)
{
	char *arguments = piece->detail;

	piece->detail = format("%s = %s", arguments ?: "", text);
	free(arguments);
}

static void close_piece(const struct collector *collector, struct call *call,
			enum piece_kind kind, const struct event_data *result)
{
	const char *signature =
		collector->catalog->functions.items[call->function].signature;
	struct specimen *own = call->user;
	char *text = NULL;

	if (result && call->thread->user)
		text = signature_result_text(collector->catalog->machine,
					     signature, result);
	for_each_watcher(specimen, call)
	{
		size_t index = specimen->open.items[--specimen->open.count];
		struct piece *piece = &specimen->pieces.items[index];

		piece->kind = kind;
		piece->end = call->end - specimen->start;
		piece->busy_ns = piece->end - piece->start;
		if (text)
			add_result(piece, text);
		if (index && piece->busy_ns < specimen->resolution)
			merge_short(specimen, index);
	}
	if (own)
		call->thread->user = own->outer;
	free(text);
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct collector *collector = context;

	if (collector->next != collector->end &&
	    collector->next->number == collector->nr_calls)
		call->user = collector->next++;
	collector->nr_calls++;
	open_piece(collector, call, args);
}

static void on_resume(void *context, struct call *call)
{
	open_piece(context, call, NULL);
}

static void on_suspend(void *context, struct call *call)
{
	close_piece(context, call, PIECE_LEFT, NULL);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	if (!(call->flags & CALL_SUSPENDED))
		close_piece(context, call,
			    call->outcome == CALL_UNWOUND ? PIECE_LEFT :
							    PIECE_CALL,
			    result);
}

static char *describe_event(const struct event *event,
			    const struct event_data *data)
{
	struct notes notes = {};
	char *text = xstrdup("");

	notes_add_payload(&notes, event, data);
	vec_for_each(note, &notes.list) {
		char *before = text;

		text = format("%s%s%s: %s", before, *before ? ", " : "",
			      note->key, note->value);
		free(before);
	}
	notes_release(&notes);
	return text;
}

static void on_custom(void *context, struct call_thread *thread,
		      struct call *inside, const struct event *event,
		      const struct event_data *data)
{
	if (!inside)
		return;
	for_each_watcher(specimen, inside)
	{
		struct piece piece = {
			.kind = PIECE_EVENT,
			.function = NO_FUNCTION,
			.depth = inside->depth - specimen->depth + 1,
			.start = thread->last - specimen->start,
			.end = thread->last - specimen->start,
		};

		if (specimen->nr_events == MAX_EVENTS)
			continue;
		specimen->nr_events++;
		piece.detail = describe_event(event, data);
		vec_push(&specimen->pieces, piece);
	}
}

static bool extend_faults(struct specimen *specimen, const struct piece *fault)
{
	struct piece *last =
		&specimen->pieces.items[specimen->pieces.count - 1];

	if (fault->kind != PIECE_FAULTS || last->kind != PIECE_FAULTS ||
	    last->depth != fault->depth ||
	    fault->start - last->end > specimen->duration / RESOLUTION * 4)
		return false;
	last->end = fault->end;
	last->calls++;
	return true;
}

static void on_wait(void *context, struct call_thread *thread,
		    struct call *inside, const struct wait *wait)
{
	const struct collector *collector = context;
	u32 state = wait->cause.state;

	if (!inside)
		return;
	for_each_watcher(specimen, inside)
	{
		struct piece piece = {
			.kind = state == WAIT_FAULT   ? PIECE_FAULTS :
				state == WAIT_BLOCKED ? PIECE_BLOCKED :
							PIECE_RUNNABLE,
			.function = NO_FUNCTION,
			.depth = inside->depth - specimen->depth + 1,
			.calls = 1,
			.start = wait->start - specimen->start,
			.end = wait->end - specimen->start,
			.busy_ns = wait->end - wait->start,
		};

		if (extend_faults(specimen, &piece) ||
		    (specimen->nr_waits >= MAX_WAITS &&
		     piece.busy_ns <= specimen->duration / RESOLUTION))
			continue;
		specimen->nr_waits++;
		piece.detail = wait_text(collector->catalog, &wait->cause);
		vec_push(&specimen->pieces, piece);
	}
}

static int compare_numbers(const void *left, const void *right)
{
	const struct specimen *a = left, *b = right;

	return cmp_int(a->number, b->number);
}

int specimens_read(struct specimens *specimens, struct export_job *job,
		   const struct stats *stats)
{
	static const struct calls_ops ops = {
		.enter = on_enter,
		.close = on_close,
		.suspend = on_suspend,
		.resume = on_resume,
		.custom = on_custom,
		.wait = on_wait,
	};
	struct collector collector = { .catalog = job->catalog };
	int err = pick(specimens, job, stats);

	if (err || !specimens->list.count)
		return err;
	qsort(specimens->list.items, specimens->list.count,
	      sizeof(struct specimen), compare_numbers);
	collector.next = specimens->list.items;
	collector.end = collector.next + specimens->list.count;
	return job_pass(job, &ops, &collector);
}

void specimens_release(struct specimens *specimens)
{
	vec_for_each(specimen, &specimens->list) {
		drop_pieces(specimen, 0);
		vec_free(&specimen->pieces);
		vec_free(&specimen->open);
	}
	vec_free(&specimens->list);
}
