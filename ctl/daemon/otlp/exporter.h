/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sending slow calls' trees as spans, from a thread that tracing never waits for. */
#ifndef CTL_DAEMON_OTLP_EXPORTER_H
#define CTL_DAEMON_OTLP_EXPORTER_H

#include <pthread.h>

#include "ctl/daemon/otlp/outlier.h"

#define EXPORT_QUEUE 64

struct exporter {
	struct endpoint endpoint;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	/* Oldest first. */
	VEC(struct outlier *) queue;
	bool stopping;
	/* The thread's own: it has complained, and has had no success since. */
	bool is_failing;

	_Atomic u64 nr_spans_sent;
	_Atomic u64 nr_spans_rejected;
	_Atomic u64 nr_retries;
	_Atomic u64 nr_calls_dropped;
};

/* Does nothing if no endpoint is configured. */
int exporter_open(struct exporter *exporter);
/* Takes over @outlier. A full queue drops its oldest. */
void exporter_add(struct exporter *exporter, struct outlier *outlier);
/* Gives what is queued a moment to leave. */
void exporter_close(struct exporter *exporter);

static inline bool exporter_is_on(const struct exporter *exporter)
{
	return exporter->endpoint.curl;
}

#endif
