// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/commands/pager.h"
#include "ctl/commands/print/event.h"
#include "ctl/commands/scope_options.h"
#include "ctl/commands/view_options.h"

struct request {
	struct scope scope;
	struct event_printer printer;
	struct view_options shown;
};

static int parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		SCOPE_OPTIONS,
		VIEW_OPTIONS,
		PAGER_OPTIONS,
		{},
	};
	int option;

	while ((option = next_option(argc, argv, SCOPE_LETTERS VIEW_LETTERS,
				     options)) != -1)
		if (!view_take_option(&request->shown, option) &&
		    scope_take_option(&request->scope, option))
			return EXIT_USAGE;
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
	printer->wall_clock = request->shown.wall_clock;
	printer->json = request->shown.json;
	if (!request->shown.no_pager)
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
			     view_open(argc, argv, &request.shown, &reader);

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
