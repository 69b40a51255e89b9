/* SPDX-License-Identifier: GPL-2.0-only */
/* What fuzz targets share. xtrace's own messages are discarded. */
#ifndef XTRACE_SELFTESTS_FUZZ_FUZZ_H
#define XTRACE_SELFTESTS_FUZZ_FUZZ_H

#include <assert.h>

#include "ctl/util/base.h"

/* Each target defines this, and returns 0. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
/* A target may define this, to call fuzz_add_seed() before the first input. */
void fuzz_set_up(void);

void fuzz_add_seed(const void *data, size_t size);
/* The path of a file in memory that holds @data until the next call. */
const char *fuzz_file(const void *data, size_t size);

#endif
