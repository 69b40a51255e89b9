/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of the captured registers hold a value. */
#ifndef XTRACE_BINARY_DWARF_PLACEMENT_H
#define XTRACE_BINARY_DWARF_PLACEMENT_H

#include "ctl/binary/dwarf/type_layout.h"

/* An event's data has this many bytes for a register, however narrow. */
#define CAPTURED_SIZE	      8
#define NR_FLOATING_ARGUMENTS 8
#define NR_INTEGER_RESULTS    2

enum placement_kind {
	PLACE_UNKNOWN,
	PLACE_NOT_CAPTURED,
	PLACE_REGISTERS,
	/* The bytes are those of the value's address. */
	PLACE_INDIRECT,
};

struct placement {
	enum placement_kind kind;
	/* It is not captured, yet some of it may be in a register that is. */
	bool overlaps;
	/* For each byte of the value: whether the event's data has it, and where. */
	bool has[LAYOUT_BYTES];
	u8 at[LAYOUT_BYTES];
};

/* Say that @size bytes of the value, from @byte on, are @at in the data. */
static inline void place_bytes(struct placement *place, u64 byte, u32 size,
			       u32 at)
{
	for (u32 i = 0; i < size && byte + i < LAYOUT_BYTES; i++) {
		place->has[byte + i] = true;
		place->at[byte + i] = at + i;
	}
}

/* Set the first two, and the rest to zero, before the result. */
struct abi_state {
	/* On ARM32: it is variadic, or built to pass floats in integer registers. */
	bool has_base_convention;
	bool drops_empty_classes;

	/* How many registers are taken; for ARM's singles, which. */
	u8 integers;
	u16 floats;
	/* An earlier value of unknown type may have taken any registers. */
	bool lost;
};

/* A calling convention. */
struct abi {
	/* In an entry's data the floating-point registers follow these. */
	u8 nr_integers;
	/* Of an integer register. */
	u8 word_size;
	/* A few alike floats take a register each, also within a struct. */
	bool spreads_floats;
	/* DWARF's numbers for the argument registers, and for the first float's. */
	u8 dwarf_integers[8];
	u16 dwarf_float;

	/* Place the result first, and then each parameter in turn. */
	struct placement (*place_result)(struct abi_state *state,
					 const struct type_layout *layout);
	struct placement (*place_argument)(struct abi_state *state,
					   const struct type_layout *layout);
};

extern const struct abi sysv_abi, aapcs64_abi, aapcs32_abi;

/* Whether byte @at of an entry's data is a float that has its own register. */
static inline bool abi_is_spread(const struct abi *abi, u32 at)
{
	return abi->spreads_floats && at >= abi->nr_integers * CAPTURED_SIZE;
}

/* Steps that the conventions share. */
static const struct placement not_captured = { .kind = PLACE_NOT_CAPTURED };
static const struct placement in_part = { .kind = PLACE_NOT_CAPTURED,
					  .overlaps = true };

static inline struct placement lose_track(struct abi_state *state)
{
	state->lost = true;
	return (struct placement){ .kind = PLACE_UNKNOWN };
}

static inline struct placement in_words(const struct abi *abi, u32 first,
					u64 size)
{
	struct placement place = { .kind = PLACE_REGISTERS };

	for (u32 byte = 0; byte < size; byte += abi->word_size)
		place_bytes(&place, byte, abi->word_size,
			    first++ * CAPTURED_SIZE);
	return place;
}

static inline struct placement take_address(const struct abi *abi,
					    struct abi_state *state)
{
	struct placement place;

	if (state->integers == abi->nr_integers)
		return not_captured;
	place = in_words(abi, state->integers++, abi->word_size);
	place.kind = PLACE_INDIRECT;
	return place;
}

/* What the compiler says of a parameter. */
struct location {
	/* Its registers on entry, if it names them. */
	struct placement entry;
	/* Whether it has any value on entry. */
	bool live;
	/* For each byte, whether it is ever anything but a constant. */
	bool ever_live[LAYOUT_BYTES];
};

/* The function's own code begins somewhere from @start to @last. */
struct location location_read(const struct abi *abi, Dwarf_Die *parameter,
			      u64 start, u64 last);

#endif
