/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whoever wants a recording's events or calls while it runs. */
#ifndef XTRACE_RECORD_DRAIN_SUBSCRIBER_H
#define XTRACE_RECORD_DRAIN_SUBSCRIBER_H

#include "ctl/analysis/calls/calls.h"

/*
 * Embed it. Each callback is optional, runs on the thread that owns the recorder,
 * and must not call the recorder. The last three are as in struct calls_ops.
 */
struct subscriber {
	/*
	 * Each batch as it is, which needs no merge. This alone may run on several
	 * threads at once while the owner waits, each with its own @lane.
	 */
	void (*batch)(struct subscriber *self, const struct batch *batch,
		      u32 lane);
	/* Those of lanes 1 to @count - 1 are done, until they next get a batch. */
	void (*join)(struct subscriber *self, u32 count);
	/* All events up to @watermark, merged, before any of them is paired. */
	void (*events)(struct subscriber *self, const struct batch *batch,
		       u64 watermark);
	void (*close)(struct subscriber *self, const struct call *call);
	void (*gap)(struct subscriber *self, const struct event *event,
		    const struct gap *gap);
	void (*other)(struct subscriber *self, const struct event *event);
};

#endif
