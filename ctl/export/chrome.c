// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Chrome's Trace Event JSON. Slices are pairs of B and E events: a reader that
 * adds a duration to a start in floating point may nest X events wrongly.
 */
#include "ctl/export/timeline.h"
#include "ctl/util/text.h"

struct chrome {
	struct export_job *job;
	struct output *out;
	/* By function: as JSON strings, made on first use. */
	char **names;
	u64 nr_gaps;
};

/* NULL if there are none. */
static char *encode_notes(const struct notes *notes)
{
	json_t *object;

	if (!notes->list.count)
		return NULL;
	object = json_object();
	vec_for_each(note, &notes->list)
		json_set(object, note->key, json_string(note->value));
	return json_spell(object, JSON_COMPACT);
}

struct chrome_event {
	const char *phase;
	const char *category;
	/* Both are JSON. @args may be NULL. */
	const char *name;
	const char *args;
	u64 time;
	u32 pid;
	u32 tid;
};

/* Writes the digits backwards from @end, and returns the first. */
static char *spell_number(char *end, u64 number, int least_digits)
{
	for (; number || least_digits > 0; number /= 10, least_digits--)
		*--end = (char)('0' + number % 10);
	return end;
}

static char *spell_member(char *end, const char *key, u64 number)
{
	char *start = spell_number(end, number, 1) - strlen(key);

	mempcpy(start, key, strlen(key));
	return start;
}

/* printf() would take most of the export's time. */
static void put_event(struct chrome *chrome, const struct chrome_event *event,
		      const char *ending)
{
	u64 ns = event->time - chrome->job->start;
	char numbers[96], *end = numbers + sizeof(numbers), *start;
	struct output *out = chrome->out;

	start = spell_number(end, ns % NSEC_PER_USEC, 3);
	*--start = '.';
	start = spell_member(start, ",\"ts\":", ns / NSEC_PER_USEC);
	start = spell_member(start, ",\"tid\":", event->tid);
	start = spell_member(start, ",\"pid\":", event->pid);

	output_string(out, ",\n{\"ph\":\"");
	output_string(out, event->phase);
	output_string(out, "\",\"cat\":\"");
	output_string(out, event->category);
	output_string(out, "\",\"name\":");
	output_string(out, event->name);
	output_write(out, start, end - start);
	if (event->args) {
		output_string(out, ",\"args\":");
		output_string(out, event->args);
	}
	output_string(out, ending);
}

static void put_name(struct chrome *chrome, const char *what, u32 pid, u32 tid,
		     const char *name)
{
	char *text __free = json_spell(json_text(name), 0);

	output_printf(
		chrome->out,
		",\n{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":%s}}",
		what, pid, tid, text);
}

static void on_track(void *context, struct track *track)
{
	if (*track->name)
		put_name(context, "thread", track->pid, track->tid,
			 track->name);
}

static const struct catalog_function *function_of(const struct chrome *chrome,
						  const struct slice *slice)
{
	return &chrome->job->catalog->functions.items[slice->function];
}

static struct chrome_event slice_event(struct chrome *chrome, const char *phase,
				       const struct track *track,
				       const struct slice *slice, u64 time)
{
	char **name = &chrome->names[slice->function];

	if (!*name)
		*name = json_spell(json_text(function_of(chrome, slice)->name),
				   0);
	return (struct chrome_event){
		.phase = phase,
		.category = outcome_category(slice->outcome),
		.name = *name,
		.args = slice->user,
		.time = time,
		.pid = track->pid,
		.tid = track->tid,
	};
}

static void on_begin(void *context, struct track *track, struct slice *slice,
		     u64 time, const struct event_data *args)
{
	struct chrome_event event;
	struct notes notes = {};

	if (args || slice->captured) {
		notes_add_arguments(&notes, function_of(context, slice), args);
		notes_add_captured(&notes,
				   ((struct chrome *)context)->job->catalog,
				   slice->captured);
		slice->user = encode_notes(&notes);
		notes_release(&notes);
	}
	event = slice_event(context, "B", track, slice, time);
	put_event(context, &event, "}");
}

/* speedscope pairs B and E by their arguments, so the result stands apart. */
static void put_result(struct chrome *chrome, struct chrome_event event,
		       const struct slice *slice,
		       const struct event_data *result)
{
	struct notes notes __cleanup(notes_release) = {};
	char *args __free = NULL;

	notes_add_result(&notes, chrome->job->catalog, slice->function, result);
	notes_add_captured(&notes, chrome->job->catalog, slice->captured);
	args = encode_notes(&notes);
	event.phase = "i";
	event.category = "result";
	event.name = "\"[result]\"";
	event.args = args;
	if (args)
		put_event(chrome, &event, ",\"s\":\"t\"}");
}

static void on_end(void *context, struct track *track, struct slice *slice,
		   u64 time, const struct event_data *result)
{
	struct chrome_event event =
		slice_event(context, "E", track, slice, time);

	if (result || slice->captured)
		put_result(context, event, slice, result);
	put_event(context, &event, "}");
	free(slice->user);
}

/* Gaps may overlap, as only asynchronous events can. */
static void put_span(struct chrome *chrome, struct chrome_event *event,
		     const struct mark *mark)
{
	bool nests = mark->track;
	char ending[32] = "}";

	if (!nests)
		snprintf(ending, sizeof(ending), ",\"id\":%" PRIu64 "}",
			 ++chrome->nr_gaps);
	event->phase = nests ? "B" : "b";
	put_event(chrome, event, ending);
	event->phase = nests ? "E" : "e";
	event->time = mark->end;
	put_event(chrome, event, ending);
}

static void on_mark(void *context, const struct mark *mark)
{
	struct chrome *chrome = context;
	const struct catalog *catalog = chrome->job->catalog;
	char *name __free = json_spell(json_string(mark->name), 0);
	char *args __free = encode_notes(&mark->notes);
	struct chrome_event event = {
		.phase = "i",
		.category = mark->category,
		.name = name,
		.args = args,
		.time = mark->start,
	};

	if (mark->process != EVERY_PROCESS)
		event.pid = catalog_pid(catalog, mark->process);
	event.tid = mark->track ? mark->track->tid : event.pid;
	if (mark_is_span(mark))
		put_span(chrome, &event, mark);
	else
		put_event(chrome, &event,
			  mark->track ? ",\"s\":\"t\"}" : ",\"s\":\"p\"}");
}

int export_chrome(struct export_job *job)
{
	static const struct timeline_ops ops = {
		.track_start = on_track,
		.begin = on_begin,
		.end = on_end,
		.mark = on_mark,
		.max_depth = PERFETTO_MAX_DEPTH,
	};
	size_t nr_functions = job->catalog->functions.count;
	struct chrome chrome = {
		.job = job,
		.out = &job->output,
		.names = xcalloc(nr_functions, sizeof(char *)),
	};
	int err;

	/* With a first event in place, every other one starts with a comma. */
	output_string(
		chrome.out,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"tid\":0,\"args\":{\"name\":\"all processes\"}}");
	vec_for_each(process, &job->catalog->processes)
		put_name(&chrome, "process", process->pid, process->pid,
			 process->comm);
	err = timeline_read(job, &ops, &chrome);
	if (!err)
		output_printf(chrome.out,
			      "\n],\"otherData\":{\"start_ns\":\"%" PRIu64
			      "\"}}\n",
			      job->start);

	free_texts(chrome.names, nr_functions);
	return err;
}
