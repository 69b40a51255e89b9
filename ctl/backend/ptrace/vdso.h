/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Room for a little code before anything is mapped. The vDSO ends with section
 * headers and padding, which nothing runs, and is no file's text. ARM32 may lack
 * a vDSO, but has a page for signal returns that is mostly padding.
 */
#ifndef XTRACE_BACKEND_PTRACE_VDSO_H
#define XTRACE_BACKEND_PTRACE_VDSO_H

#include "ctl/backend/ptrace/registers.h"
#include "ctl/process/maps.h"

/* Where @stub can go, or 0. */
u64 vdso_room(const struct process *process, const struct maps *maps,
	      enum stub stub);
/* Whether an injection stub starts at @address. */
bool is_injection_stub(const struct process *process, u64 address);

#endif
