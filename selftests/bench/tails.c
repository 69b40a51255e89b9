// SPDX-License-Identifier: GPL-2.0-only
/* Of the calls that end in a jump, how many get a duration in Debian's programs. */
#include <signal.h>
#include <unistd.h>

#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/events.h"
#include "selftests/lib/stock.h"

#define ROUNDS 3

static struct subject *interpreter;

static void load_redis(void)
{
	stock_output(run_command(stock_command("redis", "redis-benchmark"),
				 "-s", REDIS_SOCKET, "-q", "-c", "4", "-n",
				 "500", "-t",
				 "set,get,incr,lpush,lpop,sadd,hset,zadd"));
}

static void load_nginx(void)
{
	nginx_load();
}

static void load_lua(void)
{
	subject_work(interpreter, 1);
}

/* The load is light enough for the rings, so no call goes without for that reason. */
static void measure(const char *name, pid_t pid, void (*load)(void),
		    const char *pattern)
{
	struct process *tracer = attach_await(attach_spawn_argv(
		pid, ARGV("attach", "--follow", "--max-overhead", "none",
			  pattern ? "-f" : NULL, pattern)));
	struct seen_trace *trace;
	double timed, untimed;

	for (int i = 0; i < ROUNDS; i++) {
		load();
		usleep(100000);
	}
	detach(tracer);
	trace = trace_load(TRACE);
	timed = (double)count_calls(trace, NULL, CALL_TAIL);
	untimed = (double)count_calls(trace, NULL, CALL_TAIL_UNTRACED);
	trace_unload(trace);
	figure(strf("%s, %s: of %.0f", name, pattern ?: "all", timed + untimed),
	       "%.1f%%", 100 * timed / (timed + untimed));
}

BENCHMARK(tails, "the share of calls that end in a jump and have a duration")
{
	struct process *server = redis_start();

	use_both_cpus();
	measure("Redis", server->pid, load_redis, NULL);
	measure("Redis", server->pid, load_redis, "*Command");
	measure("Redis", server->pid, load_redis, "getCommand");
	process_stop(server, SIGTERM);

	server = nginx_start();
	measure("nginx", server->pid, load_nginx, NULL);
	measure("nginx", server->pid, load_nginx, "ngx_http_*");
	process_stop(server, SIGQUIT);

	interpreter = subject_start(&lua, "debian", NULL);
	measure("Lua", interpreter->pid, load_lua, NULL);
	measure("Lua", interpreter->pid, load_lua, "lua*");
	subject_stop(interpreter);
}
