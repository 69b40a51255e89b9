// SPDX-License-Identifier: GPL-2.0-only
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"
#include "selftests/lib/xtraced.h"

char *xtraced_path(void)
{
	const char *sibling = xtracectl_path();

	return strf("%.*sxtraced", (int)(strlen(sibling) - strlen("xtracectl")),
		    sibling);
}

void xtraced_write_rules(const char *text)
{
	mkdir("rules", 0755);
	file_write("rules/test.conf", text, strlen(text));
}

struct xtraced *xtraced_start(const char *rules)
{
	struct xtraced *daemon = calloc(1, sizeof(*daemon));
	const char *port;

	xtraced_write_rules(rules);
	setenv("XTRACE_RUNTIME_DIR", "sockets", 1);
	daemon->process = process_start(
		ARGV(xtraced_path(), "--config", "rules", "--state-dir",
		     "state", "--runtime-dir", "sockets", "--listen",
		     "127.0.0.1:0", "--backend", test_backend()));
	port = strrchr(process_await_stderr(daemon->process, "serving "), ':');
	daemon->port = port ? (int)strtol(port + 1, NULL, 10) : 0;
	process_await_stderr(daemon->process, "ready");
	return daemon;
}

char *private_target(const char *name, const char *copy)
{
	size_t size;
	char *program = file_read(target_path(name), &size);

	file_write(copy, program, size);
	chmod(copy, 0755);
	return realpath(copy, NULL);
}

void xtraced_await(struct xtraced *daemon, const struct process *target)
{
	char *line = strf("tracing process %d ", target->pid);

	while (!strstr(daemon->process->err, line))
		process_await_stderr(daemon->process, "tracing process ");
}

char *xtraced_get(const struct xtraced *daemon, const char *path)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(daemon->port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char *reply = NULL;
	size_t size = 0;
	FILE *stream;

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		process_fail(daemon->process, "does not listen");
	dprintf(fd, "GET %s HTTP/1.0\r\n\r\n", path);
	stream = fdopen(fd, "r");
	if (!stream || getdelim(&reply, &size, '\0', stream) < 0)
		process_fail(daemon->process, "does not answer");
	fclose(stream);
	return reply;
}

double xtraced_metric(const struct xtraced *daemon, const char *series)
{
	char *page = xtraced_get(daemon, "/metrics"),
	     *start = strf("\n%s ", series);
	const char *line = strstr(page, start);
	double value = line ? strtod(line + strlen(start), NULL) : -1;

	free(start);
	free(page);
	return value;
}

long xtraced_calls(const struct xtraced *daemon, const char *rule,
		   const char *function)
{
	return (long)xtraced_metric(
		daemon,
		strf("xtrace_function_duration_seconds_count{rule=\"%s\",function=\"%s\"}",
		     rule, function));
}
