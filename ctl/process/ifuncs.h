/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which implementations of its indirect functions a process uses. */
#ifndef XTRACE_PROCESS_IFUNCS_H
#define XTRACE_PROCESS_IFUNCS_H

#include "ctl/process/maps.h"

/*
 * Give the functions of @image, whose code is at @mapping, the names of the ifuncs
 * that they implement. This only reads what the loader has stored in the process's
 * GOTs. Where none tells, as before the first call under lazy binding, every
 * candidate gets the name. Repeat it for each process that shares the image.
 */
void name_ifunc_implementations(const struct process *process,
				const struct maps *maps,
				const struct mapping *mapping,
				struct image *image);

#endif
