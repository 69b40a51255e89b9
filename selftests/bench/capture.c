// SPDX-License-Identifier: GPL-2.0-only
/* What it costs to know which request a call served. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/util/clock.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/served.h"
#include "selftests/lib/stock.h"

/* A burst fits the buffers, as a value that is missed would cost less. */
#define BURST	20000
#define REST_US 100000

static struct process *start_texts(const char *variant)
{
	struct process *subject = served_await(process_start(
		ARGV(build_path(strf("programs/texts-%s", variant)))));

	pin(subject->pid, subject_cpu);
	return subject;
}

static double ns_each(struct process *subject, const char *request)
{
	double ns[RUNS];

	for (int run = 0; run < RUNS; run++) {
		usleep(REST_US);
		ns[run] = (double)ask(subject, request, BURST) / 1000;
	}
	return median(ns);
}

/* Each call of @function must be in the trace. */
static double ns_under_xtrace(const char *request, const char *function,
			      const char *const options[])
{
	struct process *subject = start_texts("sleds");
	struct process *tracer = attach_await(attach_spawn_argv(
		subject->pid, argv_join(ARGV("attach"), options)));
	double ns = ns_each(subject, request);

	detach(tracer);
	process_finish(subject);
	if (report_calls(whole_report(), function) != (long long)RUNS * BURST)
		fail_test("calls of %s are missing", function);
	return ns;
}

static double ns_under_bpftrace(void)
{
	struct process *subject = start_texts("plain");
	struct process *tracer = process_start(ARGV(
		"env", "BPFTRACE_PERF_RB_PAGES=8192", "bpftrace", "-q",
		"--unsafe", "-p", id_of(subject), "-o", "/dev/null", "-e",
		strf("uprobe:%s:parse { printf(\"%%s\\n\", str(arg0)); } interval:ms:100 /!@live/ { @live = 1; system(\": > live\"); }",
		     build_path("programs/texts-plain"))));
	double ns;

	WAIT_UNTIL(!process_alive(tracer) || !access("live", F_OK));
	if (!process_alive(tracer))
		process_fail(process_finish(tracer), "did not attach");
	ns = ns_each(subject, "texts");
	process_stop(tracer, SIGINT);
	process_finish(subject);
	return ns;
}

BENCHMARK(capture, "capturing a string, and a span")
{
	double own = ns_under_xtrace("texts", "parse",
				     ARGV("--capture", "parse(text)"));
	json_t *groups = json_object_get(
		xtracectl_json("report", "--by", "text", "--json"), "groups");
	double calls, span, peer;

	if (json_array_size(groups) != 1 ||
	    !json_is_string(
		    json_object_get(json_array_get(groups, 0), "value")))
		fail_test("texts are missing");
	figure("A call that captures a string", "%.0f ns", own);
	if (!strcasestr(getenv("SKIP") ?: "", "bpftrace")) {
		peer = ns_under_bpftrace();
		figure("bpftrace's str()", "%.0f ns", peer);
		at_most("Capturing a string, against bpftrace", "%.2fx",
			own / peer, 0.5);
	}

	calls = ns_under_xtrace("jobs", "enqueue",
				ARGV("-f", "enqueue", "-f", "complete"));
	span = ns_under_xtrace("jobs", "job",
			       ARGV("--span",
				    "job=enqueue(arg0)..complete(arg0)"));
	figure("A span's two calls, only traced", "%.1f ns", calls);
	figure("The same as a span", "%.1f ns", span);
	at_most("A span, against tracing its calls", "%.2fx", span / calls,
		1.5);
	remove_outputs();
}

static double seconds_of_redis(const struct process *server,
			       const char *const options[])
{
	struct process *tracer = attach_await(attach_spawn_argv(
		server->pid, argv_join(ARGV("attach", "-f", "call"), options)));
	u64 start = now_ns(), ns;

	stock_output(run_command(stock_command("redis", "redis-benchmark"),
				 "-s", REDIS_SOCKET, "-q", "-c", "16", "-r",
				 "10000", "-n", "60000", "-t", "set,get"));
	ns = now_ns() - start;
	detach(tracer);
	return (double)ns / NSEC_PER_SEC;
}

/* Each run with payloads stands between two without, so that drift cancels. */
BENCHMARK(payloads, "--payloads on Debian's Redis, under full load")
{
	char folder[] = "/tmp/xtrace-bench.XXXXXX";
	double costs[RUNS], before;
	struct process *server;

	use_both_cpus();
	enter_public_folder(folder);
	server = redis_start();
	before = seconds_of_redis(server, ARGV("-v"));
	for (int run = 0; run < RUNS; run++) {
		double with = seconds_of_redis(server, ARGV("--payloads"));
		double after = seconds_of_redis(server, ARGV("-v"));

		costs[run] = 100 * (1 - (before + after) / 2 / with);
		before = after;
	}
	at_most("--payloads: Redis's throughput lost", "%.1f%%", median(costs),
		3);
	process_stop(server, SIGTERM);
	remove_outputs();
	rmdir(folder);
}
