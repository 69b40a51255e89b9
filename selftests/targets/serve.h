/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The main loop of a target that does as its test says: it prints "ready", and
 * answers each line "NAME NUMBER" with the number that the function NAME
 * returns. selftests/lib/served.h is the other side.
 */
#ifndef XTRACE_SELFTESTS_TARGETS_SERVE_H
#define XTRACE_SELFTESTS_TARGETS_SERVE_H

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that has sleds and is really called, and one that has none. */
#define TRACED __attribute__((noinline, disable_tail_calls))
#ifdef __arm__
/* So calls and returns change the instruction set, as in a real program. */
#define UNTRACED __attribute__((xray_never_instrument, target("thumb")))
#else
#define UNTRACED __attribute__((xray_never_instrument))
#endif

/* A traced function that records its first argument by default. */
#define LOGGED TRACED __attribute__((xray_always_instrument, xray_log_args(1)))

/* Hides a value from the optimiser, which then cannot drop a call. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

#define MUST(condition)                                                \
	do {                                                           \
		if (!(condition)) {                                    \
			fprintf(stderr, "%s:%d: %s fails\n", __FILE__, \
				__LINE__, #condition);                 \
			_exit(70);                                     \
		}                                                      \
	} while (0)

struct request {
	const char *name;
	long (*handle)(long argument);
};

#define REQUEST(function) { #function, function }

UNTRACED static inline void say_number(long number)
{
	printf("%ld\n", number);
	fflush(stdout);
}

/* Unbuffered, so that a child or a new program can take the next line. */
UNTRACED static inline int next_request(char *line, size_t size)
{
	size_t length = 0;

	while (length + 1 < size && read(STDIN_FILENO, line + length, 1) == 1) {
		if (line[length] == '\n') {
			line[length] = '\0';
			return 1;
		}
		length++;
	}
	return 0;
}

/* @requests ends with an empty one. Returns at the end of the input. */
UNTRACED static inline int serve_quietly(const struct request *requests)
{
	char line[128];

	while (next_request(line, sizeof(line))) {
		const struct request *request = requests;
		char *argument = strchr(line, ' ');

		MUST(argument);
		*argument++ = '\0';
		while (request->name && strcmp(request->name, line) != 0)
			request++;
		MUST(request->name);
		say_number(request->handle(strtol(argument, NULL, 10)));
	}
	return 0;
}

UNTRACED static inline int serve(const struct request *requests)
{
	puts("ready");
	fflush(stdout);
	return serve_quietly(requests);
}

/* Moves the calling thread to the @nth of the CPUs in @allowed. */
UNTRACED static inline void move_to_cpu(const cpu_set_t *allowed, long nth)
{
	cpu_set_t one;
	int cpu = -1;

	nth %= CPU_COUNT(allowed);
	while (nth >= 0) {
		cpu++;
		nth -= !!CPU_ISSET(cpu, allowed);
	}
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	MUST(!sched_setaffinity(0, sizeof(one), &one));
}

#endif
