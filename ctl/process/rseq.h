/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernels whose restartable sequences must not be trusted. */
#ifndef XTRACE_PROCESS_RSEQ_H
#define XTRACE_PROCESS_RSEQ_H

#include "ctl/util/base.h"

/* Whether this kernel, or the one that uname() names so, fails to abort sections. */
bool rseq_is_broken(void);
bool rseq_is_broken_in(const char *machine, const char *release);

#endif
