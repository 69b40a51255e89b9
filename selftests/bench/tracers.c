// SPDX-License-Identifier: GPL-2.0-only
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

#define XRAY_LOGS	   "xray-log.*"
#define XRAY_HEADER_SIZE   32
#define XRAY_RECORD_SIZE   32
#define FDR_FUNCTION_SIZE  8
#define FDR_METADATA_SIZE  16
#define UFTRACE_EVENT_SIZE 16

#define LEARNING_TURNS	  3
#define LEARNING_PAUSE_US 120000

#define PROBE_LOG "bpftrace.txt"

static glob_t find_files(const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		fail_test("the tracer wrote no %s", pattern);
	return found;
}

static double size_of(const char *pattern)
{
	glob_t found = find_files(pattern);
	struct stat info;
	double bytes = 0;

	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!stat(found.gl_pathv[i], &info))
			bytes += (double)info.st_size;
	return bytes;
}

static double sum_after(const char *text, const char *label)
{
	double sum = 0;

	while ((text = strstr(text, label))) {
		text += strlen(label);
		sum += strtod(text, NULL);
	}
	return sum;
}

double number_after(const struct process *process, const char *label)
{
	if (!strstr(process->err, label))
		process_fail(process, strf("never said '%s'", label));
	return sum_after(process->err, label);
}

static enum release release_in_use;

void use_release(enum release release)
{
	static char *current;

	if (!current)
		current = strf("%s", xtracectl_path());
	release_in_use = release;
	setenv("XTRACECTL",
	       release == CURRENT ? current :
				    build_path("programs/xtracectl-baseline"),
	       1);
}

/* The baseline has no budget to turn off. */
struct process *attach_release_argv(pid_t pid, const char *const argv[])
{
	return attach_await(release_in_use == CURRENT ?
				    attach_spawn_argv(pid, argv) :
				    attach_spawn_plain(pid, argv));
}

void detach(struct process *tracer)
{
	if (attach_stop(tracer))
		process_fail(tracer, "failed");
}

double events_recorded(pid_t pid)
{
	json_t *status = xtracectl_json("status", "--json"), *attachment;
	size_t i;

	json_array_foreach(json_object_get(status, "attachments"), i,
			   attachment)
		if (json_int_at(attachment, "pid") == pid)
			return (double)json_int_at(attachment, "events");
	fail_test("process %d is no longer being traced", pid);
}

double events_settled(pid_t pid)
{
	double before, count = events_recorded(pid);

	do {
		before = count;
		usleep(50000);
		count = events_recorded(pid);
	} while (count != before);
	return count;
}

const struct tracer untraced = { .name = "no sleds", .variant = "plain" };
const struct tracer dormant = { .name = "dormant sleds", .variant = "sleds" };
const struct tracer floor_cost = { .name = "floor", .variant = "floor" };

static struct process *attach_xtrace(struct subject *subject)
{
	return attach_start(subject->pid);
}

static struct haul count_xtrace(const struct process *process)
{
	json_t *report = xtracectl_json("report", "--json");

	return (struct haul){ .events = (double)json_int_at(report, "events"),
			      .lost = (double)json_int_at(report, "lost"),
			      .bytes = size_of(TRACE) };
}

const struct tracer xtrace = {
	.name = "xtrace",
	.variant = "sleds",
	.attach = attach_xtrace,
	.count = count_xtrace,
};

const struct tracer xtrace_detours = {
	.name = "xtrace, detours",
	.variant = "plain",
	.attach = attach_xtrace,
	.count = count_xtrace,
};

/* A function is timed until its usual call is known. */
static struct process *attach_counting(struct subject *subject)
{
	struct process *tracer = attach_start(subject->pid, "--untimed-under",
					      "1us", "--object",
					      realpath(subject->program, NULL));

	for (int i = 0; i < LEARNING_TURNS; i++) {
		subject_work(subject, subject->workload->few_units);
		usleep(LEARNING_PAUSE_US);
	}
	return tracer;
}

