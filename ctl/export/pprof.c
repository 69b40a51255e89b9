// SPDX-License-Identifier: GPL-2.0-or-later
/* pprof's gzipped profile, with a sample for each call stack. */
#include <zlib.h>

#include "ctl/export/stacks.h"
#include "ctl/util/protobuf.h"
#include "ctl/util/text.h"

/* Field numbers, from pprof's profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT = 2,
	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_STR = 2,
	MAPPING_ID = 1,
	MAPPING_FILENAME = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILENAMES = 8,
	MAPPING_HAS_LINE_NUMBERS = 9,
	LOCATION_ID = 1,
	LOCATION_MAPPING_ID = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION_ID = 1,
	LINE_LINE = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_FILENAME = 4,
	FUNCTION_START_LINE = 5,
};

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

enum label {
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_PID,
	LABEL_TID,
	NR_LABELS
};

struct pprof {
	struct export_job *job;
	struct stacks stacks;
	z_stream gzip;
	/* The field being built, and the strings that it brought. */
	struct protobuf field;
	struct protobuf strings;
	u64 nr_strings;
	/* Indexes into the string table. */
	u64 label_keys[NR_LABELS];
	u64 (*group_labels)[NR_LABELS];
	/* By frame. */
	bool *described;
};

static void compress_message(struct pprof *pprof, struct protobuf *message,
			     int flush)
{
	z_stream *gzip = &pprof->gzip;
	u8 buffer[1 << 14];

	gzip->next_in = message->bytes.items;
	gzip->avail_in = message->bytes.count;
	do {
		gzip->next_out = buffer;
		gzip->avail_out = sizeof(buffer);
		deflate(gzip, flush);
		output_write(&pprof->job->output, buffer,
			     sizeof(buffer) - gzip->avail_out);
	} while (!gzip->avail_out);
	protobuf_reset(message);
}

static void put_field(struct pprof *pprof, size_t opened)
{
	protobuf_close(&pprof->field, opened);
	compress_message(pprof, &pprof->strings, Z_NO_FLUSH);
	compress_message(pprof, &pprof->field, Z_NO_FLUSH);
}

/* pprof prints its strings to terminals as they are. */
static u64 intern(struct pprof *pprof, const char *raw)
{
	char *text __free = NULL;

	if (pprof->nr_strings && (!raw || !*raw))
		return 0;
	text = text_escape(raw);
	protobuf_string(&pprof->strings, PROFILE_STRING_TABLE, text);
	return pprof->nr_strings++;
}

static void add_string(struct pprof *pprof, u32 field, const char *raw)
{
	protobuf_uint(&pprof->field, field, intern(pprof, raw));
}

static void put_sample_type(struct pprof *pprof, const char *type,
			    const char *unit)
{
	size_t at = protobuf_open(&pprof->field, PROFILE_SAMPLE_TYPE);

	add_string(pprof, VALUE_TYPE_TYPE, type);
	add_string(pprof, VALUE_TYPE_UNIT, unit);
	put_field(pprof, at);
}

/* pprof takes the first mapping for the program's. */
static void put_mappings(struct pprof *pprof, bool executables)
{
	const struct catalog *catalog = pprof->job->catalog;
	struct protobuf *field = &pprof->field;

	vec_for_each(object, &catalog->objects) {
		size_t at;

		if (object->is_executable != executables)
			continue;
		at = protobuf_open(field, PROFILE_MAPPING);
		protobuf_uint(field, MAPPING_ID,
			      object - catalog->objects.items + 1);
		add_string(pprof, MAPPING_FILENAME, object->path);
		add_string(pprof, MAPPING_BUILD_ID, object->build_id);
		protobuf_uint(field, MAPPING_HAS_FUNCTIONS, true);
		protobuf_uint(field, MAPPING_HAS_FILENAMES, true);
		protobuf_uint(field, MAPPING_HAS_LINE_NUMBERS, true);
		put_field(pprof, at);
	}
}

/* Each frame is a function and a location, both with the frame's id. */
static void put_frame(struct pprof *pprof, u32 frame)
{
	const struct catalog_function *function =
		stacks_function(&pprof->stacks, frame);
	char *name __free = stacks_frame_name(&pprof->stacks, frame);
	struct protobuf *field = &pprof->field;
	size_t line, at = protobuf_open(field, PROFILE_FUNCTION);

	protobuf_uint(field, FUNCTION_ID, frame + 1);
	add_string(pprof, FUNCTION_NAME, name);
	if (function) {
		/* Given the same two names, pprof cuts out all in brackets. */
		if (function->symbol && strcmp(function->symbol, name))
			add_string(pprof, FUNCTION_SYSTEM_NAME,
				   function->symbol);
		add_string(pprof, FUNCTION_FILENAME, function->file);
		protobuf_uint(field, FUNCTION_START_LINE, function->line);
	}
	put_field(pprof, at);

	at = protobuf_open(field, PROFILE_LOCATION);
	protobuf_uint(field, LOCATION_ID, frame + 1);
	if (function)
		protobuf_uint(field, LOCATION_MAPPING_ID, function->object + 1);
	line = protobuf_open(field, LOCATION_LINE);
	protobuf_uint(field, LINE_FUNCTION_ID, frame + 1);
	protobuf_uint(field, LINE_LINE, function ? function->line : 0);
	protobuf_close(field, line);
	put_field(pprof, at);

	pprof->described[frame] = true;
}

