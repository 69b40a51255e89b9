/* SPDX-License-Identifier: GPL-2.0-only */
/* The programs that are measured. Each waits until it is given work. */
#ifndef SELFTESTS_BENCH_SUBJECT_H
#define SELFTESTS_BENCH_SUBJECT_H

#include "selftests/lib/process.h"

struct subject;

struct workload {
	/* It is built as build/programs/NAME-VARIANT. */
	const char *name;
	/* What its work is counted in, and how much makes one measurement. */
	const char *unit;
	long units;
	/* The same under uprobes, which are too slow for that much. */
	long few_units;
	/* About 10 ms of work. */
	long turn_units;

	void (*start)(struct subject *subject, const char *const command[]);
	/* Returns nanoseconds. */
	double (*work)(struct subject *subject, long units);
	/* What ends it; 0 for the end of its input. */
	int stop_signal;
};

extern const struct workload tiny, busy, lua, memcached;

struct subject {
	const struct workload *workload;
	char *program;
	/* What was started, which may be a tracer that is the parent of @pid. */
	struct process *process;
	pid_t pid;
	char *port;
	long units_done;
};

/* @wrapper, which may be NULL, goes before the program's own command line. */
struct subject *subject_start(const struct workload *workload,
			      const char *variant, const char *const wrapper[]);
void subject_stop(struct subject *subject);

/* Returns nanoseconds a unit. */
double subject_work(struct subject *subject, long units);

/*
 * How much slower @subject is than @control. They take many short turns, so the
 * machine's changes of pace cancel out and a percent can be told.
 */
double subject_ratio(struct subject *subject, struct subject *control);

/* Makes a request of a program that uses selftests/targets/serve.h. */
double subject_ask(struct subject *subject, const char *request, long number);

/* Let all its threads run on either CPU. */
void subject_unpin(struct subject *subject);

double cpu_used_ns(pid_t pid);

#endif
