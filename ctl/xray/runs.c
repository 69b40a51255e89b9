// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>
#include <unistd.h>

#include "ctl/util/log.h"
#include "ctl/xray/runs.h"

#define MAX_RUNS (1U << 24)
/* Runs that overlap in time, each of which holds a buffer. */
#define MAX_CURSORS    (1U << 17)
#define BUFFER_RECORDS 128

struct xray_cursor {
	/* The next event, and the counter by which it is merged. */
	struct xray_event event;
	u64 place;
	/* Record numbers: the next to take, the buffer's, and the run's end. */
	u64 next;
	u64 buffer_first;
	u64 buffer_end;
	u64 end;
	struct xray_record buffer[];
};

static u64 offset_of(u64 record)
{
	return sizeof(struct xray_header) + record * sizeof(struct xray_record);
}

static struct xray_cursor *new_cursor(const struct xray_run *run)
{
	size_t count = min(run->end - run->first, BUFFER_RECORDS);
	struct xray_cursor *cursor =
		xmalloc(sizeof(*cursor) + count * sizeof(struct xray_record));

	cursor->place = run->counter;
	cursor->next = cursor->buffer_end = run->first;
	cursor->end = run->end;
	return cursor;
}

static int fill(const struct xray_runs *runs, struct xray_cursor *cursor)
{
	size_t count = min(cursor->end - cursor->next, BUFFER_RECORDS);
	size_t size = count * sizeof(struct xray_record);
	ssize_t got =
		pread(runs->fd, cursor->buffer, size, offset_of(cursor->next));

	if (got < 0)
		return fail_errno("cannot read %s", runs->path);
	if ((size_t)got < size)
		return fail(-EIO, "%s shrank while it was being read",
			    runs->path);
	cursor->buffer_first = cursor->next;
	cursor->buffer_end = cursor->next + count;
	return 0;
}

static void decode_event(const struct xray_runs *runs,
			 const struct xray_record *record,
			 struct xray_event *event)
{
	event->counter = le64toh(record->event.counter);
	event->id = le32toh(record->id);
	event->pid = runs->version >= 3 ? le32toh(record->event.pid) : 0;
	event->tid = le32toh(record->event.tid);
	event->cpu = record->cpu;
	event->kind = record->kind;
	event->nr_arguments = 0;
}

/* Past its greatest depth, XRay logs arguments without their entries. */
static void add_argument(const struct xray_record *record,
			 struct xray_event *event)
{
	if (event->kind == XRAY_ENTER_WITH_ARGUMENTS &&
	    event->id == le32toh(record->id) &&
	    event->tid == le32toh(record->argument.tid) &&
	    event->nr_arguments < XRAY_MAX_ARGUMENTS)
		event->arguments[event->nr_arguments++] =
			le64toh(record->argument.value);
}

/* Read the cursor's next event. Returns 1, 0 at its end or a negative errno. */
static int advance(const struct xray_runs *runs, struct xray_cursor *cursor)
{
	bool found = false;

	for (; cursor->next < cursor->end; cursor->next++) {
		const struct xray_record *record;
		int err = cursor->next < cursor->buffer_end ?
				  0 :
				  fill(runs, cursor);

		if (err)
			return err;
		record = &cursor->buffer[cursor->next - cursor->buffer_first];
		if (le16toh(record->type) == XRAY_RECORD_ARGUMENT) {
			if (found)
				add_argument(record, &cursor->event);
			continue;
		}
		if (found)
			break;
		if (le16toh(record->type) != XRAY_RECORD_EVENT ||
		    record->kind > XRAY_ENTER_WITH_ARGUMENTS)
			return fail(
				-EBADMSG,
				"%s is damaged at byte %" PRIu64
				": XRay has no such record; cut the file there to read the rest",
				runs->path, offset_of(cursor->next));
		decode_event(runs, record, &cursor->event);
		cursor->place = max(cursor->place, cursor->event.counter);
		found = true;
	}
	return found;
}

static int compare_runs(const void *left, const void *right)
{
	const struct xray_run *a = left, *b = right;

	return cmp_int(a->counter, b->counter) ?: cmp_int(a->first, b->first);
}

