/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef XTRACE_UTIL_PARALLEL_H
#define XTRACE_UTIL_PARALLEL_H

#include "ctl/util/base.h"

/* How many threads are worth running at once. */
size_t usable_cpus(void);

/*
 * Call @run for each index below @count, on every CPU that the caller may use,
 * and wait for all. If no thread can be started, the caller does the work alone.
 */
void parallel_for(size_t count, void (*run)(void *context, size_t index),
		  void *context);

#endif