const struct tracer xtrace_counted = {
	.name = "xtrace, counted",
	.variant = "sleds",
	.attach = attach_counting,
	.count = count_xtrace,
};

const struct tracer xtrace_counted_burst = {
	.name = "xtrace, counted",
	.variant = "sleds",
	.attach = attach_counting,
	.count = count_xtrace,
	.bulky = true,
};

const struct tracer xtrace_counted_detours_burst = {
	.name = "detours, counted",
	.variant = "plain",
	.attach = attach_counting,
	.count = count_xtrace,
	.bulky = true,
};

const struct tracer xtrace_counted_debian = {
	.name = "Debian's, counted",
	.variant = "debian",
	.attach = attach_counting,
	.count = count_xtrace,
};

static struct process *attach_like_detours(struct subject *subject)
{
	char *plain =
		build_path(strf("programs/%s-plain", subject->workload->name));
	json_t *functions = json_object_get(
		       xtracectl_json("list", "--json", plain), "functions"),
	       *function;
	const char *const *command =
		ARGV(xtracectl_path(), "attach", "--max-overhead=none",
		     "--backend", test_backend(), strf("%d", subject->pid));
	struct process *tracer;
	size_t i;

	json_array_foreach(functions, i, function)
		if (json_object_get(function, "reason"))
			command = argv_join(
				command,
				ARGV("-x", json_string_at(function, "name")));
	tracer = process_start(command);
	attach_await(tracer);
	return tracer;
}

const struct tracer xtrace_like_detours = {
	.name = "xtrace, same sleds",
	.variant = "sleds",
	.attach = attach_like_detours,
	.count = count_xtrace,
};

const struct tracer debian_build = { .name = "Debian's", .variant = "debian" };

static struct process *attach_to_program(struct subject *subject)
{
	return attach_start(subject->pid, "--object",
			    realpath(subject->program, NULL));
}

const struct tracer xtrace_debian = {
	.name = "xtrace, Debian's",
	.variant = "debian",
	.attach = attach_to_program,
	.count = count_xtrace,
};

const struct tracer xtrace_atomic = {
	.name = "xtrace, atomic",
	.variant = "sleds",
	.wrapper = ARGV("env", "GLIBC_TUNABLES=glibc.pthread.rseq=0"),
	.attach = attach_xtrace,
	.count = count_xtrace,
};

const struct tracer xtrace_self = {
	.name = "xtrace, self",
	.variant = "self",
	.count = count_xtrace,
};

static struct process *attach_waits(struct subject *subject)
{
	return attach_start(subject->pid, "--waits");
}

const struct tracer xtrace_waits = {
	.name = "xtrace, waits",
	.variant = "sleds",
	.attach = attach_waits,
	.count = count_xtrace,
};

static struct process *attach_uprobes(struct subject *subject)
{
	return attach_start(subject->pid, "--uprobes", "--returns", "-f", "*",
			    "--object", realpath(subject->program, NULL));
}

const struct tracer xtrace_uprobes = {
	.name = "xtrace, uprobes",
	.variant = "plain",
	.attach = attach_uprobes,
	.count = count_xtrace,
	.slow = true,
};

static struct haul count_xray_basic(const struct process *process)
{
	double bytes = size_of(XRAY_LOGS);

	return (struct haul){
		.events = (bytes - XRAY_HEADER_SIZE) / XRAY_RECORD_SIZE,
		.bytes = bytes,
		.lost = -1,
	};
}

const struct tracer xray_basic = {
	.name = "XRay basic",
	.variant = "runtime",
	.wrapper = ARGV("env", "XRAY_MODE=xray-basic",
			"XRAY_CONFIG=func_duration_threshold_us=0"),
	.count = count_xray_basic,
	.bulky = true,
};

/* The lowest bit of an FDR record says that it is metadata. */
static struct haul count_xray_fdr(const struct process *process)
{
	struct haul haul = { .lost = -1 };
	size_t size, at = XRAY_HEADER_SIZE;
	char *log = file_read(find_files(XRAY_LOGS).gl_pathv[0], &size);

