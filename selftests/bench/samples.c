// SPDX-License-Identifier: GPL-2.0-only
/* What --waits and --samples together cost a loaded server. No traced call runs. */
#include <string.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/util/clock.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/stock.h"

static double rate_after(const char *output, const char *label)
{
	const char *at = strstr(output, label);

	if (!at)
		fail_test("no %s in %s", label, output);
	return strtod(at + strlen(label), NULL);
}

static double load_redis(void)
{
	return rate_after(stock_output(run_command(
				  stock_command("redis", "redis-benchmark"),
				  "-s", REDIS_SOCKET, "-t", "set", "-n",
				  "200000", "--csv")),
			  "\"SET\",\"");
}

static double load_postgres(void)
{
	return rate_after(stock_output(run_command("postgres/bin/pgbench", "-n",
						   "-S", "-c", "4", "-T", "2")),
			  "tps = ");
}

static void measure(const char *name, pid_t pid, double (*load)(void),
		    const char *function)
{
	double ratios[RUNS], endings[RUNS];

	for (int run = 0; run < RUNS; run++) {
		double untouched = load();
		struct process *tracer = attach_start(pid, "--waits",
						      "--samples", "--follow",
						      "-f", function);
		u64 stopped;

		ratios[run] = untouched / load();
		stopped = now_ns();
		detach(tracer);
		endings[run] = (double)(now_ns() - stopped) / NSEC_PER_MSEC;
	}
	at_most(strf("--waits --samples on %s", name), "%.3fx", median(ratios),
		1.05);
	figure("From Ctrl-C to a named trace", "%.0f ms", median(endings));
}

BENCHMARK(samples, "--waits --samples on Debian's Redis and PostgreSQL")
{
	char folder[] = "/tmp/xtrace-bench.XXXXXX";
	struct process *server;

	use_both_cpus();
	enter_public_folder(folder);
	server = redis_start();
	measure("Redis", server->pid, load_redis, "keysCommand");
	process_stop(server, SIGTERM);

	server = postgres_start("postgres", "");
	stock_output(run_command("postgres/bin/pgbench", "-i", "-q"));
	measure("PostgreSQL", server->pid, load_postgres, "ExecuteTruncate");
	process_stop(server, SIGINT);
	remove_outputs();
	rmdir(folder);
}
