/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The line that shows how a recording is going, and the advice at its end. */
#ifndef XTRACE_COMMANDS_LIVE_LINE_H
#define XTRACE_COMMANDS_LIVE_LINE_H

#include "ctl/record/recorder.h"

struct live_line {
	struct recorder *recorder;
	const struct record_options *options;
	u64 shown_ns;
	u64 shown_events;
};

void live_line_init(struct live_line *line, struct recorder *recorder,
		    const struct record_options *options);
void live_line_update(struct live_line *line);
void live_line_finish(struct live_line *line);

#endif
