/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The hook that writes the marks of drain/vforks.h. Its stub makes vfork()'s system
 * call, records the result, and goes back to the C library.
 */
#ifndef XTRACE_RECORD_SOURCE_VFORK_H
#define XTRACE_RECORD_SOURCE_VFORK_H

#include "ctl/record/drain/site_map.h"
#include "ctl/record/source/hook.h"

struct vfork_hook {
	struct hook hook;
	bool is_refused;
};

/* After the sources' installs. */
int vfork_install(struct tracee *tracee);
/* As in struct source_ops. */
bool vfork_explain_record(const struct vfork_hook *vfork, u32 number, u32 type,
			  struct site_meaning *meaning);

#endif
