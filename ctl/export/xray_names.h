/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ids of an exported XRay log, and the file beside it that names them. */
#ifndef XTRACE_EXPORT_XRAY_NAMES_H
#define XTRACE_EXPORT_XRAY_NAMES_H

#include "ctl/export/job.h"

/*
 * Both write the job's companion and fill @ids, which has an element for each
 * of the catalog's functions. A function that cannot have an id gets 0.
 */

/* OUT.elf, which holds only symbols and a sled table. */
int xray_write_symbols(struct export_job *job, u32 *ids);
/* OUT.map.yaml, for ids packed from the object's and the function's. */
int xray_write_mapping(struct export_job *job, u32 *ids);

#endif
