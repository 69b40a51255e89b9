// SPDX-License-Identifier: GPL-2.0-only
/* Attaching to Debian's Redis, again and again, while it serves and forks. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "selftests/lib/harness.h"
#include "selftests/lib/stock.h"
#include "selftests/stock/cycler.h"

#define DEFAULT_CYCLES	  10000
#define ROUNDS_PER_SIGNAL 20
#define ROUNDS_PER_FORK	  50
/* Leaves most of the CPU to the tracer. */
#define ROUND_PAUSE_US 1000

struct client {
	pid_t server;
	int socket;
	FILE *answers;
	pthread_t thread;
	atomic_bool must_stop;
	long nr_rounds;
	long nr_forks;
};

static void expect_line(struct client *client, const char *type, long number)
{
	char line[256] = "", expected[256];

	snprintf(expected, sizeof(expected), "%s%ld\r\n", type, number);
	if (!fgets(line, sizeof(line), client->answers) ||
	    strcmp(line, expected) != 0)
		fail_test("in round %ld, Redis said '%s', not '%s'",
			  client->nr_rounds, line, expected);
}

static void start_saving(struct client *client)
{
	char line[256] = "";

	dprintf(client->socket, "BGSAVE\r\n");
	if (fgets(line, sizeof(line), client->answers) && *line == '+')
		client->nr_forks++;
	else if (!strstr(line, "already in progress"))
		fail_test("BGSAVE gave '%s'", line);
}

static void play_round(struct client *client)
{
	long round = ++client->nr_rounds;

	dprintf(client->socket,
		"INCR n\r\nRPUSH list %ld\r\nLPOP list\r\n"
		"EVAL 'pcall(error) return redis.call(\"get\", \"n\") * 3' 0\r\n",
		1000000000 + round);
	/* Its watchdog's handler walks the stack, wherever it interrupts. */
	if (round % ROUNDS_PER_SIGNAL == 0)
		kill(client->server, SIGALRM);
	expect_line(client, ":", round);
	expect_line(client, ":", 1);
	expect_line(client, "$", 10);
	expect_line(client, "", 1000000000 + round);
	expect_line(client, ":", 3 * round);
	if (round % ROUNDS_PER_FORK == 0)
		start_saving(client);
}

static void *play(void *argument)
{
	struct client *client = argument;

	while (!client->must_stop) {
		play_round(client);
		usleep(ROUND_PAUSE_US);
	}
	return NULL;
}

static void client_start(struct client *client)
{
	struct sockaddr_un address = { AF_UNIX, REDIS_SOCKET };

	client->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connect(client->socket, (void *)&address, sizeof(address)))
		fail_test("cannot connect to Redis: %m");
	client->answers = fdopen(client->socket, "r");
	/* The first signal has it load the unwinder. */
	while (!client->nr_forks)
		play_round(client);
	if (pthread_create(&client->thread, NULL, play, client))
		fail_test("cannot start a thread");
}

static long count_in_log(const char *text)
{
	return strtol(run_command("grep", "-ac", text, "redis.log")->out, NULL,
		      10);
}

/* The allocator maps and unmaps its own memory as it likes, but never any code. */
static size_t count_our_mappings(pid_t pid)
{
	return count_mappings(pid, "xtrace") + count_mappings(pid, "xp ");
}

static pid_t start_idle_redis(void)
{
	pid_t pid;

	if (mkdir("idle", 0700) || chdir("idle"))
		fail_test("cannot make a folder: %m");
	pid = redis_start()->pid;
	if (chdir(".."))
		fail_test("cannot leave a folder: %m");
	return pid;
}

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 7200

TEST(cycles_leave_no_mark)
{
	const char *wanted = getenv("XTRACE_TEST_CYCLES");
	long cycles = wanted ? strtol(wanted, NULL, 10) : DEFAULT_CYCLES;
	struct recorder *recorder = cycler_start(
		start_idle_redis(),
		ARGV("dict*", "sds*", "addReply*", "lua_*", "quicklist*",
		     "rdbSave*", "call", "process*", "incr*", "eval*",
		     "zmalloc*", "redisFork", "watchdog*", "logStackTrace"));
	struct process *server = redis_start();
	struct client client = { .server = server->pid };
	size_t nr_ours, nr_mappings;
	unsigned int nr_live;

	redis_cli("config", "set", "watchdog-period", "100000");
	client_start(&client);
	nr_live = cycler_attach(recorder, server->pid);
	EXPECT_LT(300, nr_live);
	cycler_detach(recorder, server->pid);
	nr_ours = count_our_mappings(server->pid);
	nr_mappings = count_mappings(server->pid, "");

	for (long i = 0; i < cycles; i++) {
		ASSERT_EQ(nr_live, cycler_attach(recorder, server->pid));
		cycler_detach(recorder, server->pid);
		ASSERT_EQ(0, changed_text_bytes(server->pid));
		ASSERT_EQ(nr_ours, count_our_mappings(server->pid));
	}
	client.must_stop = true;
	pthread_join(client.thread, NULL);
	WAIT_UNTIL(!redis_info("rdb_bgsave_in_progress:"));

	EXPECT_EQ(client.nr_forks, count_in_log("terminated with success"));
	EXPECT_LT(0, count_in_log("WATCHDOG TIMER EXPIRED"));
	TH_LOG("%ld cycles of %u functions: %llu events, %ld rounds, %ld forks, %ld signals; %zu mappings, then %zu",
	       cycles, nr_live, cycler_stop(recorder), client.nr_rounds,
	       client.nr_forks, count_in_log("WATCHDOG TIMER EXPIRED"),
	       nr_mappings, count_mappings(server->pid, ""));
}

TEST_HARNESS_MAIN
