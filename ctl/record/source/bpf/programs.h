/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the kernel sees of the traced processes. Its records become notes in
 * their streams, and so join the rings' events in time order.
 */
#ifndef XTRACE_RECORD_SOURCE_BPF_PROGRAMS_H
#define XTRACE_RECORD_SOURCE_BPF_PROGRAMS_H

#include "ctl/record/attachment.h"

struct tap;

/* Leaves @result alone if @options have no use for one. */
int tap_open(const struct record_options *options, struct tap **result);
const struct programs *tap_programs(const struct tap *tap);

/* These three do nothing for a NULL @tap. */
void tap_close(struct tap *tap);
int tap_join(struct tap *tap, struct attachment *attachment);
void tap_leave(struct tap *tap, struct attachment *attachment);

/* Read all up to @window's end. Returns how long the next look can wait. */
u64 tap_look(struct tap *tap, const struct time_window *window);

#endif
