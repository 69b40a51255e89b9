// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/analysis/open.h"
#include "selftests/lib/check.h"
#include "selftests/lib/events.h"

static u64 first_value(const struct event_data *data)
{
	u64 value = 0;

	if (data && data->size >= sizeof(value))
		memcpy(&value, data->bytes, sizeof(value));
	return value;
}

static void add_event(struct seen_trace *trace, const struct batch *batch,
		      const struct event *event)
{
	const struct catalog *catalog = trace->catalog;
	struct seen_event seen = {
		.function = "",
		.object = "",
		.time = event->time,
		.value = first_value(event_data(batch, event)),
		.pid = catalog->processes.items[event->process].pid,
		.tid = event->tid,
		.cpu = event->cpu,
		.kind = event->kind,
	};

	if (event->function != NO_FUNCTION) {
		const struct catalog_function *function =
			&catalog->functions.items[event->function];

		seen.function = function->plain_name;
		seen.object = catalog->objects.items[function->object].path;
	}
	if (trace->events.count &&
	    trace->events.items[trace->events.count - 1].time > seen.time)
		fail_test("time runs backwards in %s", seen.function);
	vec_push(&trace->events, seen);
}

/* A call's word leads to its entry, kept until the call ends. */
static void enter(void *context, struct call *call, const struct event *event,
		  const struct event_data *args)
{
	const struct seen_trace *trace = context;
	struct seen_call *seen = xmalloc(sizeof(*seen));

	*seen = (struct seen_call){
		.function = trace->catalog->functions.items[call->function]
				    .plain_name,
		.argument = first_value(args),
		.first_tid = call->tid,
		.depth = call->depth,
	};
	call->user = seen;
}

static void close_call(void *context, struct call *call,
		       const struct event_data *result)
{
	struct seen_trace *trace = context;
	struct seen_call *seen = call->user;

	seen->result = first_value(result);
	seen->last_tid = call->tid;
	seen->outcome = call->outcome;
	vec_push(&trace->calls, *seen);
	free(seen);
}

static void orphan(void *context, struct call_thread *thread,
		   const struct event *event, const struct event_data *result)
{
	struct seen_trace *trace = context;

	trace->orphans++;
}

static void add_gap(void *context, const struct event *event,
		    const struct gap *gap)
{
	struct seen_trace *trace = context;

	if (gap->cause >= ARRAY_SIZE(trace->gaps))
		fail_test("a gap has the unknown cause %u", gap->cause);
	trace->gaps[gap->cause]++;
	trace->lost += gap->lost;
}

struct seen_trace *trace_load(const char *path)
{
	static const struct calls_ops ops = {
		.enter = enter,
		.close = close_call,
		.orphan = orphan,
		.gap = add_gap,
	};
	struct seen_trace *trace = xcalloc(1, sizeof(*trace));
	struct calls *calls = calls_new(&ops, trace);
	struct trace_reader *reader;
	struct batch batch;
	int more;

	if (trace_open(path, NULL, &reader))
		fail_test("%s does not open", path);
	trace->reader = reader;
	trace->catalog = &reader->catalog;
	while ((more = trace_next(reader, &batch)) > 0) {
		for (size_t i = 0; i < batch.count; i++)
			if (event_is_from_target(&batch.events[i]))
				add_event(trace, &batch, &batch.events[i]);
		calls_feed(calls, &batch);
	}
	if (more)
		fail_test("%s cannot be read to its end", path);
	calls_finish(calls, reader->watermark);
	calls_free(calls);
	return trace;
}

struct seen_trace *trace_load_whole(const char *path)
{
	struct seen_trace *trace = trace_load(path);

	if (trace->lost || trace->gaps[GAP_LOST] || trace->gaps[GAP_DAMAGE])
		fail_test("%s has lost %" PRIu64 " events in %zu gaps, and has "
			  "%zu damaged places",
			  path, trace->lost, trace->gaps[GAP_LOST],
			  trace->gaps[GAP_DAMAGE]);
	return trace;
}

void trace_unload(struct seen_trace *trace)
{
	trace_close(trace->reader);
	vec_free(&trace->events);
	vec_free(&trace->calls);
	free(trace);
}

static bool is_named(const char *name, const char *wanted)
{
	return !wanted || !strcmp(name, wanted);
}

size_t count_entries(const struct seen_trace *trace, const char *function,
		     pid_t pid)
{
	size_t count = 0;

	vec_for_each(event, &trace->events)
		count += event->kind == EVENT_ENTER &&
			 (pid == ANY_PID || event->pid == pid) &&
			 is_named(event->function, function);
	return count;
}

size_t count_calls(const struct seen_trace *trace, const char *function,
		   enum call_outcome outcome)
{
	size_t count = 0;

	vec_for_each(call, &trace->calls)
		count += call->outcome == outcome &&
			 is_named(call->function, function);
	return count;
}

size_t count_calls_at(const struct seen_trace *trace, const char *function,
		      enum call_outcome outcome, u32 depth)
{
	size_t count = 0;

	vec_for_each(call, &trace->calls)
		count += call->outcome == outcome && call->depth == depth &&
			 is_named(call->function, function);
	return count;
}
