/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's process connector, which announces every fork, exec and exit. */
#ifndef CTL_DAEMON_CONNECTOR_H
#define CTL_DAEMON_CONNECTOR_H

#include <sys/types.h>

#include "ctl/util/base.h"

enum process_news {
	/* It was born, or called exec. */
	NEWS_NEW_PROGRAM,
	/* It has another name or user. */
	NEWS_CHANGE,
	NEWS_EXIT,
	/* Messages were dropped. */
	NEWS_OVERRUN,
};

/*
 * A socket, or a negative errno. Outside the initial namespaces it may open and
 * stay silent.
 */
int connector_open(void);
/* Hand over all that is waiting. Only processes are named, never threads. */
void connector_read(int socket,
		    void (*take)(void *context, enum process_news news,
				 pid_t pid),
		    void *context);
void connector_close(int socket);

#endif
