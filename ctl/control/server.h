/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorder's end of ctl/control/protocol.h. It never blocks. */
#ifndef XTRACE_CONTROL_SERVER_H
#define XTRACE_CONTROL_SERVER_H

#include "ctl/control/protocol.h"
#include "ctl/util/alloc.h"
#include "ctl/util/loop.h"

struct request {
	struct source source;
	struct server *server;
	struct ucred peer;
	/* NULL until it has arrived. */
	json_t *body;
	/* For the handler to keep its place by; 0 at first. */
	u64 progress;
	u64 accepted_ns;
};

/*
 * Set @result, or fail with a message for the client. Return -EINPROGRESS to be
 * called again by server_resume().
 */
typedef int request_handler_t(struct server *server, struct request *request,
			      json_t **result);

struct server {
	struct source listener;
	struct loop *loop;
	request_handler_t *handle;
	char *path;
	VEC(struct request *) requests;
};

/* Only the same user and root get an answer. */
int server_open(struct server *server, struct loop *loop,
		request_handler_t *handle);
void server_resume(struct server *server);
/* Also for a zeroed server, or one that failed to open. */
void server_close(struct server *server);

#endif
