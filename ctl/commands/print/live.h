/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of "xtracectl top". */
#ifndef XTRACE_COMMANDS_PRINT_LIVE_H
#define XTRACE_COMMANDS_PRINT_LIVE_H

#include "ctl/analysis/views/live.h"

/* Lines of the table, without newlines, for the caller to free. */
char *live_summary(const struct live *live, const struct catalog *catalog,
		   const struct live_view *view);
char *live_heading(const struct live_view *view);
char *live_line(const struct live_row *row, const struct catalog *catalog);

void live_print_text(const struct live *live, const struct catalog *catalog,
		     const struct live_view *view);
void live_print_json(const struct live *live, const struct catalog *catalog,
		     const struct live_view *view);

#endif
