/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a process's calls through the PLT lead, whether they are bound yet or not. */
#ifndef XTRACE_RECORD_SOURCE_EXPORTS_H
#define XTRACE_RECORD_SOURCE_EXPORTS_H

#include "ctl/record/source/tracee.h"

/*
 * The address of the function that most likely stands for @symbol. 0 if there is
 * none, or if that is an ifunc. May drop the lock.
 */
u64 tracee_find_export(struct tracee *tracee, const char *symbol);

#endif
