/* SPDX-License-Identifier: GPL-2.0-only */
/* The one header that a test of the device includes. */
#ifndef XTRACE_SELFTESTS_DEVICE_SUITE_H
#define XTRACE_SELFTESTS_DEVICE_SUITE_H

#include <poll.h>

#include "selftests/device/tracer.h"
#include "selftests/lib/harness.h"
#include "trampolines/layout.h"
#include "trampolines/sled.h"

#define RSEQ   XTRACE_PROTOCOL_RSEQ
#define ATOMIC XTRACE_PROTOCOL_ATOMIC

#define PAGE ((long)getpagesize())

#define PATIENCE_MS (1000 * PATIENCE_SECONDS)

/* Takes on @uid and loses all capabilities, until act_as(0). */
static inline void act_as(uid_t uid)
{
	if (setresuid(0, 0, 0) || setresgid(uid, uid, 0) ||
	    setresuid(uid, uid, 0))
		fail_test("cannot act as user %u: %m", uid);
}

/* Runs @function in a child, and returns its result: 0 or a negative errno. */
static inline int in_child(int (*function)(void *), void *argument)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(-function(argument));
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		fail_test("a child did not end by itself");
	return -WEXITSTATUS(status);
}

#endif
