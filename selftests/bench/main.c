// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: bench [NAME...]
 *
 * Runs each benchmark in a process of its own. A missed target is a figure like
 * any other; only a benchmark that cannot be measured fails the run.
 */
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

#define ROW "  %-48s %13s"

int subject_cpu = -1, tracer_cpu = -1;

static struct benchmark *benchmarks;
static FILE *summary;

void benchmark_register(struct benchmark *benchmark)
{
	struct benchmark **last = &benchmarks;

	while (*last)
		last = &(*last)->next;
	*last = benchmark;
}

static int by_value(const void *a, const void *b)
{
	return cmp_int(*(const double *)a, *(const double *)b);
}

double median_of(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static char *show(const char *format, double value)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	return strf(format, value);
#pragma GCC diagnostic pop
}

void figure(const char *what, const char *format, double value)
{
	printf(ROW "\n", what, show(format, value));
}

static void judge(const char *what, const char *shown, const char *relation,
		  const char *limit, bool met)
{
	char *row = strf(ROW "  %s %-11s %s\n", what, shown, relation, limit,
			 met ? "met" : "MISSED");

	fputs(row, stdout);
	fputs(row, summary);
	fflush(summary);
}

void at_most(const char *what, const char *format, double value, double limit)
{
	judge(what, show(format, value), "<=", show(format, limit),
	      value <= limit);
}

void at_least(const char *what, const char *format, double value, double limit)
{
	judge(what, show(format, value), ">=", show(format, limit),
	      value >= limit);
}

void pin(int tid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu == BOTH_CPUS ? subject_cpu : cpu, &set);
	CPU_SET(cpu == BOTH_CPUS ? tracer_cpu : cpu, &set);
	if (sched_setaffinity(tid, sizeof(set), &set))
		fail_test("cannot choose the CPUs of thread %d: %m", tid);
}

void use_both_cpus(void)
{
	pin(0, BOTH_CPUS);
}

static void choose_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    CPU_COUNT(&allowed) < 2)
		fail_test("the benchmarks need two CPUs");
	for (int cpu = 0; subject_cpu < 0; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			*(tracer_cpu < 0 ? &tracer_cpu : &subject_cpu) = cpu;
	pin(0, tracer_cpu);
}

static int remove_entry(const char *path, const struct stat *info, int type,
			struct FTW *place)
{
	return place->level ? remove(path) : 0;
}

void enter_public_folder(char *template)
{
	if (!mkdtemp(template) || chmod(template, 01777) || chdir(template))
		fail_test("cannot make %s: %m", template);
}

void remove_outputs(void)
{
	if (nftw(".", remove_entry, 8, FTW_DEPTH | FTW_PHYS))
		fail_test("cannot empty the working directory: %m");
}

/* Not under /tmp, which may be memory: tracers are to write to a disk. */
static void enter_working_directory(void)
{
	char *path = strf("%s/outputs", build_path("selftests/bench"));

	if ((mkdir(path, 0700) && errno != EEXIST) || chdir(path))
		fail_test("cannot enter %s: %m", path);
}

static void describe_machine(void)
{
	const char *model =
		strstr(file_read("/proc/cpuinfo", NULL), "model name");
	double load = 0;

	model = model ? strchr(model, ':') + 2 : "Unknown CPU";
	getloadavg(&load, 1);
	printf("%.*s, %ld CPUs, load %.1f; the %s backend; medians of %d runs\n",
	       (int)strcspn(model, "\n"), model, sysconf(_SC_NPROCESSORS_ONLN),
	       load, test_backend(), RUNS);
}

static bool run(const struct benchmark *benchmark)
{
	u64 start = now_ns();
	int status = -1;
	pid_t pid;

	printf("\n%s: %s\n", benchmark->name, benchmark->title);
	remove_outputs();
	pid = fork();
	if (!pid) {
		benchmark->run();
		_exit(EXIT_SUCCESS);
	}
	if (pid > 0)
		waitpid(pid, &status, 0);
	remove_outputs();
	printf("  (%" PRIu64 " s)\n", (now_ns() - start) / NSEC_PER_SEC);
	if (status)
		fprintf(summary, "  %s could not be measured\n",
			benchmark->name);
	fflush(summary);
	return !status;
}

static const struct benchmark *find(const char *name)
{
	for (struct benchmark *each = benchmarks; each; each = each->next)
		if (!strcmp(each->name, name))
			return each;

	fprintf(stderr, "No benchmark is called \"%s\". There are:\n", name);
	for (struct benchmark *each = benchmarks; each; each = each->next)
		fprintf(stderr, "  %-10s %s\n", each->name, each->title);
	exit(2);
}

static void print_summary(void)
{
	char line[256];

	puts("\nTargets");
	if (fseek(summary, 0, SEEK_SET))
		fail_test("cannot read the summary: %m");
	while (fgets(line, sizeof(line), summary))
		fputs(line, stdout);
}

int main(int argc, char **argv)
{
	bool measured = true;

	for (int i = 1; i < argc; i++)
		find(argv[i]);
	setlinebuf(stdout);
	summary = tmpfile();
	if (!summary)
		fail_test("cannot make a temporary file: %m");
	choose_cpus();
	enter_working_directory();
	describe_machine();

	for (int i = 1; i < argc; i++)
		measured &= run(find(argv[i]));
	for (struct benchmark *each = benchmarks; argc == 1 && each;
	     each = each->next)
		measured &= run(each);
	if (argc != 2)
		print_summary();
	return !measured;
}
