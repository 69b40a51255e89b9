/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one header that a test program includes: kselftest's harness and the
 * helpers. Each test is a process that starts in an empty folder of its own.
 *
 * Helpers fail the test when they cannot do their job, so their results need no
 * checking, and what they return need not be freed.
 */
#ifndef SELFTESTS_LIB_HARNESS_H
#define SELFTESTS_LIB_HARNESS_H

#include <signal.h>

/* First, so that kselftest leaves its macros alone. */
#include "ctl/util/base.h"

#include <kselftest_harness.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/mappings.h"
#include "selftests/lib/process.h"
#include "selftests/lib/scratch.h"
#include "selftests/lib/xtracectl.h"

/* Longer than a helper waits, because a helper can say what it waited for. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (3 * PATIENCE_SECONDS)

#define EXPECT_CONTAINS(text, part) EXPECT_TRUE(check_contains(text, part))
#define ASSERT_CONTAINS(text, part) ASSERT_TRUE(check_contains(text, part))

/* For a @call that returns an allocated string. */
#define EXPECT_MADE(expected, call)           \
	do {                                  \
		char *made = call;            \
		EXPECT_STREQ(expected, made); \
		free(made);                   \
	} while (0)

static void __attribute__((constructor)) set_up_harness(void)
{
	scratch_per_test();
}

#endif
