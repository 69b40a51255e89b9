/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding the children of traced processes, with no help from the kernel but
 * /proc. Each look tries the pids that were handed out since the last.
 */
#ifndef XTRACE_RECORD_CHILDREN_H
#define XTRACE_RECORD_CHILDREN_H

#include "ctl/record/attachment.h"

/* What identifies the children of an attachment, also once it has ended. */
struct lineage {
	const struct attachment *attachment;
	struct family *family;
	pid_t pid;
	/* Fork keeps the stack's address and the arenas; reparenting too. */
	u64 start_stack;
	struct known_arena arena;
	/* Looks left, once @attachment is NULL. */
	u32 looks_left;
};

struct candidate {
	pid_t pid;
	bool last_try;
};

struct children {
	void (*found)(struct children *children, struct family *family,
		      pid_t pid, u64 since_ns);
	VEC(struct lineage) lineages;
	/* Not yet visible, or still in their parent's memory. */
	VEC(struct candidate) candidates;
	pid_t last_pid;
	u64 looked_ns;
	/* The same as last read, which is ahead while looks are skipped. */
	pid_t newest_pid;
	u64 newest_ns;
	u64 cpu_ns;
	u32 wary_looks;
	u32 nr_skips;
	/* When a child was last dealt with. */
	u64 met_ns;
};

void children_init(struct children *children,
		   void (*found)(struct children *children,
				 struct family *family, pid_t pid,
				 u64 since_ns));
void children_release(struct children *children);

void children_watch(struct children *children,
		    const struct attachment *attachment);
/* @attachment is about to close. Its children are sought a little longer. */
void children_retire(struct children *children,
		     const struct attachment *attachment);

/* Look at the new processes, or at all that there are. */
void children_look(struct children *children);
void children_look_at_all(struct children *children);
/* After the last detach, for children that were still being born. */
void children_look_last(struct children *children);
/* Sleepers do not fork: look only if the members' total @cpu_ns has grown lately. */
void children_look_if_stirred(struct children *children, u64 cpu_ns);

#endif
