/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a target can do with the code that it has loaded. Nothing here logs. */
#ifndef XTRACE_BACKEND_PTRACE_LIBRARIES_H
#define XTRACE_BACKEND_PTRACE_LIBRARIES_H

#include "ctl/process/maps.h"

/* Whether the code at @address is surely beyond the reach of dlclose(). */
bool code_is_permanent(const struct process *process, const struct maps *maps,
		       u64 address);
/* False if it surely has no call of pthread_cancel(). */
bool code_may_cancel_threads(const struct process *process);

#endif
