/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tracer's side of trampolines/dotnet/mailbox.h. Each assembly is an object
 * with three sleds for each method, so choosing and naming work as for native
 * code. No backend has it: the profiler switches its sleds.
 */
#ifndef XTRACE_RECORD_SOURCE_DOTNET_DOTNET_H
#define XTRACE_RECORD_SOURCE_DOTNET_DOTNET_H

#include "ctl/record/source/sleds/object.h"
#include "trampolines/dotnet/mailbox.h"

#define RUNTIME_FILE "libcoreclr.so"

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
	struct source source;
	struct tracee *tracee;
	bool has_runtime;
	/* The profiler, whose one sled is the gate, and then the assemblies. */
	struct objects objects;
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

static inline struct dotnet *to_dotnet(const struct source *source)
{
	return container_of(source, struct dotnet, source);
}

/* The linked address of the mailbox if @binary is the profiler, or else 0. */
u64 profiler_mailbox(const struct binary *binary);

/* Find the profiler among the tracee's files, and read its assemblies. */
int dotnet_scan(struct source *source);
/* Whether it takes a scan to keep up with the profiler. */
bool dotnet_has_news(struct source *source);
/* Ask for the methods that are wanted, once the gate is open. */
int dotnet_switch(struct source *source);
/* Wait until all that is wanted is in force. */
int dotnet_settle(struct source *source);

/* The binary for a @listing of @size bytes, which it takes over; NULL if bad. */
struct binary *binaries_get_assembly(struct binaries *binaries, char *listing,
				     size_t size, u32 nr_methods);

extern const struct source_ops dotnet_source;

#endif
