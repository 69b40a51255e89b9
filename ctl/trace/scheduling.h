/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the events of --waits carry. Trace files store these numbers. */
#ifndef XTRACE_TRACE_SCHEDULING_H
#define XTRACE_TRACE_SCHEDULING_H

#include "ctl/trace/event.h"

/* The @aux of EVENT_BLOCK: the machine's system call number, and flags. */
#define BLOCK_SYSCALL  0xffffU
#define NO_SYSCALL     BLOCK_SYSCALL
#define BLOCK_FOR_DISK BIT(16)
/* By a signal or a debugger. */
#define BLOCK_STOPPED BIT(17)

enum peer_kind {
	PEER_UNKNOWN,
	PEER_INTERRUPT,
	PEER_TRACED,
	PEER_OUTSIDER,
};

/* Who woke a thread, or took its CPU. */
struct peer {
	u32 kind;
	/* Of PEER_TRACED: its index in the catalog. */
	u32 process;
	/* An outsider's is in the recorder's pid namespace, or else 0. */
	u32 tid;
	/* Of PEER_OUTSIDER, padded with zeroes. */
	char name[16];
};

static inline struct peer peer_of(const struct event_data *data)
{
	struct peer peer = {};

	if (data && data->size >= sizeof(peer))
		memcpy(&peer, data->bytes, sizeof(peer));
	peer.name[sizeof(peer.name) - 1] = '\0';
	return peer.kind <= PEER_OUTSIDER ? peer : (struct peer){};
}

static inline bool event_is_scheduling(const struct event *event)
{
	return event->kind >= EVENT_BLOCK && event->kind <= EVENT_FAULT;
}

#endif
