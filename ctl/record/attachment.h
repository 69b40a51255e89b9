/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One tracer's hold on one address space. The backend is opened and the rings
 * are mapped only once there is a sled to patch.
 */
#ifndef XTRACE_RECORD_ATTACHMENT_H
#define XTRACE_RECORD_ATTACHMENT_H

#include "ctl/bpf/probes.h"
#include "ctl/record/source/dotnet/dotnet.h"
#include "ctl/record/source/sleds/loaded.h"
#include "ctl/util/loop.h"

/* What all of a recorder's attachments share. */
struct attachment_context {
	const struct record_options *options;
	struct loop *loop;
	struct catalog catalog;
	struct binaries binaries;
	/* NULL unless the kernel adds events of its own. */
	struct tap *tap;
	/* The least that a call of a function with uprobes costs; 0 if not known. */
	u64 probe_call_ns;
	u64 poll_ns;
	u64 ring_bytes;
	u64 longest_pause_ns;
};

/* A process that the user named, and those that were followed from it. */
struct family {
	pid_t pid;
	struct selection selection;
	/* It takes in no more children, and no member is attached again. */
	bool released;
	/* Of the members that have ended. */
	u64 events;
	u64 lost;
};

enum attachment_end {
	END_NOT_YET,
	END_EXIT,
	END_EXEC,
	END_DETACH,
	END_FAILURE,
	/* A new library needs the other write protocol. */
	END_RESTART,
	/* It could not be admitted. */
	END_REFUSAL,
};

struct attachment {
	struct attachment_context *context;
	struct family *family;
	struct process process;
	struct backend *backend;
	struct loaded loaded;
	struct probes probes;
	struct dotnet dotnet;
	struct arenas arenas;
	struct threads threads;
	struct stream stream;
	/* The protocol and offsets of its arenas; zero until they are known. */
	struct xtrace_arena_header plan;
	enum attachment_end end;
	struct watch exited;
	struct watch filling;

	/* As of the last scan, whose maps are kept until it is acted on. */
	struct maps maps;
	u64 scanned_ns;
	u64 code_size;
	bool must_scan;
	/* Sleds that go live after this time may have missed calls since then. */
	u64 complete_ns;
	u64 next_naming_ns;
	u64 opened_ns;
	/* The process's CPU time, as last read. */
	u64 cpu_ns;
	clockid_t cpu_clock;
	/* That plus its events, at the last poll and the last scan. */
	u64 polled_progress;
	u64 scanned_progress;
	u64 polled_ns;
};

/* Take over @process, even on failure, and claim it. Changes nothing in it. */
int attachment_open(struct attachment_context *context, struct family *family,
		    struct process *process, struct attachment **result);
/* Restore the process and free the attachment. */
int attachment_close(struct attachment *attachment);

/* See which objects are loaded and wanted, and let go of those that are gone. */
int attachment_scan(struct attachment *attachment);
/*
 * Patch what the scan found; it records nothing until it is armed. Returns
 * -EAGAIN, silently, if the C library has yet to set up the first thread.
 */
int attachment_install(struct attachment *attachment);
int attachment_arm(struct attachment *attachment);

/* Keep up with libraries, threads and exec. This may set @end. */
void attachment_poll(struct attachment *attachment);
/* Apply changes to the family's selection. */
void attachment_reselect(struct attachment *attachment,
			 enum function_change why);
/* Say the last things, so that the next drain of the stream is its last. */
void attachment_wind_up(struct attachment *attachment);

u32 attachment_count_live(const struct attachment *attachment);

#endif
