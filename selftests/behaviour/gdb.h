/* SPDX-License-Identifier: GPL-2.0-only */
/* Driving gdb, whose breakpoints stay in the text from the moment they are set. */
#ifndef XTRACE_SELFTESTS_BEHAVIOUR_GDB_H
#define XTRACE_SELFTESTS_BEHAVIOUR_GDB_H

#include "selftests/lib/process.h"

#if defined(__x86_64__)
#define FIRST_ARGUMENT "$rdi"
#elif defined(__arm__)
#define FIRST_ARGUMENT "$r0"
#else
#define FIRST_ARGUMENT "$x0"
#endif

struct process *gdb_attach(pid_t pid);
/* Returns what gdb prints for the @commands, one to a line. */
const char *gdb_ask(struct process *gdb, const char *commands);
/* Deletes the breakpoints first. */
void gdb_detach(struct process *gdb);

#endif
