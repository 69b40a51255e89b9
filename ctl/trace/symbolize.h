/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Naming what was traced without symbols, once they are at hand. */
#ifndef XTRACE_TRACE_SYMBOLIZE_H
#define XTRACE_TRACE_SYMBOLIZE_H

#include "ctl/trace/catalog.h"

/* Look for each object's symbols by its build id. Failing is no error. */
void symbolize_catalog(struct catalog *catalog);

#endif
