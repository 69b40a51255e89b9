/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A format that streams must know, when a call begins, how it will end: one
 * that spans a gap may have no duration. A first pass notes each call's outcome
 * in order of entry, and a later pass takes them back.
 */
#ifndef XTRACE_EXPORT_OUTCOMES_H
#define XTRACE_EXPORT_OUTCOMES_H

#include "ctl/export/job.h"

struct outcomes;

/* Makes the first pass. */
int outcomes_read(struct export_job *job, struct outcomes **result);

/* The outcome of the next call to be entered. A tail call counts as returned. */
enum call_outcome outcomes_next(struct outcomes *outcomes);

/* Fails if an outcome could not be read back. */
int outcomes_close(struct outcomes *outcomes);

#endif
