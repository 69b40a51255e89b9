// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/input.h"
#include "ctl/export/export.h"

#define FORMATS "perfetto, chrome, pprof, folded, html or xray"

enum {
	OPTION_FORMAT = 256,
	OPTION_PER_THREAD,
	OPTION_PACKED_IDS
};

static const struct option long_options[] = {
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "output", required_argument, NULL, 'o' },
	{ "per-thread", no_argument, NULL, OPTION_PER_THREAD },
	{ "packed-ids", no_argument, NULL, OPTION_PACKED_IDS },
	INPUT_OPTIONS,
	{},
};

static const char *parse_options(int argc, char **argv,
				 struct export_options *options)
{
	const char *name = NULL;
	int option;

	while ((option = next_option(argc, argv, "o:" INPUT_LETTERS,
				     long_options)) != -1) {
		switch (option) {
		case OPTION_FORMAT:
			name = optarg;
			break;
		case OPTION_PER_THREAD:
			options->per_thread = true;
			break;
		case OPTION_PACKED_IDS:
			options->packed_ids = true;
			break;
		case 'o':
			options->output = optarg;
			break;
		case 'm':
			options->instr_map = optarg;
			break;
		}
	}
	options->input = optind < argc ? argv[optind] : DEFAULT_TRACE;
	return name;
}

static int run_export(int argc, char **argv)
{
	struct export_options options = {};
	const char *name = parse_options(argc, argv, &options);
	const struct export_format *format;
	struct trace_reader *reader;
	int status;

	if (!name)
		return usage_error("--format is missing: give " FORMATS);
	format = export_find_format(name);
	if (!format)
		return usage_error("unknown format '%s': give " FORMATS, name);
	if (!options.output || !*options.output)
		return usage_error("-o is missing: name the file to write");
	if (options.packed_ids && !format->has_packed_ids)
		return usage_error("--packed-ids is only for --format xray");
	if (options.per_thread && !format->has_per_thread)
		return usage_error(
			"%s always keeps threads apart, so --per-thread does not apply",
			name);

	status = input_open(argc, argv, options.instr_map, &reader);
	if (status)
		return status;
	status = export_trace(reader, format, &options) ? EXIT_FAILURE :
							  EXIT_SUCCESS;
	trace_close(reader);
	return status;
}

const struct command export_command = {
	.name = "export",
	.summary = "Convert a trace to a web page, or for another tool",
	.help = "Usage: xtracectl export [FILE] --format FORMAT -o OUT [OPTION...]\n"
		"\n"
		"Convert the trace FILE (default " DEFAULT_TRACE
		") to one of these formats:\n"
		"\n"
		"  html      one offline page: flame graph, histograms, slowest calls\n"
		"  perfetto  a timeline for the Perfetto UI\n"
		"  chrome    a timeline in Chrome's JSON, also for speedscope\n"
		"  pprof     a profile for 'go tool pprof'\n"
		"  folded    folded stacks, for flame graph tools\n"
		"  xray      a log for llvm-xray, and OUT.elf for its --instr_map\n"
		"\n"
		"      --format html|perfetto|chrome|pprof|folded|xray\n"
		"                          what to write\n"
		"  -o, --output FILE       where to write it; - is standard output\n"
		"      --per-thread        html, pprof, folded: keep threads apart\n"
		"      --packed-ids        xray: use XRay's packed ids and write OUT.map.yaml\n" INPUT_HELP,
	.run = run_export,
};
