/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways to run a subject: untraced, under xtrace and under its peers. */
#ifndef SELFTESTS_BENCH_TRACERS_H
#define SELFTESTS_BENCH_TRACERS_H

#include "selftests/bench/subject.h"

#define TRACE "xtrace.data"

/* What a tracer made of a run. */
struct haul {
	double events;
	double bytes;
	/* Negative if the tracer does not count them. */
	double lost;
};

struct tracer {
	const char *name;
	const char *variant;
	const char *const *wrapper;
	/* Optional. Returns once it records; SIGINT ends it. */
	struct process *(*attach)(struct subject *subject);
	/* Optional. @process is the attached tracer, or else the subject's. */
	struct haul (*count)(const struct process *process);
	/* It does a tenth of the work, to spare the disk or the rings. */
	bool bulky;
	/* One attachment serves all runs, and each does little work. */
	bool slow;
};

extern const struct tracer untraced, dormant, floor_cost;
extern const struct tracer xtrace, xtrace_atomic, xtrace_self;
/* With --untimed-under. The bursts fit the rings, as a shed call would cost less. */
extern const struct tracer xtrace_counted, xtrace_counted_debian;
extern const struct tracer xtrace_counted_burst, xtrace_counted_detours_burst;
extern const struct tracer xtrace_waits, xtrace_uprobes;
/* Detours in a build without sleds; and sleds in the functions that those cover. */
extern const struct tracer xtrace_detours, xtrace_like_detours;
/* Detours in the distribution's own build. */
extern const struct tracer debian_build, xtrace_debian;
extern const struct tracer uftrace_dynamic;
extern const struct tracer xray_basic, xray_fdr, uftrace, bpftrace;

/* Which xtracectl the following commands run: this one, or the baseline release. */
enum release {
	CURRENT,
	BASELINE,
	NR_RELEASES
};
void use_release(enum release release);

/* As attach_start(), for either release. */
#define attach_release(pid, ...) \
	attach_release_argv(pid, ARGV("attach", ##__VA_ARGS__))
struct process *attach_release_argv(pid_t pid, const char *const argv[]);

/* Ends what attach_start() began, which must succeed. */
void detach(struct process *tracer);

/* By the running attachment to @pid, so far. */
double events_recorded(pid_t pid);

/* The same, once the recorder has caught up. */
double events_settled(pid_t pid);

/* The number that follows @label in @process's messages. */
double number_after(const struct process *process, const char *label);

#endif
