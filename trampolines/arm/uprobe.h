/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * No uprobe is placed here. The kernel takes all code for ARM mode, and its
 * breakpoint would wreck the Thumb code that most programs consist of.
 */
#ifndef XTRACE_TRAMPOLINES_UPROBE_H
#define XTRACE_TRAMPOLINES_UPROBE_H

#include "trampolines/freestanding.h"

#define UPROBE_REFUSED	 EINVAL

/* Only uprobes and detours ask. */
static inline bool is_breakpoint(__u32 first_word)
{
	return false;
}

static inline bool uprobe_can_step(__u32 first_word)
{
	return false;
}

static inline bool uprobe_is_emulated(__u32 first_word)
{
	return false;
}

#endif
