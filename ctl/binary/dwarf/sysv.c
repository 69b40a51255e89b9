// SPDX-License-Identifier: GPL-2.0-or-later
/* Section 3.2.3 of the System V AMD64 ABI: parameter passing. */
#include "ctl/binary/dwarf/placement.h"

#define NR_INTEGER_ARGUMENTS 6
#define LAYOUT_WORDS	     2

/* Where fields share a word, the later class wins. */
enum word_class {
	WORD_EMPTY,
	WORD_FLOATING,
	WORD_INTEGER,
};

static void classify(const struct type_layout *layout, enum word_class *classes)
{
	classes[0] = classes[1] = WORD_EMPTY;
	for (u32 i = 0; i < layout->nr_fields; i++) {
		const struct field *field = &layout->fields[i];
		enum word_class class = field->is_floating ? WORD_FLOATING :
							     WORD_INTEGER;

		if (!field->width)
			continue;
		for (u32 word = field->bit / 64;
		     word <= (field->bit + field->width - 1) / 64; word++)
			classes[word] = max(classes[word], class);
	}
}

/* The floating-point registers come after @nr_integers others. */
static struct placement take_registers(struct abi_state *state,
				       const struct type_layout *layout,
				       u8 nr_integers)
{
	struct placement place = { .kind = PLACE_REGISTERS };
	enum word_class classes[LAYOUT_WORDS];
	struct abi_state after = *state;

	classify(layout, classes);
	for (u64 i = 0; i < LAYOUT_WORDS; i++) {
		u32 index;

		if (classes[i] == WORD_EMPTY)
			continue;
		index = classes[i] == WORD_INTEGER ?
				after.integers++ :
				nr_integers + after.floats++;
		place_bytes(&place, i * 8, 8, index * CAPTURED_SIZE);
	}
	/* A value that does not fit goes whole onto the stack. */
	if (after.integers > nr_integers ||
	    after.floats > NR_FLOATING_ARGUMENTS) {
		/* But older clangs split an __int128 there. */
		state->lost |= layout->fields[0].width > 64;
		return not_captured;
	}
	*state = after;
	return place;
}

static struct placement place_result(struct abi_state *state,
				     const struct type_layout *layout)
{
	switch (layout->kind) {
	case LAYOUT_UNKNOWN:
		return lose_track(state);
	case LAYOUT_FIELDS:
		return take_registers(&(struct abi_state){}, layout,
				      NR_INTEGER_RESULTS);
	case LAYOUT_MEMORY:
	case LAYOUT_PINNED:
		/* The address comes in the first argument, and goes in rax. */
		return take_address(&sysv_abi, state);
	default:
		return not_captured;
	}
}

static struct placement place_argument(struct abi_state *state,
				       const struct type_layout *layout)
{
	if (state->lost || layout->kind == LAYOUT_UNKNOWN)
		return lose_track(state);
	if (layout->kind == LAYOUT_FIELDS)
		return take_registers(state, layout, NR_INTEGER_ARGUMENTS);
	if (layout->kind == LAYOUT_PINNED)
		return take_address(&sysv_abi, state);
	if (layout->kind == LAYOUT_VECTOR &&
	    state->floats < NR_FLOATING_ARGUMENTS) {
		state->floats++;
		return in_part;
	}
	return not_captured;
}

const struct abi sysv_abi = {
	.nr_integers = NR_INTEGER_ARGUMENTS,
	.word_size = 8,
	.dwarf_integers = { 5, 4, 1, 2, 8, 9 },
	.dwarf_float = 17,
	.place_result = place_result,
	.place_argument = place_argument,
};