	while (at < size) {
		haul.events += !(log[at] & 1);
		at += log[at] & 1 ? FDR_METADATA_SIZE : FDR_FUNCTION_SIZE;
	}
	haul.bytes = (double)size;
	free(log);
	return haul;
}

/* 64M, which is as much as xtrace's rings have on two CPUs. */
const struct tracer xray_fdr = {
	.name = "XRay FDR",
	.variant = "runtime",
	.wrapper = ARGV("env", "XRAY_MODE=xray-fdr",
			"XRAY_CONFIG=func_duration_threshold_us=0:"
			"buffer_size=1048576:buffer_max=64"),
	.count = count_xray_fdr,
};

static struct haul count_uftrace(const struct process *process)
{
	double bytes = size_of("uftrace.data/[0-9]*.dat");

	return (struct haul){ .events = bytes / UFTRACE_EVENT_SIZE,
			      .lost = sum_after(process->err, "LOST "),
			      .bytes = bytes };
}

const struct tracer uftrace = {
	.name = "uftrace",
	.variant = "pg",
	.wrapper = ARGV("uftrace", "record", "--no-libcall", "--no-event"),
	.count = count_uftrace,
};

const struct tracer uftrace_dynamic = {
	.name = "uftrace -P .",
	.variant = "plain",
	.wrapper = ARGV("uftrace", "record", "-P", ".", "--no-libcall",
			"--no-event"),
	.count = count_uftrace,
};

static json_t *functions_called(const struct workload *workload)
{
	struct subject *scout = subject_start(workload, "sleds", NULL);
	struct process *tracer = attach_start(scout->pid);

	subject_work(scout, workload->few_units);
	detach(tracer);
	subject_stop(scout);
	return json_object_get(xtracectl_json("report", "--json"), "functions");
}

/* Only on functions that run: removing a probe waits for an RCU grace period. */
static void write_probes(const char *path, const struct subject *subject)
{
	json_t *functions = functions_called(subject->workload), *function;
	FILE *script = fopen(path, "we");
	size_t i;

	if (!script)
		fail_test("cannot write %s: %m", path);
	json_array_foreach(functions, i, function) {
		const char *name = json_string_at(function, "name");

		fprintf(script, "%s uprobe:%s:%s, uretprobe:%s:%s\n",
			i ? "," : "", subject->program, name, subject->program,
			name);
	}
	/* The interval cannot fire before the uprobes are in place. */
	fputs("{ printf(\"%x %lx %lx\\n\", tid, reg(\"ip\"), nsecs); }\n"
	      "interval:ms:100 /!@live/ { @live = 1; system(\": > live\"); }\n",
	      script);
	fclose(script);
}

static struct process *attach_bpftrace(struct subject *subject)
{
	struct process *tracer;

	write_probes("probes.bt", subject);
	tracer = process_start(ARGV(
		"env", "BPFTRACE_MAX_PROBES=9999",
		"BPFTRACE_MAX_BPF_PROGS=9999", "BPFTRACE_PERF_RB_PAGES=8192",
		"bpftrace", "-q", "--unsafe", "-p", strf("%d", subject->pid),
		"-o", PROBE_LOG, "probes.bt"));
	WAIT_UNTIL(!process_alive(tracer) || !access("live", F_OK));
	if (!process_alive(tracer))
		process_fail(process_finish(tracer), "did not attach");
	return tracer;
}

static struct haul count_bpftrace(const struct process *process)
{
	size_t size;
	char *log = file_read(PROBE_LOG, &size);
	struct haul haul = { .bytes = (double)size,
			     .lost = sum_after(log, "Lost ") };

	for (char *line = strtok(log, "\n"); line; line = strtok(NULL, "\n"))
		haul.events += !!strchr("0123456789abcdef", *line);
	free(log);
	return haul;
}

const struct tracer bpftrace = {
	.name = "bpftrace uprobes",
	.variant = "plain",
	.attach = attach_bpftrace,
	.count = count_bpftrace,
	.slow = true,
};
