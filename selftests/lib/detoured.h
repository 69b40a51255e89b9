/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hand-written detours for the functions of selftests/targets/detoured.h. Function
 * N is group N, and records 2N at its entry and 2N + 1 at its exit.
 */
#ifndef XTRACE_SELFTESTS_LIB_DETOURED_H
#define XTRACE_SELFTESTS_LIB_DETOURED_H

#include "selftests/lib/served.h"
#include "selftests/targets/detoured.h"
#include "trampolines/arena.h"

/* The puppet's sleds have the numbers below. */
#define DETOURED_FIRST_NUMBER 32
#define DETOURED_NUMBERS      (2 * NR_DETOURED)

struct detoured {
	pid_t pid;
	__u64 text;
	__u64 inode;
	int rseq_offset;
	int tid_offset;
};

/* Asks a puppet for its own functions, or for those of its loaded library. */
struct detoured detoured_in_program(struct process *puppet);
struct detoured detoured_in_library(struct process *puppet);

/* Sizes an arena. */
void detoured_plan(const struct detoured *code, enum xtrace_protocol protocol,
		   __u64 cookie, struct xtrace_arena *arena);
/* Writes the stubs and the table, for the arena's address and first number. */
void detoured_emit(const struct detoured *code, bool values,
		   struct xtrace_arena *arena);

struct xtrace_detour *detoured_find(const struct xtrace_arena *arena,
				    __u32 group, enum xtrace_detour_kind kind);
/* How many of its entries and exits hold their jumps. Fails on any other bytes. */
unsigned int detoured_count_open(pid_t pid, const struct xtrace_arena *arena);
/* Fails unless the process's text differs from its files in islands alone. */
void detoured_check_closed(pid_t pid, const struct xtrace_arena *arena);

/* Sets a breakpoint as a debugger does, and returns the word to put back. */
__u32 breakpoint_set(pid_t pid, __u64 address);
void breakpoint_remove(pid_t pid, __u64 address, __u32 saved);

/* Read and write as a debugger does. */
void remote_read(pid_t pid, __u64 address, void *bytes, size_t size);
void remote_write(pid_t pid, __u64 address, const void *bytes, size_t size);

#endif
