// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/util/alloc.h"
#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/subject.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"

#define TURNS 31

double cpu_used_ns(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		fail_test("cannot read the CPU time of process %d", pid);
	return (double)time.tv_sec * NSEC_PER_SEC + (double)time.tv_nsec;
}

double subject_ask(struct subject *subject, const char *request, long number)
{
	return strtod(process_ask(subject->process,
				  strf("%s %ld", request, number)),
		      NULL);
}

static void start_served(struct subject *subject, const char *const command[])
{
	subject->process = process_start(command);
	process_expect(subject->process, "ready");
	subject->pid = (pid_t)subject_ask(subject, "own_pid", 0);
	pin(subject->pid, subject_cpu);
}

static double work_served(struct subject *subject, long units)
{
	u64 start = now_ns();

	if (subject_ask(subject, "work", units) != (double)units)
		process_fail(subject->process, "computed a wrong result");
	return (double)(now_ns() - start);
}

static void start_lua(struct subject *subject, const char *const command[])
{
	start_served(subject,
		     argv_join(command,
			       ARGV(source_path("selftests/demo/workload.lua"),
				    "serve")));
}

static void pin_threads(pid_t pid, int cpu)
{
	DIR *threads = opendir(strf("/proc/%d/task", pid));
	const struct dirent *thread;

	if (!threads)
		fail_test("cannot list the threads of process %d: %m", pid);
	while ((thread = readdir(threads)))
		if (thread->d_name[0] != '.')
			pin((int)strtol(thread->d_name, NULL, 10), cpu);
	closedir(threads);
}

void subject_unpin(struct subject *subject)
{
	pin_threads(subject->pid, BOTH_CPUS);
}

static void start_memcached(struct subject *subject,
			    const char *const command[])
{
	static int serial;
	char *port = strf("port-%d", serial), *pid = strf("pid-%d", serial++);

	/* Port -1 lets the kernel choose one. */
	setenv("MEMCACHED_PORT_FILENAME", port, 1);
	subject->process = process_start(argv_join(
		command, ARGV("-l", "127.0.0.1", "-p", "-1", "-U", "0", "-t",
			      "2", "-u", "root", "-P", pid)));
	WAIT_UNTIL(!access(pid, F_OK) || !process_alive(subject->process));
	if (access(pid, F_OK))
		process_fail(process_finish(subject->process), "did not start");

	subject->pid = (pid_t)strtol(file_read(pid, NULL), NULL, 10);
	subject->port = strtok(strrchr(file_read(port, NULL), ' '), " \n");
	pin_threads(subject->pid, subject_cpu);
}

/*
 * The client shares the server's CPU, which leaves the other to the tracer. Only
 * the server's CPU time counts, so that the client does not dilute the figure.
 */
static double work_memcached(struct subject *subject, long requests)
{
	double start = cpu_used_ns(subject->pid);
	struct process *client;

	if (requests % 10)
		fail_test("requests come in tens: a set and nine gets");
	client = run_command("taskset", "-c", strf("%d", subject_cpu),
			     build_path("programs/load-memcached"), "-s", "100",
			     "-k", "1000", "-g", "9", "-n",
			     strf("%ld", requests / 10), subject->port);
	if (client->status)
		process_fail(client, "failed");
	return cpu_used_ns(subject->pid) - start;
}

const struct workload tiny = {
	.name = "tiny",
	.unit = "call",
	.units = 5000000,
	.few_units = 20000,
	.turn_units = 5000000,
	.start = start_served,
	.work = work_served,
};

const struct workload busy = {
	.name = "busy",
	.unit = "request",
	.units = 25000,
	.start = start_served,
	.work = work_served,
};

const struct workload lua = {
	.name = "lua",
	.unit = "round",
	.units = 10,
	.few_units = 1,
	.turn_units = 4,
	.start = start_lua,
	.work = work_served,
};

const struct workload memcached = {
	.name = "memcached",
	.unit = "request",
	.units = 20000,
	.few_units = 1000,
	.turn_units = 1000,
	.start = start_memcached,
	.work = work_memcached,
	.stop_signal = SIGTERM,
};

struct subject *subject_start(const struct workload *workload,
			      const char *variant, const char *const wrapper[])
{
	struct subject *subject = xcalloc(1, sizeof(*subject));

	subject->workload = workload;
	subject->program =
		build_path(strf("programs/%s-%s", workload->name, variant));
	workload->start(subject, argv_join(wrapper ?: ARGV("env"),
					   ARGV(subject->program)));
	return subject;
}

void subject_stop(struct subject *subject)
{
	if (subject->workload->stop_signal)
		kill(subject->pid, subject->workload->stop_signal);
	if (process_wait(subject->process))
		process_fail(subject->process, "failed");
}

double subject_work(struct subject *subject, long units)
{
	subject->units_done += units;
	return subject->workload->work(subject, units) / (double)units;
}

double subject_ratio(struct subject *subject, struct subject *control)
{
	long units = subject->workload->turn_units;
	double ratios[TURNS];

	for (int i = 0; i < TURNS; i++) {
		ratios[i] = subject_work(subject, units);
		ratios[i] /= subject_work(control, units);
	}
	return median(ratios);
}