static u64 intern_number(struct pprof *pprof, u32 number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	return intern(pprof, text);
}

static void intern_labels(struct pprof *pprof)
{
	static const char *const keys[] = { "process", "thread", "pid", "tid" };
	const struct export_job *job = pprof->job;

	for (size_t i = 0; i < NR_LABELS; i++)
		pprof->label_keys[i] = intern(pprof, keys[i]);
	for (size_t i = 0; i < pprof->stacks.groups.count; i++) {
		const struct stack_group *group =
			&pprof->stacks.groups.items[i];
		const struct catalog_process *process;
		u64 *labels = pprof->group_labels[i];

		if (group->process == UINT32_MAX)
			continue;
		process = &job->catalog->processes.items[group->process];
		labels[LABEL_PROCESS] = intern(pprof, process->comm);
		labels[LABEL_THREAD] =
			intern(pprof, job_thread_name(job, group->process,
						      group->tid));
		if (job->options->per_thread) {
			labels[LABEL_PID] = intern_number(pprof, process->pid);
			labels[LABEL_TID] = intern_number(pprof, group->tid);
		}
	}
}

static void add_labels(struct pprof *pprof, const u64 *labels)
{
	for (size_t i = 0; i < NR_LABELS; i++) {
		size_t at;

		if (!labels[i])
			continue;
		at = protobuf_open(&pprof->field, SAMPLE_LABEL);
		protobuf_uint(&pprof->field, LABEL_KEY, pprof->label_keys[i]);
		protobuf_uint(&pprof->field, LABEL_STR, labels[i]);
		protobuf_close(&pprof->field, at);
	}
}

static void put_sample(struct pprof *pprof, const struct stack_node *node)
{
	struct protobuf *field = &pprof->field;
	size_t sample = protobuf_open(field, PROFILE_SAMPLE);
	size_t at = protobuf_open(field, SAMPLE_VALUE);

	protobuf_varint(field, node->calls);
	protobuf_varint(field, node->self_ns);
	protobuf_close(field, at);

	at = protobuf_open(field, SAMPLE_LOCATION_ID);
	for (; node->parent != NO_NODE;
	     node = &pprof->stacks.nodes.items[node->parent])
		protobuf_varint(field, node->frame + 1);
	protobuf_close(field, at);

	add_labels(pprof, pprof->group_labels[node->frame]);
	put_field(pprof, sample);
}

static void put_profile(struct pprof *pprof)
{
	const struct export_job *job = pprof->job;

	intern(pprof, "");
	/* The last type is the one that pprof shows at first. */
	put_sample_type(pprof, job->options->samples ? "samples" : "calls",
			"count");
	put_sample_type(pprof, job->options->samples ? "cpu" : "wall",
			"nanoseconds");
	intern_labels(pprof);
	put_mappings(pprof, true);
	put_mappings(pprof, false);

	vec_for_each(node, &pprof->stacks.nodes) {
		if (node->parent == NO_NODE || job->output.error)
			continue;
		if (!pprof->described[node->frame])
			put_frame(pprof, node->frame);
		if (node->calls || node->self_ns)
			put_sample(pprof, node);
	}

	protobuf_uint(&pprof->field, PROFILE_TIME_NANOS,
		      catalog_wall_time(job->catalog, job->start));
	protobuf_uint(&pprof->field, PROFILE_DURATION_NANOS,
		      job->end - job->start);
	compress_message(pprof, &pprof->field, Z_FINISH);
}

int export_pprof(struct export_job *job)
{
	struct pprof pprof = { .job = job };
	struct stacks *stacks = &pprof.stacks;
	int err = stacks_read(stacks, job, STACKS_BY_THREAD_NAME, true);

	if (!err) {
		if (deflateInit2(&pprof.gzip, Z_BEST_SPEED, Z_DEFLATED,
				 GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
				 Z_DEFAULT_STRATEGY) != Z_OK)
			out_of_memory();
		pprof.described =
			xcalloc(stacks_nr_frames(stacks), sizeof(bool));
		pprof.group_labels = xcalloc(stacks->groups.count,
					     sizeof(*pprof.group_labels));
		put_profile(&pprof);
		deflateEnd(&pprof.gzip);
	}
	free(pprof.group_labels);
	free(pprof.described);
	protobuf_release(&pprof.strings);
	protobuf_release(&pprof.field);
	stacks_release(stacks);
	return err;
}
