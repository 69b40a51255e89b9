/* SPDX-License-Identifier: GPL-2.0-only */
/* A folder for each test, which goes when the test has ended. */
#ifndef SELFTESTS_LIB_SCRATCH_H
#define SELFTESTS_LIB_SCRATCH_H

/* The test's first working directory. Any user may write there. */
const char *scratch_dir(void);
char *scratch_path(const char *name);

/* For harness.h: gives a folder to each child of this process. */
void scratch_per_test(void);

#endif
