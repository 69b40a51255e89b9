/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the kernel's records of one process to events in its stream. */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_TRANSLATE_H
#define XTRACE_RECORD_SOURCE_UPROBES_TRANSLATE_H

#include "ctl/record/drain/stream.h"
#include "ctl/record/source/uprobes/record.h"

struct translator {
	struct stream *stream;
	/* By thread and stack pointer: the probed function, plus 1, that is open. */
	struct map open;
};

void translate(struct translator *translator, struct event *event,
	       const struct kernel_probe_record *record);

#endif
