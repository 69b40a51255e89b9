/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Uprobes trace the functions that no earlier source takes: with --uprobes all
 * the chosen ones and USDT probes, and otherwise those that are chosen by name.
 *
 * A counted function has a probe on its entry. A timed one also has a probe on
 * each instruction that leaves it or loops to its start, so no return address is
 * ever replaced. Each such place is a site.
 *
 *	uprobes.c	chooses functions, and loads the programs once some are due
 *	sites.c		finds a function's sites, once for all processes
 *	place.c		places a file's probes in one process
 *	translate.c	turns their records into events
 *	fetches.c	has captures read memory, at those sites and in arenas
 *
 * Probes belong to files, not to mappings, so a library that is closed and opened
 * again keeps its own. They record nothing until the process is armed.
 */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_PROBES_H
#define XTRACE_RECORD_SOURCE_UPROBES_PROBES_H

#include "ctl/record/source/bpf/programs.h"
#include "ctl/record/source/detours/code.h"
#include "ctl/record/source/uprobes/links.h"
#include "ctl/record/source/uprobes/record.h"

#define REFUSED_ENTRY "the kernel cannot probe its first instruction"

struct site {
	/* An entry has the kind of its first instruction, if that also leaves. */
	struct plan_site plan;
	const struct plan_function *extent;
	bool is_entry;
	bool is_emulated;
	/* In the catalog. */
	u32 function;
	u32 condition;
	u64 file_offset;
	union probe_cookie cookie;
};

/* A function's entry and then its exits; none if it cannot be probed at all. */
struct site_range {
	u32 first;
	u32 count;
	/* Why it cannot be timed or probed, or NULL. */
	const char *doubt;
	/* The user has been told how it is traced. */
	bool is_reported;
};

/* What a recording's processes share. */
struct uprobes {
	struct programs programs;
	/* The programs are loaded at most once. */
	struct error load_error;
	/* By --uprobes. */
	bool is_asked_for;
	bool times;
	VEC(struct site) sites;
	/* By index in the catalog: a struct site_range. */
	struct map ranges;
	u32 nr_live;
	struct probe_costs costs;
	struct captures *captures;
	/* By the inode of an arena's code: its struct probe_point. */
	struct map points;
	u32 nr_places;
};

struct probed_file {
	/* The detours' view of its functions, or our own of its USDT probes. */
	struct binary *view;
	bool is_usdt;
	/* The functions to probe, and the catalog's indexes of those that are. */
	VEC(u32) wanted;
	VEC(u32) live;
	/* By linked address: the catalog's index, plus 1, of each that is timed. */
	struct map timed;
	bool is_chosen;
	/* Its probes have yet to be placed, or to be armed. */
	bool is_due;
	bool is_new;
	struct links links;
};

/* Of one process. */
struct probes {
	struct source source;
	VEC(struct probed_file *) files;
	bool has_values;
	/* By thread and stack pointer: the function, plus 1, that has just looped. */
	struct map loops;
	/* By site: the function, plus 2, that its symbol stands for. */
	struct map callees;
	/* By an arena's address: the probe points that it uses. */
	struct map points;
};

#define probes_of(at) container_of(at, struct probes, source)

struct site_range *view_sites(struct uprobes *uprobes, struct binary *view,
			      u32 function);

/* Add the probes of what is wanted to a @file that has none. */
int probes_place(struct probes *probes, struct probed_file *file);

/* Have the probe with @key read what is captured on a @side of @function, if anything. */
int fetches_add(struct uprobes *uprobes, struct fetch_key key, u32 function,
		enum capture_side side, s32 stack_correction);
/* Serve tracee->probed; and cease to, once nothing is patched. */
int fetches_serve_arenas(struct probes *probes);
void fetches_leave_arenas(struct probes *probes);
void fetches_take_reading(struct programs *programs,
			  const struct kernel_record *head);

void probes_translate(struct source *source, const struct kernel_record *head,
		      struct event *event);

#endif
