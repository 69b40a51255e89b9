/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Print the top of the report of the trace at @path, and its notes, on stdout.
 * Returns 0 or a negative errno.
 */
#ifndef XTRACE_COMMANDS_REPORT_H
#define XTRACE_COMMANDS_REPORT_H

int report_print_short(const char *path);

#endif
