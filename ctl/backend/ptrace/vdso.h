/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Room for a little code before anything is mapped. The vDSO ends with section
 * headers and padding, which nothing runs, and is no file's text.
 */
#ifndef XTRACE_BACKEND_PTRACE_VDSO_H
#define XTRACE_BACKEND_PTRACE_VDSO_H

#include "ctl/target/maps.h"

#define ROOM_SIZE 64

/* Counted from the end. Code that an older tracer left there may be running. */
enum room {
	ROOM_INJECTION = 1,
	ROOM_TRANSFER,
};

/* Its address, or 0. */
u64 vdso_room(const struct process *process, const struct maps *maps,
	      enum room room);

#endif
