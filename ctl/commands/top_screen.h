/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The full-screen table of "xtracectl top", and its keys. */
#ifndef XTRACE_COMMANDS_TOP_SCREEN_H
#define XTRACE_COMMANDS_TOP_SCREEN_H

#include "ctl/analysis/views/live.h"
#include "ctl/util/log.h"

struct top_screen {
	struct live *live;
	struct live_view *view;
	const struct catalog *catalog;
	/* The table is frozen; its owner must not advance it. */
	bool paused;

	struct screen *terminal;
	bool editing_filter;
	size_t first_row;
	/* Held back until the screen closes. */
	struct messages messages;
};

/* False unless stdin and stdout are a terminal that can show it. */
bool top_screen_open(struct top_screen *screen);
void top_screen_draw(struct top_screen *screen);
/* Show a message on the screen, and log it once that has closed. */
void top_screen_log(struct top_screen *screen, enum log_level level,
		    const char *text);
/* Act on the keys pressed so far. Returns false if the user wants to leave. */
bool top_screen_poll(struct top_screen *screen);
/* The caller blocks the signals that ncurses would handle. True if it was one. */
bool top_screen_take_signal(struct top_screen *screen, int signal);
/* Harmless if it is not open. */
void top_screen_close(struct top_screen *screen);

#endif
