/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A slow call, on its way from a snapshot to a collector. */
#ifndef CTL_DAEMON_OTLP_OUTLIER_H
#define CTL_DAEMON_OTLP_OUTLIER_H

#include "ctl/daemon/otlp/endpoint.h"
#include "ctl/record/recorder.h"
#include "ctl/util/protobuf.h"

/* A larger tree keeps its longest calls. */
#define MAX_SPANS 512

struct outlier {
	struct slow_call call;
	char *snapshot;
	char *rule;
	/* These two may be NULL. */
	char *service;
	char *container;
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
};

struct span_tree {
	/* In the order of their numbers. */
	VEC(struct span) spans;
	u64 nr_left_out;
	/* The call began before the snapshot's history, so its callees are unknown. */
	bool is_bare;
};

/* Gather the tree of @call from the rest of a trace. */
int span_tree_read(struct trace_reader *reader, const struct slow_call *call,
		   struct span_tree *tree);

/* Write an ExportTraceServiceRequest. Returns how many spans it has. */
int outlier_encode(const struct outlier *outlier,
		   const struct attributes *resource, struct protobuf *request);

#endif
