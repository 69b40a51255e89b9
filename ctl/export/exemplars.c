// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/clues.h"
#include "ctl/analysis/views/waits_text.h"
#include "ctl/binary/signature.h"
#include "ctl/export/exemplars.h"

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
	struct exemplar slowest[EXEMPLAR_SLOWEST];
	size_t nr_slowest;
	struct exemplar median;
};

struct picker {
	/* By function; NULL for most. */
	struct candidates **candidates;
	u64 nr_calls;
};

struct collector {
	const struct catalog *catalog;
	struct exemplar *next;
	struct exemplar *end;
	u64 nr_calls;
};

static void number_call(void *context, struct call *call,
			const struct event *event,
			const struct event_data *args)
{
	struct picker *picker = context;

	call->word = picker->nr_calls++;
}

static struct exemplar exemplar_of(const struct call *call)
{
	u64 duration = call_duration(call);

	return (struct exemplar){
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
		best->median = exemplar_of(call);
		best->median.is_median = true;
	}

	at = best->nr_slowest;
	if (at < EXEMPLAR_SLOWEST)
		best->nr_slowest++;
	else if (duration <= best->slowest[--at].duration)
		return;
	for (; at && duration > best->slowest[at - 1].duration; at--)
		best->slowest[at] = best->slowest[at - 1];
	best->slowest[at] = exemplar_of(call);
}

static int compare_longest(const void *left, const void *right)
{
	const struct function_stats *a = *(struct function_stats *const *)left;
	const struct function_stats *b = *(struct function_stats *const *)right;

	return cmp_int(b->durations.max, a->durations.max) ?: cmp_int(a, b);
}

static void choose_functions(struct picker *picker, const struct stats *stats)
{
	const struct function_stats **order __free =
		xcalloc(stats->functions.count, sizeof(*order));
	size_t count = 0;

	vec_for_each(function, &stats->functions)
		if (function->durations.count)
			order[count++] = function;
	qsort(order, count, sizeof(*order), compare_longest);
	for (size_t i = 0; i < min(count, EXEMPLAR_FUNCTIONS); i++) {
		struct candidates *best = xcalloc(1, sizeof(*best));

		best->median_bucket = histogram_bucket(
			histogram_quantile(&order[i]->durations, 0.5));
		picker->candidates[order[i] - stats->functions.items] = best;
	}
}

static void keep_candidates(struct exemplars *exemplars,
			    const struct candidates *best)
{
	bool add_median = best->median.is_median;

	for (size_t i = 0; i < best->nr_slowest; i++) {
		vec_push(&exemplars->list, best->slowest[i]);
		add_median &= best->slowest[i].number != best->median.number;
	}
	if (add_median)
		vec_push(&exemplars->list, best->median);
}

static int pick(struct exemplars *exemplars, struct export_job *job,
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
			keep_candidates(exemplars, picker.candidates[i]);
		free(picker.candidates[i]);
	}
	free(picker.candidates);
	return err;
}

/* A thread's word is its innermost running exemplar, and a call's its own. */
#define for_each_enclosing(exemplar, call)                            \
	for (struct exemplar *exemplar = (call)->thread->user;        \
	     exemplar && (call)->depth - exemplar->depth < MAX_DEPTH; \
	     exemplar = exemplar->outer)

static void open_piece(const struct collector *collector, struct call *call,
		       const struct event_data *args)
{
	const char *signature =
		collector->catalog->functions.items[call->function].signature;
	struct exemplar *own = call->user;
	char *text __free = NULL;

	if (own) {
		own->depth = call->depth;
		own->outer = call->thread->user;
		call->thread->user = own;
	}
	if (args && call->thread->user)
		text = signature_arguments_text(collector->catalog->machine,
						signature, args);
	for_each_enclosing(exemplar, call)
	{
		struct piece piece = {
			.function = call->function,
			.depth = call->depth - exemplar->depth,
			.calls = 1,
			.start = call->slice_start - exemplar->start,
			.detail = text ? format("(%s)", text) : NULL,
		};

		vec_push(&exemplar->open, exemplar->pieces.count);
		vec_push(&exemplar->pieces, piece);
	}
}

static void drop_pieces(struct exemplar *exemplar, size_t first)
{
	while (exemplar->pieces.count > first)
		free(exemplar->pieces.items[--exemplar->pieces.count].detail);
}

static void merge_short(struct exemplar *exemplar, size_t index)
{
	struct piece *piece = &exemplar->pieces.items[index];
	struct piece *before = piece - 1;

	piece->kind = PIECE_SHORT_CALLS;
	if (before->kind != PIECE_SHORT_CALLS ||
	    before->depth != piece->depth ||
	    piece->end - before->start > 4 * exemplar->resolution) {
		drop_pieces(exemplar, index + 1);
		return;
	}
	if (before->function != piece->function)
		before->function = NO_FUNCTION;
	before->end = piece->end;
	before->busy_ns += piece->busy_ns;
	before->calls++;
	free(before->detail);
	before->detail = NULL;
	drop_pieces(exemplar, index);
}