/* A run goes on for as long as advance() arrives at the right place. */
static int extend_runs(struct xray_runs *runs, struct xray_cursor *cursor,
		       u64 first, u64 place)
{
	if (runs->runs.count && place == cursor->place) {
		vec_last(&runs->runs)->end = cursor->next;
		return 0;
	}
	if (runs->runs.count == MAX_RUNS)
		return fail(
			-EFBIG,
			"%s goes back in time more than %u times; sort it with 'llvm-xray convert --sort'",
			runs->path, MAX_RUNS);
	vec_push(&runs->runs, (struct xray_run){ first, cursor->next, place });
	cursor->place = place;
	return 0;
}

int xray_runs_scan(struct xray_runs *runs, xray_visit_t *visit, void *context)
{
	struct xray_cursor *cursor =
		new_cursor(&(struct xray_run){ .end = runs->nr_records });
	u64 first = 0;
	int ret;

	while ((ret = advance(runs, cursor)) > 0) {
		u64 place = cursor->event.counter;

		ret = visit(context, &cursor->event, &place) ?:
			      extend_runs(runs, cursor, first, place);
		if (ret)
			break;
		first = cursor->next;
	}
	free(cursor);
	vec_sort(&runs->runs, compare_runs);
	return ret;
}

static bool comes_before(const struct xray_cursor *a,
			 const struct xray_cursor *b)
{
	return a->place != b->place ? a->place < b->place : a->next < b->next;
}

static void sift_down(struct xray_runs *runs)
{
	struct xray_cursor **heap = runs->heap.items, *moving = heap[0];
	size_t at = 0, child;

	while ((child = 2 * at + 1) < runs->heap.count) {
		child += child + 1 < runs->heap.count &&
			 comes_before(heap[child + 1], heap[child]);
		if (!comes_before(heap[child], moving))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = moving;
}

static int start_run(struct xray_runs *runs, const struct xray_run *run)
{
	struct xray_cursor *cursor, **heap;
	size_t at = runs->heap.count;
	int ret;

	if (at == MAX_CURSORS)
		return fail(-EFBIG, "%s has more than %u threads at one time",
			    runs->path, MAX_CURSORS);
	cursor = new_cursor(run);
	ret = advance(runs, cursor);
	if (ret <= 0) {
		free(cursor);
		return ret;
	}
	vec_push(&runs->heap, cursor);
	heap = runs->heap.items;
	for (; at && comes_before(cursor, heap[(at - 1) / 2]);
	     at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = cursor;
	return 0;
}

static bool is_due(const struct xray_runs *runs, const struct xray_run *run)
{
	const struct xray_cursor *top;

	if (!runs->heap.count)
		return true;
	top = runs->heap.items[0];
	return run->counter != top->place ? run->counter < top->place :
					    run->first < top->next;
}

int xray_runs_next(struct xray_runs *runs, struct xray_event *event)
{
	struct xray_cursor *top;
	int ret;

	while (runs->nr_started < runs->runs.count &&
	       is_due(runs, &runs->runs.items[runs->nr_started])) {
		ret = start_run(runs, &runs->runs.items[runs->nr_started++]);
		if (ret)
			return ret;
	}
	if (!runs->heap.count)
		return 0;

	top = runs->heap.items[0];
	*event = top->event;
	runs->nr_taken += 1 + event->nr_arguments;
	ret = advance(runs, top);
	if (ret < 0)
		return ret;
	if (!ret) {
		runs->heap.items[0] = runs->heap.items[--runs->heap.count];
		free(top);
	}
	if (runs->heap.count)
		sift_down(runs);
	return 1;
}

void xray_runs_rewind(struct xray_runs *runs)
{
	while (runs->heap.count)
		free(runs->heap.items[--runs->heap.count]);
	runs->nr_started = 0;
	runs->nr_taken = 0;
}

void xray_runs_release(struct xray_runs *runs)
{
	xray_runs_rewind(runs);
	vec_free(&runs->heap);
	vec_free(&runs->runs);
}
