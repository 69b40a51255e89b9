/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of the captured registers hold a value. */
#ifndef XTRACE_TARGET_PLACEMENT_H
#define XTRACE_TARGET_PLACEMENT_H

#include "ctl/target/type_layout.h"

/* The order of the registers in an entry's data, and then in an exit's. */
#define NR_INTEGER_ARGUMENTS  6
#define NR_FLOATING_ARGUMENTS 8
#define NR_INTEGER_RESULTS    2

enum placement_kind {
	PLACE_UNKNOWN,
	PLACE_NOT_CAPTURED,
	PLACE_REGISTERS,
	/* The first word's register holds the value's address. */
	PLACE_INDIRECT,
};

struct placement {
	enum placement_kind kind;
	/* For each 64 bits of the value. */
	struct placed_word {
		/* The register's index in the event's data. */
		u8 index;
		/* How many of its low bits are the value's; 0 if none. */
		u8 bits;
	} words[LAYOUT_WORDS];
};

/* The System V AMD64 ABI. All zeroes is the state before the result. */
struct sysv {
	u8 integers;
	u8 floats;
	/* An earlier value of unknown type may have taken any registers. */
	bool lost;
};

/* Place the result first, and then each parameter in turn. */
struct placement sysv_place_result(struct sysv *state,
				   const struct type_layout *layout);
struct placement sysv_place_argument(struct sysv *state,
				     const struct type_layout *layout);

/* What the compiler says of a parameter. */
struct location {
	/* Its registers on entry, if it names them. */
	struct placement entry;
	/* Whether it has any value on entry. */
	bool live;
	/* For each word, whether it is ever anything but a constant. */
	bool ever_live[LAYOUT_WORDS];
};

/* The function's own code begins somewhere from @start to @last. */
struct location location_read(Dwarf_Die *parameter, u64 start, u64 last);

#endif
