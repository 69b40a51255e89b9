// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/vforks.h"

#define STILL_RUNNING UINT64_MAX
/* In marks that stand for many. No thread has this id. */
#define ANY UINT32_MAX
/* A target can forge marks, and each span costs every event a comparison. */
#define MAX_SPANS 1024

static int by_time(const void *left, const void *right)
{
	const struct vfork_mark *a = left, *b = right;

	return cmp_int(a->time, b->time);
}

void vforks_end_process(struct vforks *vforks, u32 process, u64 time)
{
	if (vforks->are_marked)
		vec_push(&vforks->marks,
			 (struct vfork_mark){ time, process, ANY, 0 });
}

void vforks_give_up(struct vforks *vforks, u64 time)
{
	vforks_end_process(vforks, ANY, time);
}

static void end_spans(struct vforks *vforks, const struct vfork_mark *mark)
{
	vec_for_each(span, &vforks->spans)
		if (mark->process == ANY || mark->process == span->process)
			span->end = min(span->end, mark->time);
}

static void take_mark(struct vforks *vforks, const struct vfork_mark *mark)
{
	vec_for_each(span, &vforks->spans) {
		if (span->tid != mark->tid || span->end != STILL_RUNNING)
			continue;
		if (!mark->result)
			span->depth++;
		else if (mark->result > 0 && !--span->depth)
			span->end = mark->time;
		return;
	}
	if (!mark->result && vforks->spans.count < MAX_SPANS)
		vec_push(&vforks->spans,
			 (struct vfork_span){ .start = mark->time,
					      .end = STILL_RUNNING,
					      .process = mark->process,
					      .tid = mark->tid,
					      .depth = 1 });
}

static void take_marks(struct vforks *vforks, u64 watermark)
{
	vec_sort(&vforks->marks, by_time);
	vec_for_each(mark, &vforks->marks) {
		if (mark->time > watermark)
			break;
		if (mark->tid == ANY)
			end_spans(vforks, mark);
		else
			take_mark(vforks, mark);
	}
	vec_keep(mark, &vforks->marks, mark->time > watermark);
}

static struct vfork_span *span_of(struct vforks *vforks,
				  const struct event *event)
{
	vec_for_each(span, &vforks->spans)
		if (span->tid == event->tid && event->time >= span->start &&
		    event->time < span->end)
			return span;
	return NULL;
}

static void leave_out(struct vforks *vforks, struct batch *batch)
{
	struct event *events = (struct event *)batch->events;
	size_t kept = 0;

	for (size_t i = 0; i < batch->count; i++) {
		struct vfork_span *span = span_of(vforks, &events[i]);

		if (span)
			span->nr_left_out++;
		else
			events[kept++] = events[i];
	}
	batch->count = kept;
}

size_t vforks_pass(struct vforks *vforks, struct batch *batches, size_t count,
		   u64 watermark)
{
	size_t kept = 0;

	if (vforks->marks.count)
		take_marks(vforks, watermark);
	if (!vforks->spans.count)
		return count;
	for (size_t i = 0; i < count; i++) {
		leave_out(vforks, &batches[i]);
		if (batches[i].count)
			batches[kept++] = batches[i];
	}
	return kept;
}

bool vforks_take_ended(struct vforks *vforks, struct vfork_span *ended)
{
	vec_for_each(span, &vforks->spans) {
		if (span->end == STILL_RUNNING)
			continue;
		*ended = *span;
		*span = vforks->spans.items[--vforks->spans.count];
		return true;
	}
	return false;
}

void vforks_release(struct vforks *vforks)
{
	vec_free(&vforks->marks);
	vec_free(&vforks->spans);
}
