/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a recording's events go: to a file, to a flight recorder, or nowhere. */
#ifndef XTRACE_RECORD_POLICY_STORAGE_H
#define XTRACE_RECORD_POLICY_STORAGE_H

#include "ctl/record/policy/snapshots.h"
#include "ctl/record/policy/trigger.h"
#include "ctl/record/source/tracee.h"

struct storage {
	const struct record_options *options;
	struct binaries *binaries;
	struct messages *messages;
	char *absolute_path;
	struct duration_filter *filter;
	struct trace_writer *writer;
	struct snapshots snapshots;
	struct trigger_watch triggers;
	/* Why the recording has to end. -EFBIG is --max-size, and no failure. */
	int error;
	/* After storage_close(): the newest trace that can be read, if any. */
	const char *last_written;
};

int storage_open(struct storage *storage, struct record_context *context,
		 struct pairing *pairing);
/* @merged has the same events in one batch, or is NULL. */
void storage_put(struct storage *storage, const struct round *round,
		 const struct batch *merged);
/* Start and collect snapshots. Every event before @watermark has been put. */
void storage_tend(struct storage *storage, u64 watermark);

/* Save all of the history, to the next numbered file if @path is NULL. */
int storage_snapshot(struct storage *storage, const char *path, u64 *ticket);

/* In the file, or in memory. */
u64 storage_size(const struct storage *storage);
int storage_close(struct storage *storage);
void storage_release(struct storage *storage);

#endif
