// SPDX-License-Identifier: GPL-2.0-only
/*
 * Trace files, through the reader, the pairing pass, report, dump, tree and the
 * finding. An input that starts with the magic is a file. Any other is a list of
 * bare chunks, which get right checksums so that their contents are reached.
 */
#include "ctl/analysis/open.h"
#include "ctl/analysis/views/tree.h"
#include "ctl/commands/print/print.h"
#include "ctl/record/policy/duration_filter.h"
#include "ctl/trace/codec.h"
#include "selftests/fuzz/fuzz.h"
#include "selftests/lib/history.h"

#define SEEDS 8

static void frame_chunk(struct bytes *file, struct cursor *input, u32 sequence)
{
	struct chunk_header header = { .sequence = sequence };
	u8 shape = cursor_byte(input);
	u64 size;

	memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
	header.type = shape % 4;
	header.flags = shape & (CHUNK_WITH_PREVIOUS | CHUNK_WITH_NEXT);
	header.lane = shape >> 4;
	header.start = cursor_varint(input);
	size = cursor_varint(input);
	size = min(size, (u64)(input->end - input->at));
	header.size = header.stored_size = size;
	header.payload_checksum = checksum(input->at, size);
	header.checksum = header_checksum(&header);
	bytes_put(file, &header, sizeof(header));
	bytes_put(file, cursor_take(input, size), size);
}

static struct bytes make_file(const u8 *data, size_t size)
{
	struct file_header header = { .version = TRACE_VERSION };
	struct cursor input = { data, data + size, false };
	struct bytes file = {};

	memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic));
	if (size >= sizeof(header.magic) &&
	    !memcmp(data, header.magic, sizeof(header.magic))) {
		bytes_put(&file, data, size);
		return file;
	}
	header.checksum = header_checksum(&header);
	bytes_put(&file, &header, sizeof(header));
	for (u32 sequence = 0; cursor_has_more(&input); sequence++)
		frame_chunk(&file, &input, sequence);
	return file;
}

static void add_bare_chunk(void *input, struct chunk *chunk)
{
	bytes_put_varint(input, chunk->type);
	bytes_put_varint(input, chunk->start);
	bytes_put_varint(input, chunk->size);
	bytes_put(input, chunk->payload, chunk->size);
	chunk_put(chunk);
}

struct seeder {
	struct encoder *encoder;
	struct duration_filter *filter;
};

static void put_round(void *context, const struct round *round)
{
	struct seeder *seeder = context;

	encoder_put(seeder->encoder,
		    seeder->filter ?
			    duration_filter_put(seeder->filter, round) :
			    round);
}

static void add_seed(u64 seed)
{
	struct catalog_progress progress = {};
	struct bytes input = {}, file;
	struct history history;
	struct seeder seeder = {
		.encoder = encoder_new(0, add_bare_chunk, &input),
		.filter = seed % 2 ? duration_filter_new(200, 2000) : NULL,
	};

	history_make(&history, seed, 10 + 30 * seed,
		     WITH_UNWINDS | WITH_LOSSES | WITH_DATA);
	synth_thread(history.synth, SYNTH_PID, "main");
	catalog_describe_function(&history.synth->catalog, 0, "a.c", 1, NULL);
	catalog_store(&history.synth->catalog, &progress, add_bare_chunk,
		      &input);
	history_play(&history, 20, put_round, &seeder);
	encoder_flush(seeder.encoder);
	add_bare_chunk(&input, chunk_new(CHUNK_END, "", 1));

	file = make_file(input.items, input.count);
	fuzz_add_seed(input.items, input.count);
	fuzz_add_seed(file.items, file.count);
	vec_free(&file);
	vec_free(&input);
	duration_filter_free(seeder.filter);
	encoder_free(seeder.encoder);
	history_release(&history);
}

void fuzz_set_up(void)
{
	for (u64 seed = 0; seed < SEEDS; seed++)
		add_seed(seed);
}

/* Returns how many entries there were. */
static u64 dump(struct trace_reader *reader, bool json)
{
	struct event_printer printer = { .catalog = &reader->catalog,
					 .json = json };
	u64 time = 0, entries = 0;
	struct batch batch;

	while (trace_next(reader, &batch) > 0) {
		for (size_t i = 0; i < batch.count; i++) {
			const struct event *event = &batch.events[i];

			assert(event->time >= time);
			time = event->time;
			entries += event->kind == EVENT_ENTER;
			event_print(&printer, event, event_data(&batch, event));
		}
	}
	event_printer_release(&printer);
	return entries;
}

static u64 report(struct trace_reader *reader, bool json, bool by_thread)
{
	struct scope scope = {};
	struct profile profile = { .scope = &scope, .by_thread = by_thread };
	struct profile_view view = {
		.profile = &profile,
		.catalog = &reader->catalog,
		.max_rows = SIZE_MAX,
		.max_notes = SIZE_MAX,
		.with_source = true,
		.with_histograms = true,
	};
	u64 calls = 0;

	if (scope_resolve(&scope, &reader->catalog) ||
	    profile_read(&profile, reader))
		abort();
	(json ? profile_print_json : profile_print_text)(&view);
	vec_for_each(function, &profile.stats.functions)
		calls += function->calls;
	calls -= profile.stats.hidden;
	profile_release(&profile);
	scope_release(&scope);
	return calls;
}

static void ignore_section(void *context, const struct tree_section *section)
{
}

/* As the recorder would: a target can write any events to its ring. */
static void sift(struct trace_reader *reader, u64 min_duration_ns)
{
	struct duration_filter *filter =
		duration_filter_new(min_duration_ns, 16 * min_duration_ns);
	struct batch batch;

	while (trace_next(reader, &batch) > 0)
		duration_filter_put(filter,
				    &(struct round){ &batch, 1,
						     reader->watermark });
	duration_filter_flush(filter);
	duration_filter_free(filter);
}

static void explain(struct trace_reader *reader)
{
	struct finding_options options = { .over_ns = OVER_DEFAULT,
					   .all = true };
	struct finding finding;

	finding_read(&finding, reader, &options);
	vec_for_each(incident, &finding.incidents) {
		u64 sum = 0;

		for (enum share share = 0; share < NR_SHARES; share++)
			sum += incident->shares[share];
		assert(sum == incident->excess_ns);
	}
	finding_release(&finding);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bytes file = make_file(data, size);
	struct trace_reader *reader;

	if (!trace_open(fuzz_file(file.items, file.count), NULL, &reader)) {
		u64 entries = dump(reader, size & 1), calls;

		trace_rewind(reader);
		calls = report(reader, size & 1, size & 2);
		assert(calls == entries);
		trace_rewind(reader);
		tree_read(reader, &(struct tree_options){ .fold = size % 3 },
			  ignore_section, NULL);
		trace_rewind(reader);
		sift(reader, size);
		explain(reader);
		trace_close(reader);
	}
	vec_free(&file);
	return 0;
}
