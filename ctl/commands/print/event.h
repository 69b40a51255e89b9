/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One event on a line of stdout, for people or as JSON. */
#ifndef XTRACE_COMMANDS_PRINT_EVENT_H
#define XTRACE_COMMANDS_PRINT_EVENT_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"

struct event_printer {
	const struct catalog *catalog;
	bool json;
	bool wall_clock;
	/* By function, made on first use: its name as this output spells it. */
	char **names;
};

void event_print(struct event_printer *printer, const struct event *event,
		 const struct event_data *data);
void event_printer_release(struct event_printer *printer);

#endif
