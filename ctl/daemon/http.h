/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serving /metrics from the daemon's event loop. */
#ifndef CTL_DAEMON_HTTP_H
#define CTL_DAEMON_HTTP_H

#include "ctl/util/loop.h"

struct http {
	struct MHD_Daemon *server;
	struct watch watch;
	/* Returns the page, for the caller to free. */
	char *(*render)(void *context);
	void *context;
};

/* @address is HOST:PORT, with an IPv6 host in brackets, or "none". */
int http_open(struct http *http, struct loop *loop, const char *address);
/* Do all that can be done without waiting. */
void http_serve(struct http *http);
/* The same, only if a connection has timed out or has work left. */
void http_tend(struct http *http);
void http_close(struct http *http);

#endif
