/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A comparison of two traces on stdout. */
#ifndef XTRACE_COMMANDS_PRINT_DIFF_H
#define XTRACE_COMMANDS_PRINT_DIFF_H

#include "ctl/analysis/views/diff.h"

/* The first @limit rows, or all for 0. */
void diff_print_text(const struct diff *diff, char *const *paths, size_t limit);
void diff_print_json(const struct diff *diff, char *const *paths, size_t limit);

#endif
