/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sending slow calls' trees as spans, from a thread that tracing never waits for. */
#ifndef CTL_DAEMON_OTLP_EXPORTER_H
#define CTL_DAEMON_OTLP_EXPORTER_H

#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "ctl/analysis/calls/clues.h"
#include "ctl/record/recorder.h"
#include "ctl/util/protobuf.h"

/* Where spans go, as the OTEL_* environment variables say, and one try at sending. */
struct attribute {
	char *key;
	char *value;
};

struct attributes {
	VEC(struct attribute) list;
};

struct endpoint {
	/* NULL if none is configured. */
	CURL *curl;
	char *url;
	struct curl_slist *headers;
	bool gzip;
	struct attributes resource;
	/* Set by another thread, to cut a try short. */
	atomic_bool cancelled;
};

enum delivery_outcome {
	DELIVERED,
	DELIVERY_MAY_RETRY,
	DELIVERY_REFUSED,
};

struct delivery {
	enum delivery_outcome outcome;
	/* What went wrong: a status of HTTP, or a negated error of libcurl. */
	long kind;
	/* How long the collector asks to be left alone, or 0. */
	u64 retry_after_ns;
	/* Of those delivered. */
	u64 nr_rejected;
	char complaint[CURL_ERROR_SIZE];
};

int endpoint_open(struct endpoint *endpoint);
struct delivery endpoint_send(struct endpoint *endpoint, const void *request,
			      size_t size);
void endpoint_close(struct endpoint *endpoint);

/* A slow call, on its way from a snapshot to a collector. */

/* A larger tree keeps its longest calls. */
#define MAX_SPANS 512

struct outlier {
	struct slow_call call;
	char *snapshot;
	char *rule;
	u8 trace_id[16];
	/* The limit of its trigger. */
	u64 over_ns;
	/* These three may be NULL. */
	char *program;
	char *service;
	char *container;
	bool sends_values;
};

struct span {
	/* Calls are numbered as they begin, from 1 for the slow call itself. */
	u64 number;
	u64 parent;
	u64 start;
	u64 end;
	u32 function;
	u32 tid;
	u8 outcome;
	struct clues values;
};

struct span_tree {
	/* Set this first, or the spans have no values. */
	bool takes_values;
	/* In the order of their numbers. */
	VEC(struct span) spans;
	u64 nr_left_out;
	/* The call began before the snapshot's history, so its callees are unknown. */
	bool is_bare;
};

/* Gather the tree of @call from a trace. */
int span_tree_read(struct trace_reader *reader, const struct slow_call *call,
		   struct span_tree *tree);
void span_tree_release(struct span_tree *tree);

/* Write an ExportTraceServiceRequest. Returns how many spans it has. */
int outlier_encode(const struct outlier *outlier,
		   const struct attributes *resource, struct protobuf *request);

#define EXPORT_QUEUE 64

struct exporter {
	struct endpoint endpoint;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	/* Oldest first. */
	VEC(struct outlier *) queue;
	bool stopping;
	/* It has dropped one, and has not been empty since. */
	bool is_overflowing;
	/* The thread's own: the kinds of failure that it has logged since a success. */
	struct map told;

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
