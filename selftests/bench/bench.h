/* SPDX-License-Identifier: GPL-2.0-only */
/* Declaring benchmarks and printing their rows. */
#ifndef SELFTESTS_BENCH_BENCH_H
#define SELFTESTS_BENCH_BENCH_H

#include "ctl/util/base.h"

#define RUNS 5

struct benchmark {
	const char *name;
	const char *title;
	void (*run)(void);
	struct benchmark *next;
};

void benchmark_register(struct benchmark *benchmark);

/* Followed by a function's body. "make bench ONLY=name" runs it alone. */
#define BENCHMARK(name, title)                                               \
	static void bench_##name(void);                                      \
	static void __attribute__((constructor)) register_##name(void)       \
	{                                                                    \
		static struct benchmark self = { #name, title, bench_##name, \
						 NULL };                     \
		benchmark_register(&self);                                   \
	}                                                                    \
	static void bench_##name(void)

/* Sorts @values. */
double median_of(double *values, size_t count);
#define median(array) median_of(array, ARRAY_SIZE(array))

/* @format shows one double, such as "%.1f ms". */
void figure(const char *what, const char *format, double value);

/* Figures with a target. The run ends with a table of these. */
void at_most(const char *what, const char *format, double value, double limit);
void at_least(const char *what, const char *format, double value, double limit);

/* One CPU is the subject's; the benchmarks and tracers keep to the other. */
extern int subject_cpu, tracer_cpu;

#define BOTH_CPUS (-1)
void pin(int tid, int cpu);
/* For what works in parallel: this thread, and the programs that it starts. */
void use_both_cpus(void);

/* As mkdtemp(). PostgreSQL's user may be unable to reach the build folder. */
void enter_public_folder(char *template);
/* Empties the working directory. */
void remove_outputs(void);

#endif
