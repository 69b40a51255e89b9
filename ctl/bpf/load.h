/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Putting the BPF programs into the kernel, and saying why that fails. */
#ifndef XTRACE_BPF_LOAD_H
#define XTRACE_BPF_LOAD_H

#include "ctl/record/options/options.h"

/* The generated skeleton: programs.skel.h has its members. */
struct programs;

/* Loads those that @options need, and attaches the scheduler's. */
int programs_load(const struct record_options *options, u32 buffer_size,
		  struct programs **result);
void programs_free(struct programs *programs);

#endif
