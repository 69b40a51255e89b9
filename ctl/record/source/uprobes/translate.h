/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the kernel's records of one process to events in its stream. */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_TRANSLATE_H
#define XTRACE_RECORD_SOURCE_UPROBES_TRANSLATE_H

#include "ctl/record/drain/stream.h"
#include "ctl/record/source/bpf/kernel/record.h"

struct translator {
	struct stream *stream;
	/* By thread and stack pointer: the probed function, plus 1, that is open. */
	struct map open;
};

/* @time is the record's, on our clock. */
void translate(struct translator *translator,
	       const struct kernel_record *record, u64 time);
void translator_release(struct translator *translator);

#endif
