/* SPDX-License-Identifier: GPL-2.0-only */
/* What a target did, in the words of "xtracectl dump". */
#ifndef XTRACE_SELFTESTS_BEHAVIOUR_TRANSCRIPT_H
#define XTRACE_SELFTESTS_BEHAVIOUR_TRANSCRIPT_H

#include "selftests/lib/process.h"

/*
 * A line for each event of process @pid in xtrace.data, such as "enter f (n=1)"
 * or "tail  f -> g". Gaps show too, and the recorder's other notes do not.
 */
char *transcript_of(pid_t pid);

/* Detaches cleanly first. */
char *transcript_after(struct process *tracer, pid_t pid);

/* The lines of a call that returns, around those of its @callees. */
#define CALL(name, callees) "enter " name "\n" callees "exit  " name "\n"

#endif
