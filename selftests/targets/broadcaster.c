// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: broadcaster write|send
 *
 * Moves one buffer to two descriptors in turn, by calls that differ in nothing
 * else. A child reads slowly and checks each byte, until a line arrives on
 * stdin. Then it prints how many calls came back short.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "selftests/targets/serve.h"

#define PIPE_SIZE (1 << 20)
/* A call sleeps just before its end, and the next one then runs for long. */
#define BULK_SIZE (PIPE_SIZE + 4096)
#define REST_MS	  20

static char bulk[BULK_SIZE];
static int ends[2][2];
static bool by_socket;
static long nr_short;

TRACED static bool move_bulk(int fd)
{
	for (ssize_t done = 0, moved; done < BULK_SIZE; done += moved) {
		moved = by_socket ? send(fd, bulk + done, BULK_SIZE - done, 0) :
				    write(fd, bulk + done, BULK_SIZE - done);
		if (moved < 0)
			return false;
		nr_short += moved < BULK_SIZE - done;
	}
	return true;
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) == 1;
}

static void check_bulk(int fd)
{
	static char part[1 << 16];

	for (size_t done = 0; done < BULK_SIZE;) {
		size_t left = BULK_SIZE - done;
		ssize_t got;

		MUST(is_readable(fd, 60000));
		got = read(fd, part, left < sizeof(part) ? left : sizeof(part));
		MUST(got > 0 && !memcmp(part, bulk + done, got));
		done += got;
	}
}

static void be_reader(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int turn = 0; !is_readable(STDIN_FILENO, REST_MS); turn = !turn)
		check_bulk(ends[turn][0]);
	_exit(0);
}

static void open_ends(int pair[2])
{
	if (by_socket)
		MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	else
		MUST(!pipe(pair) &&
		     fcntl(pair[1], F_SETPIPE_SZ, PIPE_SIZE) == PIPE_SIZE);
}

int main(int argc, char **argv)
{
	long counted = 0;
	int status;

	by_socket = !strcmp(argv[1], "send");
	for (int i = 0; i < BULK_SIZE; i += 251)
		bulk[i] = (char)(i / 251);
	open_ends(ends[0]);
	open_ends(ends[1]);
	if (!fork())
		be_reader();
	close(ends[0][0]);
	close(ends[1][0]);
	signal(SIGPIPE, SIG_IGN);

	puts("ready");
	fflush(stdout);
	/* The last call is cut short by the reader's end. */
	for (int turn = 0; move_bulk(ends[turn][1]); turn = !turn)
		counted = nr_short;
	MUST(wait(&status) > 0 && !status);
	say_number(counted);
}
