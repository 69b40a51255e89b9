/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile on stdout, for people or as JSON. */
#ifndef XTRACE_COMMANDS_PRINT_PROFILE_H
#define XTRACE_COMMANDS_PRINT_PROFILE_H

#include "ctl/analysis/views/profile.h"

struct profile_view {
	const struct profile *profile;
	enum profile_key key;
	/* Of rows in a table, and of entries in each list of notes. */
	size_t max_rows;
	size_t max_notes;
	bool with_source;
	bool with_histograms;
	bool wall_clock;
};

void profile_print_text(const struct profile_view *view);
void profile_print_json(const struct profile_view *view);
/* Losses, gaps, dropped functions and unfinished calls, as text. */
void profile_print_notes(const struct profile_view *view);

/* "lost", "damage", "late" or "clock". */
const char *gap_cause_name(u32 cause);

#endif
