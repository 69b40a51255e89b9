// SPDX-License-Identifier: GPL-2.0-only
/* XRay's logs, through the reader, the pairing pass and the exporters. */
#include <unistd.h>

#include "ctl/analysis/calls/stats.h"
#include "ctl/analysis/open.h"
#include "ctl/export/export.h"
#include "ctl/xray/format.h"
#include "ctl/xray/xray.h"
#include "selftests/fuzz/fuzz.h"
#include "selftests/lib/files.h"
#include "selftests/lib/history.h"

#define SEEDS 8

/* Holds the latest seed, and the ELF file that names its functions. */
static char folder[] = "/tmp/xtrace-fuzz.XXXXXX";
static char *trace_path, *log_path, *map_path;

static void remove_files(void)
{
	unlink(trace_path);
	unlink(log_path);
	unlink(map_path);
	rmdir(folder);
}

static void export_to(struct trace_reader *reader, const char *format_name,
		      const struct export_options *options)
{
	if (trace_rewind(reader) ||
	    export_trace(reader, export_find_format(format_name), options))
		abort();
}

static void add_seed(u64 seed)
{
	struct trace_reader *reader;
	struct history history;
	size_t size;
	char *log;

	history_make(&history, seed, 10 + 10 * seed, WITH_UNWINDS | WITH_DATA);
	synth_save(history.synth, trace_path);
	history.synth = synth_new();
	history_release(&history);

	if (trace_open(trace_path, NULL, &reader))
		abort();
	export_to(reader, "xray",
		  &(struct export_options){ .output = log_path });
	trace_close(reader);
	log = file_read(log_path, &size);
	fuzz_add_seed(log, size);
	free(log);
}

void fuzz_set_up(void)
{
	if (!mkdtemp(folder))
		abort();
	trace_path = format("%s/trace", folder);
	log_path = format("%s/log", folder);
	map_path = format("%s/log.elf", folder);
	atexit(remove_files);
	for (u64 seed = 0; seed < SEEDS; seed++)
		add_seed(seed);
}

static u64 count_entries(const u8 *data, size_t size)
{
	struct xray_record record;
	u64 entries = 0;

	for (size_t at = sizeof(struct xray_header);
	     at + sizeof(record) <= size; at += sizeof(record)) {
		memcpy(&record, data + at, sizeof(record));
		entries += record.type == XRAY_RECORD_EVENT &&
			   (record.kind == XRAY_ENTER ||
			    record.kind == XRAY_ENTER_WITH_ARGUMENTS);
	}
	return entries;
}

/* Returns how many calls there were. */
static u64 check_events(struct trace_reader *reader)
{
	struct stats stats = {};
	u64 time = 0, calls = 0;
	struct batch batch;

	while (trace_next(reader, &batch) > 0) {
		for (size_t i = 0; i < batch.count; i++) {
			assert(batch.events[i].time >= time);
			time = batch.events[i].time;
			assert(time <= TIME_MAX);
		}
	}
	if (trace_rewind(reader) || stats_read(&stats, reader))
		abort();
	vec_for_each(function, &stats.functions)
		calls += function->calls;
	stats_release(&stats);
	return calls;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const char *const formats[] = { "chrome", "perfetto", "pprof",
					       "folded", "html" };
	struct export_options options = { .output = "/dev/null",
					  .per_thread = size & 1 };
	struct trace_reader *reader;
	u64 calls;

	if (xray_log_open(fuzz_file(data, size), map_path, &reader))
		return 0;
	calls = check_events(reader);
	assert(calls == count_entries(data, size));
	export_to(reader, formats[size % ARRAY_SIZE(formats)], &options);
	trace_close(reader);
	return 0;
}
