/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * How a tracer and the .NET profiler talk: through the profiler's memory, which
 * the tracer reads and writes from outside and the profiler looks at regularly.
 *
 * The profiler has one sled, its gate. Patching that gives it an arena to write
 * through. It traces only while the gate is open, so whatever restores the sleds
 * of a dead tracer also reverts the methods.
 *
 * A service keeps its profiler across upgrades: only add to these structs.
 */
#ifndef XTRACE_DOTNET_MAILBOX_H
#define XTRACE_DOTNET_MAILBOX_H

#include <linux/types.h>
#include <stdbool.h>
#include <string.h>

#define XTRACE_PROFILER_FILE "libxtrace-dotnet.so"
#define XTRACE_PROFILER_GUID "{78747261-6365-4e45-9470-726f66696c65}"

#define XTRACE_MAILBOX_SYMBOL  "xtrace_mailbox"
#define XTRACE_MAILBOX_VERSION 1
#define XTRACE_MAX_ASSEMBLIES  4096

/*
 * A tracer's pid, in the environment of a program that is to wait for it: only
 * as its child, or as any of its descendants.
 */
#define XTRACE_ENV_PARENT   "XTRACE_DOTNET_PARENT"
#define XTRACE_ENV_ANCESTOR "XTRACE_DOTNET_ANCESTOR"

/* By name, as a self-contained program keeps the framework in its own folder. */
static inline bool xtrace_names_framework(const char *name)
{
	static const char *const prefixes[] = { "System.", "Microsoft.",
						"mscorlib.", "netstandard.",
						"FSharp.Core." };

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

/* Each method takes a sled number for each of these, in this order. */
enum xtrace_hook {
	XTRACE_HOOK_ENTER,
	XTRACE_HOOK_LEAVE,
	XTRACE_HOOK_TAIL,
	XTRACE_NR_HOOKS,
};

struct xtrace_order {
	/* The arena's trampolines for methods. */
	__u64 write_call;
	__u64 write_event;
	/* The gate's sled number, which marks where exceptions are caught. */
	__u32 gate_number;
	/* Tells attachments apart; never 0. */
	__u32 session;
	/* List the framework's assemblies as well as the application's. */
	__u8 with_framework;
	__u8 reserved[39];
};

struct xtrace_claim {
	/* Of its first method. Set once, by whichever tracer first needs it. */
	__u32 first_number;
	/* The assembly's modes count only if this is the order's. */
	__u32 session;
};

struct xtrace_assembly {
	/* Strings: the path, then each method's name and signature. */
	__u64 listing;
	/* An enum xtrace_mode for each method, which the tracer writes. */
	__u64 modes;
	__u32 listing_size;
	__u32 nr_methods;
	__u8 is_framework;
	__u8 is_unloaded;
	__u8 reserved[30];
	struct xtrace_claim claim;
};

/*
 * The tracer writes the order, claims and modes only while @asked equals
 * @answered, and then changes @asked.
 */
struct xtrace_mailbox {
	__u32 version;
	__u32 nr_assemblies;
	/* Raised after each change to the assemblies. */
	__u32 changes;
	/* Methods and assemblies that could not be traced. */
	__u32 nr_failures;
	__u8 asked;
	__u8 answered;
	/* A new assembly does not run until its modes are in force. */
	__u8 holds_loads;
	__u8 reserved[37];
	/* An array of struct xtrace_assembly, which only grows. */
	__u64 assemblies;
	struct xtrace_order order;
};

#endif
