/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Output files that appear whole or not at all. */
#ifndef XTRACE_EXPORT_OUTPUT_H
#define XTRACE_EXPORT_OUTPUT_H

#include <stdio.h>

#include "ctl/util/base.h"

struct output {
	FILE *file;
	/* As the user gave it. */
	char *name;
	/* What it will replace. NULL for a pipe or device, written directly. */
	char *destination;
	/* Its name until then, if it has one. */
	char *temporary;
	/* The errno of the first write that failed. */
	int error;
};

/* "-" is standard output. A new file has mode 0600, as a trace has. */
int output_open(struct output *output, const char *path);

/* A failure is remembered, and reported by output_flush(). */
void output_write(struct output *output, const void *data, size_t size);
void output_string(struct output *output, const char *text);
void output_printf(struct output *output, const char *fmt, ...) __printf(2, 3);
int output_flush(struct output *output);

/* Give a flushed file its name. */
int output_commit(struct output *output);
/* Unless it was committed, nothing of it remains. All zeroes is closed. */
void output_close(struct output *output);

#endif
