/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tracer's side of trampolines/dotnet/mailbox.h. Each assembly is an object
 * with three sleds for each method, so choosing and naming work as for native
 * code. No backend has it: the profiler switches its sleds.
 *
 * All of these do nothing for a process that lacks the profiler.
 */
#ifndef XTRACE_RECORD_SOURCE_DOTNET_DOTNET_H
#define XTRACE_RECORD_SOURCE_DOTNET_DOTNET_H

#include "ctl/record/source/sleds/object.h"
#include "trampolines/dotnet/mailbox.h"

struct attachment;

struct assembly {
	struct object *object;
	/* In the process: its struct xtrace_assembly, and its modes. */
	u64 address;
	u64 modes;
	bool is_claimed;
	/* If not 0, it may have run untraced since then. */
	u64 late_since_ns;
};

struct dotnet {
	bool has_runtime;
	struct object *profiler;
	/* The mailbox's place, and its content as last read. */
	u64 address;
	struct xtrace_mailbox mailbox;
	u32 changes_seen;
	u32 failures_seen;
	struct xtrace_order order;
	/* By their index in the mailbox; without an object if left out. */
	VEC(struct assembly) assemblies;
	u64 listing_bytes;
	/* The profiler has yet to be told something, or to answer. */
	bool must_ask;
	bool is_asked;
	bool has_traced;
	enum function_change why;
};

/* Find the profiler among the loaded objects, and add its assemblies to them. */
int dotnet_scan(struct attachment *attachment);
/* Whether it takes a scan to keep up with the profiler. */
bool dotnet_has_news(struct attachment *attachment);
/* Ask for the methods that are wanted, once the profiler is registered. */
int dotnet_switch(struct attachment *attachment);
/* Wait until all that is wanted is in force. */
int dotnet_settle(struct attachment *attachment);
void dotnet_release(struct attachment *attachment);

/* Give @binaries the assemblies of process @pid that @filter would search. */
int dotnet_list(pid_t pid, const struct filter *filter,
		struct binaries *binaries);

bool maps_have_dotnet(const struct maps *maps);
/* The linked address of the mailbox if @image is the profiler, or else 0. */
u64 profiler_mailbox(struct image *image);
/* Say what to set. Returns -ENODATA. */
int dotnet_fail_no_profiler(pid_t pid);
/* Fail if the profiler does not exist for this instruction set. */
int dotnet_check_machine(void);

/* The binary for a @listing of @size bytes, which it takes over; NULL if bad. */
struct binary *binaries_get_assembly(struct binaries *binaries, char *listing,
				     size_t size, u32 nr_methods);

#endif
