// SPDX-License-Identifier: GPL-2.0-only
/* How long it takes to attach to Debian's large servers, and to detach. */
#include <signal.h>
#include <unistd.h>

#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/stock.h"

#define NR_CONNECTIONS 20

struct timings {
	double attaches[RUNS];
	double detaches[RUNS];
	double nr_functions;
};

/* Each run has a new server, in which no arena is left to use again. */
static struct timings measure(struct process *(*start)(void), int stop_signal,
			      const char *const options[])
{
	char folder[] = "/tmp/xtrace-bench.XXXXXX";
	struct timings timings;

	use_both_cpus();
	enter_public_folder(folder);
	for (int run = 0; run < RUNS; run++) {
		struct process *server = start();
		struct process *tracer = attach_await(attach_spawn_argv(
			server->pid, argv_join(ARGV("attach", "-v"), options)));

		detach(tracer);
		timings.nr_functions = number_after(tracer, "tracing ");
		timings.attaches[run] = number_after(tracer, "attach took");
		timings.detaches[run] = number_after(tracer, "detach took");
		process_stop(server, stop_signal);
		remove_outputs();
	}
	rmdir(folder);
	figure("Functions", "%.0f", timings.nr_functions);
	return timings;
}

BENCHMARK(mariadbd, "attaching to all of Debian's mariadbd")
{
	struct timings took =
		measure(mariadb_start, SIGTERM, ARGV("--object", "mariadbd"));

	at_most("Attach, mariadbd", "%.0f ms", median(took.attaches), 1500);
	at_most("Detach, mariadbd", "%.0f ms", median(took.detaches), 300);
}

static struct process *start_connected_postgres(void)
{
	struct process *server = postgres_start("postgres", "");
	pid_t backend;

	for (int i = 0; i < NR_CONNECTIONS; i++)
		postgres_connect(&backend);
	return server;
}

/* The processes that exist are all live by the time that the attach is announced. */
BENCHMARK(postgres,
	  "attaching to Debian's PostgreSQL, with 20 idle connections")
{
	struct timings took =
		measure(start_connected_postgres, SIGINT, ARGV("--follow"));

	at_most("Attach, PostgreSQL with 20 connections", "%.0f ms",
		median(took.attaches), 1000);
	at_most("Detach, PostgreSQL with 20 connections", "%.0f ms",
		median(took.detaches), 500);

	took = measure(start_connected_postgres, SIGINT,
		       ARGV("--follow", "--object", "postgres"));
	figure("Attach, without its libraries", "%.0f ms",
	       median(took.attaches));
	figure("Detach, without its libraries", "%.0f ms",
	       median(took.detaches));
}
