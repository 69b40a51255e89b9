/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The coding of arguments and results. Most registers hold what they did the last
 * time that the same events led up to this one, so only the others are stored: as
 * words, of which the first is a mask of those that follow.
 */
#ifndef XTRACE_TRACE_REGISTERS_H
#define XTRACE_TRACE_REGISTERS_H

#include "ctl/trace/event.h"
#include "ctl/util/bytes.h"

#define MAX_REGISTERS 16
#define SET_BITS      9
#define REGISTER_SETS (2 << SET_BITS)
/* The most that registers_encode() writes to. */
#define REGISTERS_MAX_WORDS (MAX_REGISTERS + 2)
#define WORD_MAX_BYTES	    9

/* Each chunk starts with all zeroes. */
struct register_history {
	u64 sets[REGISTER_SETS][MAX_REGISTERS];
	u8 counts[REGISTER_SETS];
	/* The sets of the latest entry and of the latest exit. */
	u16 latest[2];
};

static inline bool event_has_registers(const struct event *event)
{
	return event->kind <= EVENT_EXIT;
}

/* If not, the words only say so, and the data is to be stored as it is. */
static inline bool registers_fit(const struct event_data *data)
{
	return data->size <= MAX_REGISTERS * sizeof(u64) &&
	       !(data->size % sizeof(u64));
}

/* @events is the predictor's history, up to this one. Returns how many @words. */
size_t registers_encode(struct register_history *history, u64 *words,
			u64 events, u8 kind, const struct event_data *data);
/* Turn words into bytes, and return the end of those. */
u8 *words_store(u8 *at, const u64 *words, size_t count);

/* Returns *@size bytes, or NULL if the data did not fit or @cursor fails. */
const u64 *registers_decode(struct register_history *history,
			    struct cursor *cursor, u64 events, u8 kind,
			    u64 *size);

#endif
