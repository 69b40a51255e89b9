/* SPDX-License-Identifier: GPL-2.0-only */
/* What a tracer has put into a process, read from that process's memory. */
#ifndef XTRACE_SELFTESTS_LIB_ARENAS_H
#define XTRACE_SELFTESTS_LIB_ARENAS_H

#include <stdbool.h>
#include <sys/types.h>

/* The enum xtrace_protocol that the arenas of @pid are made for. */
unsigned int protocol_in_use(pid_t pid);

/*
 * Whether calls are recorded in the object of @pid that holds @address, or in
 * its program if that is 0: all the sleds are open, and their arena is armed.
 */
bool is_recording(pid_t pid, unsigned long address);

#define await_recording_at(pid, address) WAIT_UNTIL(is_recording(pid, address))
#define await_recording(pid)		 await_recording_at(pid, 0)

#endif
