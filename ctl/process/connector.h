/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's process connector, which announces every fork, exec and exit. */
#ifndef XTRACE_PROCESS_CONNECTOR_H
#define XTRACE_PROCESS_CONNECTOR_H

#include <sys/types.h>

#include "ctl/util/base.h"

struct process_news {
	enum {
		NEWS_FORK,
		NEWS_EXEC,
		/* It has another name or user. */
		NEWS_CHANGE,
		NEWS_EXIT,
		/* Messages were dropped. */
		NEWS_OVERRUN,
	} kind;
	/* In the initial pid namespace. Only a fork has a @parent. */
	pid_t pid;
	pid_t parent;
	u64 time_ns;
};

/*
 * A socket, or a negative errno. Outside the initial namespaces it may open and
 * stay silent.
 */
int connector_open(void);
/* Hand over all that is waiting. Only processes are named, never threads. */
void connector_read(int socket,
		    void (*take)(void *context,
				 const struct process_news *news),
		    void *context);
void connector_close(int socket);

#endif
