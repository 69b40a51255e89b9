// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client for memcached on 127.0.0.1: each connection sends one request at a
 * time and checks every reply.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_CONNECTIONS 64
#define MAX_VALUE	65536
#define MAX_MESSAGE	(MAX_VALUE + 128)
/* How long a server that has just been started may take to listen. */
#define CONNECT_SECONDS 60

#define USAGE                                                           \
	"usage: load-memcached [-n SETS] [-s BYTES] [-g GETS_PER_SET] " \
	"[-k KEYS] [-c CONNECTIONS] PORT"

static struct {
	long sets;
	long value_size;
	long gets_per_set;
	/* Fewer keys than sets make the server reuse its memory. */
	long keys;
	long connections;
	long port;
} load = { .sets = 20000, .value_size = 1000, .connections = 1 };

static char value[MAX_VALUE];

struct client {
	pthread_t thread;
	long index;
	int fd;
	char request[MAX_MESSAGE];
	char expected[MAX_MESSAGE];
	char reply[MAX_MESSAGE];
};

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int connect_to_server(void)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(load.port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	double deadline = seconds_now() + CONNECT_SECONDS;

	for (;; usleep(10000)) {
		int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

		if (fd < 0)
			err(1, "socket");
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
			return fd;
		if (errno != ECONNREFUSED || seconds_now() > deadline)
			err(1, "cannot connect to port %ld", load.port);
		close(fd);
	}
}

static void exchange(struct client *client, size_t size, const char *expected)
{
	size_t wanted = strlen(expected);

	if (send(client->fd, client->request, size, MSG_NOSIGNAL) !=
	    (ssize_t)size)
		err(1, "send");
	for (size_t got = 0; got < wanted;) {
		ssize_t more =
			read(client->fd, client->reply + got, wanted - got);

		if (more <= 0)
			errx(1, "the server closed the connection");
		got += more;
		if (memcmp(client->reply, expected, got) != 0)
			errx(1, "unexpected reply: %.40s", client->reply);
	}
}

static void set_and_get(struct client *client, long key)
{
	int length = (int)load.value_size;
	int size = sprintf(client->request, "set key%ld 0 0 %d\r\n%.*s\r\n",
			   key, length, length, value);

	exchange(client, size, "STORED\r\n");
	if (!load.gets_per_set)
		return;
	size = sprintf(client->request, "get key%ld\r\n", key);
	sprintf(client->expected, "VALUE key%ld 0 %d\r\n%.*s\r\nEND\r\n", key,
		length, length, value);
	for (long i = 0; i < load.gets_per_set; i++)
		exchange(client, size, client->expected);
}

static void *run_client(void *argument)
{
	struct client *client = argument;

	for (long i = client->index; i < load.sets; i += load.connections)
		set_and_get(client, load.keys ? i % load.keys : i);
	close(client->fd);
	return NULL;
}

static long number(const char *text, long least, long most)
{
	char *end;
	long result = strtol(text, &end, 10);

	if (end == text || *end || result < least || result > most)
		errx(2, "'%s' is not from %ld to %ld", text, least, most);
	return result;
}

static void parse_options(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "n:s:g:k:c:")) != -1) {
		if (option == 'n')
			load.sets = number(optarg, 0, 1000000000);
		else if (option == 's')
			load.value_size = number(optarg, 1, MAX_VALUE);
		else if (option == 'g')
			load.gets_per_set = number(optarg, 0, 1000000);
		else if (option == 'k')
			load.keys = number(optarg, 1, 1000000000);
		else if (option == 'c')
			load.connections = number(optarg, 1, MAX_CONNECTIONS);
		else
			errx(2, USAGE);
	}
	if (optind != argc - 1)
		errx(2, USAGE);
	load.port = number(argv[optind], 1, 65535);
}

int main(int argc, char **argv)
{
	static struct client clients[MAX_CONNECTIONS];
	double start, seconds;
	long requests;

	parse_options(argc, argv);
	memset(value, 'v', sizeof(value));
	for (long i = 0; i < load.connections; i++) {
		clients[i].index = i;
		clients[i].fd = connect_to_server();
	}

	start = seconds_now();
	for (long i = 0; i < load.connections; i++)
		if (pthread_create(&clients[i].thread, NULL, run_client,
				   &clients[i]))
			errx(1, "cannot start a thread");
	for (long i = 0; i < load.connections; i++)
		pthread_join(clients[i].thread, NULL);
	seconds = seconds_now() - start;

	requests = load.sets * (1 + load.gets_per_set);
	printf("%ld requests in %.3f s: %.0f requests/s\n", requests, seconds,
	       (double)requests / seconds);
	return 0;
}
