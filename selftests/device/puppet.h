/* SPDX-License-Identifier: GPL-2.0-only */
/* The test's side of selftests/targets/puppet.c. */
#ifndef XTRACE_SELFTESTS_DEVICE_PUPPET_H
#define XTRACE_SELFTESTS_DEVICE_PUPPET_H

#include "selftests/lib/served.h"
#include "uapi/xtrace.h"

#define MAX_TABLE 16

/* One object's sleds. Its function witness() has an entry and an exit. */
struct table {
	__u64 inode;
	__u64 base;
	__u32 count;
	__u32 witness_entry;
	__u32 witness_exit;
	/* What records call the first sled. */
	__u32 first_number;
	struct xtrace_sled sleds[MAX_TABLE];
};

struct puppet {
	struct process *process;
	pid_t pid;
	int rseq_offset;
	int tid_offset;
	struct table program;
	struct table library;
};

struct puppet *puppet_start(void);
struct puppet *puppet_start_as(uid_t uid);

/* As ask(). */
long puppet_ask(struct puppet *puppet, const char *name, long argument);

static inline __u64 puppet_address(struct puppet *puppet, const char *name,
				   long argument)
{
	return (unsigned long)puppet_ask(puppet, name, argument);
}

/* These bring the tables up to date; the first waits for a new program. */
void puppet_get_to_know(struct puppet *puppet);
void puppet_exec(struct puppet *puppet);
void puppet_load_library(struct puppet *puppet);

/* The start of its first mapping whose line contains @name, or 0. */
__u64 puppet_find_mapping(const struct puppet *puppet, const char *name);

/* Write into its memory as a debugger does. */
void puppet_poke(struct puppet *puppet, __u64 address, __u8 byte);
__u8 puppet_peek(struct puppet *puppet, __u64 address);

#endif
