// SPDX-License-Identifier: GPL-2.0-or-later
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include "ctl/daemon/daemon.h"
#include "ctl/util/units.h"

#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS	30U
#define MAX_PORT	65535
/* The library does a bounded amount in a run, and its descriptor gives one edge. */
#define MAX_RUNS 16

static const char *const content_types[NR_PAGE_FORMATS] = {
	[PAGE_TEXT] = "text/plain; version=0.0.4; charset=utf-8",
	[PAGE_OPENMETRICS] =
		"application/openmetrics-text; version=1.0.0; charset=utf-8",
	[PAGE_PROTOBUF] =
		"application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited",
};

/* Of those that the client accepts, the one that it likes best. */
static enum page_format negotiate(const char *accept)
{
	char *copy __free = xstrdup(accept ?: ""), *rest = copy, *offer;
	enum page_format best = PAGE_TEXT;
	double most = 0;

	while ((offer = strsep(&rest, ","))) {
		const char *quality = strstr(offer, "q=");
		double liking = quality ? strtod(quality + strlen("q="), NULL) :
					  1;

		offer += strspn(offer, " \t");
		for (int i = 0; i < NR_PAGE_FORMATS && liking > most; i++) {
			if (strncasecmp(offer, content_types[i],
					strcspn(content_types[i], ";")) != 0)
				continue;
			best = i;
			most = liking;
		}
	}
	return best;
}

static enum MHD_Result reply(struct MHD_Connection *connection,
			     unsigned int status, const struct page *page)
{
	struct MHD_Response *response = must_alloc(
		MHD_create_response_from_buffer(page->size, page->bytes,
						MHD_RESPMEM_MUST_FREE));
	enum MHD_Result result;

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				content_types[page->format]);
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW,
					"GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result reply_text(struct MHD_Connection *connection,
				  unsigned int status, const char *text)
{
	struct page page = { .bytes = xstrdup(text), .size = strlen(text) };

	return reply(connection, status, &page);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection,
			      const char *url, const char *method,
			      const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	const struct daemon *daemon =
		container_of(context, struct daemon, http);
	struct page page;

	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return reply_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
				  "Use GET.\n");
	/* Bad rules are no reason for a restart, which would lose the good ones. */
	if (!strcmp(url, "/healthz"))
		return reply_text(connection, MHD_HTTP_OK, "ok\n");
	if (strcmp(url, "/metrics") != 0)
		return reply_text(connection, MHD_HTTP_NOT_FOUND,
				  "See /metrics.\n");
	page_open(&page, negotiate(MHD_lookup_connection_value(
				 connection, MHD_HEADER_KIND,
				 MHD_HTTP_HEADER_ACCEPT)));
	daemon_metrics(daemon, &page);
	page_close(&page);
	return reply(connection, MHD_HTTP_OK, &page);
}

static int resolve(const char *address, struct addrinfo **found)
{
	const struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':');
	int bracket = address[0] == '[' && colon && colon[-1] == ']', err;
	char *host __free = NULL;
	u64 port;

	if (!colon)
		return fail(
			-EINVAL,
			"--listen takes ADDRESS:PORT, such as 127.0.0.1:9742, or none; not '%s'",
			address);
	if (parse_count("--listen's port", colon + 1, MAX_PORT, &port))
		return -EINVAL;
	host = format("%.*s", (int)(colon - address) - 2 * bracket,
		      address + bracket);
	err = getaddrinfo(*host ? host : NULL, colon + 1, &hints, found);
	return err ? fail(-EINVAL, "cannot listen on %s: %s", address,
			  gai_strerror(err)) :
		     0;
}

static int listen_on(const char *address, bool only_bind)
{
	struct addrinfo *found;
	int fd, on = 1, err = resolve(address, &found);

	if (err)
		return err;
	fd = socket(found->ai_family,
		    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) ||
	    (!only_bind && listen(fd, MAX_CONNECTIONS))) {
		err = fail(
			-errno,
			"cannot listen on %s: %s; choose another address with --listen",
			address, strerror(errno));
		close(fd);
	}
	freeaddrinfo(found);
	return err ?: fd;
}

/* With port 0, only this tells which one it is. */
static void announce(int fd)
{
	char host[NI_MAXHOST], port[NI_MAXSERV];
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);
	bool is_v6;

	if (getsockname(fd, (struct sockaddr *)&address, &size) ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host),
			port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV))
		return;
	is_v6 = address.ss_family == AF_INET6;
	pr_info("serving http://%s%s%s:%s/metrics", is_v6 ? "[" : "", host,
		is_v6 ? "]" : "", port);
}

static bool has_work(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;

	return http->server &&
	       MHD_get_timeout(http->server, &milliseconds) == MHD_YES &&
	       !milliseconds;
}

static void serve(struct watch *watch)
{
	struct http *http = container_of(watch, struct http, watch);

	for (int i = 0; http->server && i < MAX_RUNS && (!i || has_work(http));
	     i++)
		MHD_run(http->server);
}

int http_open(struct http *http, struct loop *loop, const char *address)
{
	int fd;

	if (!strcmp(address, "none"))
		return 0;
	fd = listen_on(address, false);
	if (fd < 0)
		return fd;
	http->server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer,
					http, MHD_OPTION_LISTEN_SOCKET, fd,
					MHD_OPTION_CONNECTION_LIMIT,
					MAX_CONNECTIONS,
					MHD_OPTION_CONNECTION_TIMEOUT,
					IDLE_SECONDS, MHD_OPTION_END);
	if (!http->server)
		return fail(-EIO, "cannot serve HTTP on %s", address);
	announce(fd);
	http->watch = (struct watch){
		MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)
			->epoll_fd,
		serve
	};
	return loop_add(loop, &http->watch);
}

int http_check(const char *address)
{
	int fd __close = -1;

	if (!strcmp(address, "none"))
		return 0;
	fd = listen_on(address, true);
	return min(fd, 0);
}

void http_tend(struct http *http)
{
	if (has_work(http))
		serve(&http->watch);
}

void http_close(struct http *http)
{
	if (http->server)
		MHD_stop_daemon(http->server);
	http->server = NULL;
}
