/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From rounds to chunks of events. */
#ifndef XTRACE_TRACE_ENCODER_H
#define XTRACE_TRACE_ENCODER_H

#include "ctl/trace/chunk.h"
#include "ctl/trace/event.h"

struct encoder;

/* Chunks are sized so that many of them fit in @room bytes. */
struct encoder *encoder_new(u64 room, chunk_sink_t *sink, void *context);
/* Batches may mix processes and CPUs, and have any length. */
void encoder_put(struct encoder *encoder, const struct round *round);
/* End the current chunk, unless it has neither events nor time. */
void encoder_flush(struct encoder *encoder);
/* How much time the current chunk covers. */
u64 encoder_pending_ns(const struct encoder *encoder);
void encoder_free(struct encoder *encoder);

#endif
