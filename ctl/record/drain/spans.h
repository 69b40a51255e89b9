/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * --span. A pass over each round pairs the calls of the spans' functions, and adds an
 * entry and an exit for each span, on a made-up thread of its own: a *track*. So all
 * that reads calls takes a span for one, and a loss spoils it as it would a call.
 *
 *	free ----> started ----> open ----> ending ----> free
 *	     START's    its key is   END has that   END's
 *	     entry      known        key            return
 *
 * A key is known at the entry, unless it is a result. A span that will never end has
 * its thread ended instead: when its key is used again, or it is the oldest of too many.
 */
#ifndef XTRACE_RECORD_DRAIN_SPANS_H
#define XTRACE_RECORD_DRAIN_SPANS_H
#include "ctl/record/drain/captures.h"

/* In all processes together. */
#define MAX_OPEN_SPANS 16384

struct spans;

/* Adds them to the catalog. NULL if the options have none. */
struct spans *spans_new(struct captures *captures);
void spans_free(struct spans *spans);
/* @round with one more batch, until the next call. */
const struct round *spans_pass(struct spans *spans, const struct round *round);

#endif
