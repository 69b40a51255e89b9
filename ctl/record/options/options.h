/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What to record, and where to. */
#ifndef XTRACE_RECORD_OPTIONS_OPTIONS_H
#define XTRACE_RECORD_OPTIONS_OPTIONS_H

#include "ctl/backend/backend.h"
#include "ctl/binary/filter.h"

#define DEFAULT_MAX_SIZE	    (UINT64_C(1) << 30)
#define DEFAULT_FLIGHT_SIZE	    (UINT64_C(64) << 20)
#define DEFAULT_TRIGGER_INTERVAL_NS NSEC_PER_SEC

/* A new library or child is live within this, plus the time to patch it. */
#define DEFAULT_POLL_NS (20 * NSEC_PER_MSEC)

struct trigger {
	char *pattern;
	u64 limit_ns;
};

struct record_options {
	struct filter filter;
	const struct backend_ops *backend;
	/* Of each ring; 0 to choose one. */
	u32 ring_size;
	bool args;
	bool no_first_arg;
	bool follow;
	bool waits;
	/* Patch even a program whose own code makes that unsafe. */
	bool force_sleds;
	/* Probe chosen functions that have no sleds: their returns only if asked. */
	bool uprobes;
	bool entry_only;
	bool returns;
	bool force_returns;
	/* The process must have the .NET profiler, or be started with it. */
	bool dotnet;
	/* The process is held before its constructors, and has loaded no plugin. */
	bool launched;
	/* As a fraction; 0 for no budget. */
	double max_overhead;
	/* How often to look for new libraries, children and threads. */
	u64 poll_ns;

	/* NULL to store nothing. */
	const char *output;
	/* Of the file, or of all the snapshots that triggers save. */
	u64 max_size;
	u64 min_duration_ns;
	/* If not 0, keep this much history in memory instead. */
	u64 flight_size;
	/* Save that history when the recording ends. */
	bool final_snapshot;
	VEC(struct trigger) triggers;
	u64 trigger_interval_ns;
};

void record_options_release(struct record_options *options);

#endif