static void keep_if_caller(struct exemplar *exemplar, size_t index)
{
	if (index + 1 == exemplar->pieces.count)
		drop_pieces(exemplar, index);
	else
		exemplar->pieces.items[index].kind = PIECE_TIMELESS;
}

static void add_detail(struct piece *piece, const char *before,
		       const char *text, const char *after)
{
	char *earlier __free = piece->detail;

	piece->detail = format("%s%s%s%s", earlier ?: "", before, text, after);
}

static void identify(const struct collector *collector,
		     struct exemplar *exemplar, const struct call *call)
{
	struct clues identity __cleanup(clues_release) = {};

	call_identify(call, &identity);
	free(exemplar->identity);
	exemplar->identity = clues_text(collector->catalog, &identity);
}

static void close_piece(const struct collector *collector, struct call *call,
			enum piece_kind kind, const struct event_data *result)
{
	const char *signature =
		collector->catalog->functions.items[call->function].signature;
	struct exemplar *own = call->user;
	char *text __free = NULL, *captured __free = NULL;

	if (call->thread->user)
		captured = captured_list_text(collector->catalog,
					      call_captured(call));
	if (own)
		identify(collector, own, call);
	if (result && call->thread->user)
		text = signature_result_text(collector->catalog->machine,
					     signature, result);
	for_each_enclosing(exemplar, call)
	{
		size_t index = exemplar->open.items[--exemplar->open.count];
		struct piece *piece = &exemplar->pieces.items[index];

		piece->kind = kind;
		piece->end = call->end - exemplar->start;
		piece->busy_ns = piece->end - piece->start;
		if (text)
			add_detail(piece, " = ", text, "");
		if (captured)
			add_detail(piece, piece->detail ? " {" : "{", captured,
				   "}");
		if (!call_has_times(call))
			keep_if_caller(exemplar, index);
		else if (index && piece->busy_ns < exemplar->resolution)
			merge_short(exemplar, index);
	}
	if (own)
		call->thread->user = own->outer;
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
	struct notes notes __cleanup(notes_release) = {};
	char *text = NULL;

	notes_add_payload(&notes, event, data);
	vec_for_each(note, &notes.list) {
		char *item __free = format("%s: %s", note->key, note->value);

		append_listed(&text, item);
	}
	return text ?: xstrdup("");
}

static void on_custom(void *context, struct call_thread *thread,
		      struct call *inside, const struct event *event,
		      const struct event_data *data)
{
	if (!inside)
		return;
	for_each_enclosing(exemplar, inside)
	{
		struct piece piece = {
			.kind = PIECE_EVENT,
			.function = NO_FUNCTION,
			.depth = inside->depth - exemplar->depth + 1,
			.start = thread->last - exemplar->start,
			.end = thread->last - exemplar->start,
		};

		if (exemplar->nr_events == MAX_EVENTS)
			continue;
		exemplar->nr_events++;
		piece.detail = describe_event(event, data);
		vec_push(&exemplar->pieces, piece);
	}
}

static bool extend_faults(struct exemplar *exemplar, const struct piece *fault)
{
	struct piece *last = vec_last(&exemplar->pieces);

	if (fault->kind != PIECE_FAULTS || last->kind != PIECE_FAULTS ||
	    last->depth != fault->depth ||
	    fault->start - last->end > exemplar->duration / RESOLUTION * 4)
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
	for_each_enclosing(exemplar, inside)
	{
		struct piece piece = {
			.kind = state == WAIT_FAULT   ? PIECE_FAULTS :
				state == WAIT_BLOCKED ? PIECE_BLOCKED :
							PIECE_RUNNABLE,
			.function = NO_FUNCTION,
			.depth = inside->depth - exemplar->depth + 1,
			.calls = 1,
			.start = wait->start - exemplar->start,
			.end = wait->end - exemplar->start,
			.busy_ns = wait->end - wait->start,
		};

		if (extend_faults(exemplar, &piece) ||
		    (exemplar->nr_waits >= MAX_WAITS &&
		     piece.busy_ns <= exemplar->duration / RESOLUTION))
			continue;
		exemplar->nr_waits++;
		piece.detail = wait_text(collector->catalog, &wait->cause);
		vec_push(&exemplar->pieces, piece);
	}
}

static int compare_numbers(const void *left, const void *right)
{
	const struct exemplar *a = left, *b = right;

	return cmp_int(a->number, b->number);
}

int exemplars_read(struct exemplars *exemplars, struct export_job *job,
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
	int err = pick(exemplars, job, stats);

	if (err || !exemplars->list.count)
		return err;
	vec_sort(&exemplars->list, compare_numbers);
	collector.next = exemplars->list.items;
	collector.end = collector.next + exemplars->list.count;
	return job_pass(job, &ops, &collector);
}

void exemplars_release(struct exemplars *exemplars)
{
	vec_for_each(exemplar, &exemplars->list) {
		drop_pieces(exemplar, 0);
		vec_free(&exemplar->pieces);
		vec_free(&exemplar->open);
		free(exemplar->identity);
	}
	vec_free(&exemplars->list);
}
