/* SPDX-License-Identifier: GPL-2.0-only */
/* The test's side of selftests/targets/serve.h. */
#ifndef XTRACE_SELFTESTS_LIB_SERVED_H
#define XTRACE_SELFTESTS_LIB_SERVED_H

#include "selftests/lib/process.h"

/* As target_start(), and waits until the target takes requests. */
#define served_start(...) served_await(target_start(__VA_ARGS__))
struct process *served_await(struct process *target);

/* The same for a target whose children go on talking after it has exited. */
#define served_start_outliving(...) served_outlive(served_start(__VA_ARGS__))
struct process *served_outlive(struct process *target);

/* The target's answer to the request "@name @argument". */
long ask(struct process *target, const char *name, long argument);

/* The same in two steps. */
void ask_later(struct process *target, const char *name, long argument);
long answer(struct process *target);

/* Ends the attachment, which must succeed and restore the text of @pid. */
void detach_cleanly(struct process *tracer, pid_t pid);

/* Stops @process, and returns once all its threads are still. */
void process_freeze(struct process *process);

/* Takes rseq from the programs that the test starts from now on. */
void switch_rseq_off(void);

/*
 * Two tests with one body, which gets the protocol that its targets will use as
 * "protocol".
 */
#define TEST_BOTH_PROTOCOLS(name)                                  \
	static void name##_body(struct __test_metadata *_metadata, \
				unsigned int protocol);            \
	TEST(name##_rseq)                                          \
	{                                                          \
		name##_body(_metadata, XTRACE_PROTOCOL_RSEQ);      \
	}                                                          \
	TEST(name##_atomic)                                        \
	{                                                          \
		switch_rseq_off();                                 \
		name##_body(_metadata, XTRACE_PROTOCOL_ATOMIC);    \
	}                                                          \
	static void name##_body(struct __test_metadata *_metadata, \
				unsigned int protocol)

#endif
