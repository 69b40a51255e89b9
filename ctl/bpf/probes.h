/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The uprobes of one attachment. They belong to files, not to mappings, so a
 * library that is closed and opened again keeps its own.
 */
#ifndef XTRACE_BPF_PROBES_H
#define XTRACE_BPF_PROBES_H

#include "ctl/binary/probe_points.h"
#include "ctl/record/source/binary.h"
#include "ctl/record/source/uprobes/links.h"

/* In one process. */
#define MAX_PROBED_FUNCTIONS 20000

struct probed_file {
	dev_t device;
	u64 inode;
	/* Its functions are those without sleds. */
	struct binary *binary;
	/* By which the kernel finds that very file. */
	char *path;
	/* The functions to probe, and the catalog's indexes of those that are. */
	VEC(u32) wanted;
	VEC(u32) live;
	bool is_chosen;
	/* Its probes have yet to be placed, or to be armed. */
	bool is_due;
	bool is_new;
	struct links links;
};

/* All zeroes is none. */
struct probes {
	VEC(struct probed_file *) files;
	enum return_hazard hazard;
	const char *hazard_path;
	bool has_returns;
	bool has_values;
	bool has_warned;
};

struct attachment;

/* See which files the attachment's last scan found, and what is wanted there. */
int probes_scan(struct attachment *attachment);
/* Place what is due. They record nothing until the process joins the tap. */
int probes_install(struct attachment *attachment);
/* It has joined: note for how long new probes were missing. */
void probes_arm(struct attachment *attachment);
/* Have the next scan apply changes to the selection. */
void probes_reselect(struct probes *probes);
void probes_release(struct probes *probes);

u32 probes_count_wanted(const struct probes *probes);
u32 probes_count_live(const struct probes *probes);

#endif
