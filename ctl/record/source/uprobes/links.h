/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Placing uprobes in one process. The kernel removes them if we die. */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_LINKS_H
#define XTRACE_RECORD_SOURCE_UPROBES_LINKS_H

#include <sys/types.h>

#include "ctl/util/alloc.h"

/* uprobes.skel.h has its members. */
struct uprobes_bpf;

struct probe_list {
	VEC(u64) offsets;
	VEC(u64) cookies;
};

/* Set the first three, and the rest to zero. */
struct links {
	const struct uprobes_bpf *programs;
	const char *path;
	pid_t pid;

	VEC(int) batches;
	VEC(struct bpf_link *) singles;
};

/* Before loading: have the programs use one link for many probes, if they can. */
void links_prepare(struct uprobes_bpf *programs);

/* These fail silently. The first takes @count probes from @first on. */
int links_add(struct links *links, const struct probe_list *list, size_t first,
	      size_t count, bool on_return);
int links_add_usdt(struct links *links, const char *symbol, u64 cookie);
/* Whether probes are placed one by one, so that a failure is the last one's. */
bool links_are_single(const struct links *links);
void links_close(struct links *links);

/* The least that a call of a probed function costs; 0 if it cannot be found. */
u64 links_measure_call(const struct uprobes_bpf *programs, bool with_return);

#endif
