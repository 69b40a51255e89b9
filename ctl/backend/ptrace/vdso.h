/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Room for a little code before anything is mapped. The vDSO ends with section
 * headers and padding, which nothing runs, and is no file's text. ARM32 may lack
 * a vDSO, but has a page for signal returns that is mostly padding.
 */
#ifndef XTRACE_BACKEND_PTRACE_VDSO_H
#define XTRACE_BACKEND_PTRACE_VDSO_H

#include "ctl/process/maps.h"

struct rooms {
	/* The lowest address of all the rooms, and where they end. */
	u64 start;
	u64 end;
	/* For the stub, and for a timeout. */
	u64 stub;
	u64 timeout;
};

/* False if there are none. */
bool vdso_find_rooms(const struct process *process, const struct maps *maps,
		     struct rooms *rooms);

#endif
