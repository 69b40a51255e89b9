// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/analysis/event_print.h"
#include "ctl/analysis/moment.h"
#include "ctl/commands/input.h"
#include "ctl/commands/pager.h"
#include "ctl/commands/scope_options.h"

enum {
	OPT_NO_PAGER = OPT_AFTER_SCOPE,
	OPT_JSON,
};

struct request {
	struct scope scope;
	struct event_printer printer;
	const char *instr_map;
	bool no_pager;
};

static int parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "wall-clock", no_argument, NULL, 'w' },
		{ "no-pager", no_argument, NULL, OPT_NO_PAGER },
		{ "json", no_argument, NULL, OPT_JSON },
		SCOPE_OPTIONS,
		INPUT_OPTIONS,
		{},
	};
	int option;

	while ((option = next_option(argc, argv,
				     "w" SCOPE_LETTERS INPUT_LETTERS,
				     options)) != -1) {
		if (option == 'w')
			request->printer.wall_clock = true;
		else if (option == OPT_NO_PAGER)
			request->no_pager = true;
		else if (option == OPT_JSON)
			request->printer.json = true;
		else if (option == 'm')
			request->instr_map = optarg;
		else if (scope_take_option(&request->scope, option))
			return EXIT_USAGE;
	}
	return 0;
}

static bool is_wanted(const struct scope *scope, const struct event *event)
{
	if (!scope_has_time(scope, event->time))
		return false;
	/* What a gap hides could have been of any function and thread. */
	if (event->kind == EVENT_GAP)
		return event->flags & EVENT_ALL_PROCESSES ||
		       scope_has_process(scope, event->process);
	return scope_has_function(scope, event->function) &&
	       scope_has_thread(scope, event->process, event->tid);
}

static int print_events(struct request *request, struct trace_reader *reader)
{
	struct event_printer *printer = &request->printer;
	struct batch batch;
	int ret = 0;

	printer->catalog = &reader->catalog;
	if (printer->wall_clock && require_wall_clock(printer->catalog))
		return -ENODATA;
	if (!request->no_pager)
		pager_start();
	if (!printer->json)
		printf("%-*s %7s %7s %3s  %-5s function\n",
		       printer->wall_clock ? 29 : 11, "time", "pid", "tid",
		       "cpu", "kind");

	while (!ferror(stdout) && reader->watermark <= request->scope.to &&
	       (ret = trace_next(reader, &batch)) > 0)
		for (size_t i = 0; i < batch.count; i++)
			if (is_wanted(&request->scope, &batch.events[i]))
				event_print(printer, &batch.events[i],
					    event_data(&batch,
						       &batch.events[i]));
	pager_finish();
	event_printer_release(printer);
	return min(ret, 0);
}

static int run_dump(int argc, char **argv)
{
	struct request request = {};
	struct trace_reader *reader;
	int status = parse_options(argc, argv, &request) ?:
			     input_open(argc, argv, request.instr_map, &reader);

	if (!status) {
		status = scope_apply(&request.scope, &reader->catalog);
		if (!status && print_events(&request, reader))
			status = EXIT_FAILURE;
		trace_close(reader);
	}
	scope_release(&request.scope);
	return status;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Print a trace's events",
	.help = "Usage: xtracectl dump [FILE] [OPTION...]\n"
		"\n"
		"Print each event in time order, with its arguments, result or payload. FILE\n"
		"defaults to " DEFAULT_TRACE ".\n"
		"\n" SCOPE_HELP
		"  -w, --wall-clock        show dates and times of day\n"
		"      --no-pager          do not page on a terminal\n"
		"      --json              print a JSON object for each event\n" INPUT_HELP,
	.run = run_dump,
};
