// SPDX-License-Identifier: GPL-2.0-only
/* Debian's redis-server, judged by its own answers, statistics and clock. */
#include "selftests/lib/harness.h"
#include "selftests/lib/stock.h"

#define SLEEP_NS 100000000LL

/* Lua's errors leave by longjmp. */
static const char script[] =
	"local failed = 0 "
	"for i = 1, 20 do "
	"  if not pcall(function() assert(i % 3 == 0) end) then "
	"    failed = failed + 1 "
	"  end "
	"end "
	"return cjson.encode({failed, redis.sha1hex(KEYS[1])})";

/* Small enough for one ring, so that no event is lost however slow the tracer is. */
static char *run_load(void)
{
	char *answers = redis_cli("flushall");

	stock_output(run_command(stock_command("redis", "redis-benchmark"),
				 "-s", REDIS_SOCKET, "-c", "4", "-n", "200",
				 "-t", "set,get,incr,lpush,hset,zadd"));
	answers = strf("%s%s", answers, redis_cli("eval", script, "1", "key"));
	answers = strf("%s%s", answers, redis_cli("eval", "error('no')", "0"));
	answers = strf("%s%s", answers, redis_cli("debug", "reload"));
	return strf("%s%s", answers, redis_cli("debug", "digest"));
}

static void expect_counts(struct __test_metadata *_metadata,
			  const json_t *report)
{
	static const char *const commands[] = {
		"set", "get", "incr", "lpush", "hset", "zadd", "eval", "debug"
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		EXPECT_EQ(redis_info(strf("cmdstat_%s:calls=", commands[i])),
			  report_calls(report, strf("%sCommand", commands[i])));
	EXPECT_EQ(200, report_calls(report, "setCommand"));
}

TEST(no_option_is_needed)
{
	struct process *server = redis_start();
	struct process *tracer = attach_start(server->pid);
	json_t *report;

	redis_cli("debug", "sleep", "0.1");
	ASSERT_EQ(0, attach_stop(tracer));
	EXPECT_EQ(0, changed_text_bytes(server->pid));

	/* Redis reads its clock in call(), on both sides of the command. */
	report = whole_report();
	expect_between(SLEEP_NS,
		       json_int_at(report_function(report, "debugCommand"),
				   "total_ns"),
		       1000 * redis_info("cmdstat_debug:calls=1,usec="));
	expect_between(1000 * redis_info("cmdstat_debug:calls=1,usec="),
		       json_int_at(report_function(report, "call"), "total_ns"),
		       json_int_at(report, "duration_ns"));
	expect_paired(report);
}

TEST(answers_and_counts_hold_with_everything_patched)
{
	struct process *server = redis_start(), *tracer;
	char *untraced = run_load();

	redis_cli("config", "resetstat");
	tracer = attach_start(server->pid, EVERYTHING, "--buffer-size", "64M");
	if (test_runs_at_full_speed())
		EXPECT_EQ(count_coverable(server->pid),
			  count_live(server->pid));
	EXPECT_STREQ(untraced, run_load());

	/* The child runs the patched code. */
	redis_cli("bgsave");
	WAIT_UNTIL(!redis_info("rdb_bgsave_in_progress:"));
	EXPECT_CONTAINS(redis_cli("info"), "rdb_last_bgsave_status:ok");
	ASSERT_EQ(0, attach_stop(tracer));
	EXPECT_EQ(0, changed_text_bytes(server->pid));
	expect_counts(_metadata, whole_report());
	EXPECT_STREQ(untraced, run_load());
}

TEST_HARNESS_MAIN
