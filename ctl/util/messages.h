/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages for the user, kept by code that has no say in how they are shown. */
#ifndef XTRACE_UTIL_MESSAGES_H
#define XTRACE_UTIL_MESSAGES_H

#include <sys/types.h>

#include "ctl/util/alloc.h"
#include "ctl/util/log.h"

struct message {
	enum log_level level;
	/* The process that it is about, or 0. */
	pid_t pid;
	char *text;
};

/* Oldest first. All zeroes is none. */
struct messages {
	VEC(struct message) list;
};

#define messages_add(messages, level, pid, ...) \
	vec_push(&(messages)->list,             \
		 (struct message){ level, pid, format(__VA_ARGS__) })

/* Take the description of failure @code, and add it if it has one. */
void messages_add_error(struct messages *messages, enum log_level level,
			pid_t pid, int code);
/* Log them all, and release them. */
void messages_print(struct messages *messages);
void messages_release(struct messages *messages);

#endif
