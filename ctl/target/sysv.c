// SPDX-License-Identifier: GPL-2.0-or-later
/* Section 3.2.3 of the System V AMD64 ABI: parameter passing. */
#include "ctl/target/placement.h"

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
static struct placement take_registers(struct sysv *state,
				       const struct type_layout *layout,
				       u8 nr_integers)
{
	struct placement place = { .kind = PLACE_REGISTERS };
	enum word_class classes[LAYOUT_WORDS];
	struct sysv after = *state;

	classify(layout, classes);
	for (int i = 0; i < LAYOUT_WORDS; i++) {
		if (classes[i] == WORD_EMPTY)
			continue;
		place.words[i].bits = 64;
		place.words[i].index = classes[i] == WORD_INTEGER ?
					       after.integers++ :
					       nr_integers + after.floats++;
	}
	/* A value that does not fit goes whole onto the stack. */
	if (after.integers > nr_integers ||
	    after.floats > NR_FLOATING_ARGUMENTS) {
		/* But older clangs split an __int128 there. */
		state->lost |= layout->fields[0].width > 64;
		return (struct placement){ .kind = PLACE_NOT_CAPTURED };
	}
	*state = after;
	return place;
}

static struct placement take_address(struct sysv *state)
{
	if (state->integers == NR_INTEGER_ARGUMENTS)
		return (struct placement){ .kind = PLACE_NOT_CAPTURED };
	return (struct placement){
		.kind = PLACE_INDIRECT,
		.words[0] = { .index = state->integers++, .bits = 64 },
	};
}

struct placement sysv_place_result(struct sysv *state,
				   const struct type_layout *layout)
{
	switch (layout->kind) {
	case LAYOUT_UNKNOWN:
		state->lost = true;
		return (struct placement){ .kind = PLACE_UNKNOWN };
	case LAYOUT_FIELDS:
		return take_registers(&(struct sysv){}, layout,
				      NR_INTEGER_RESULTS);
	case LAYOUT_MEMORY:
	case LAYOUT_PINNED:
		/* The address comes in the first argument, and goes in rax. */
		return take_address(state);
	default:
		return (struct placement){ .kind = PLACE_NOT_CAPTURED };
	}
}

struct placement sysv_place_argument(struct sysv *state,
				     const struct type_layout *layout)
{
	state->lost |= layout->kind == LAYOUT_UNKNOWN;
	if (state->lost)
		return (struct placement){ .kind = PLACE_UNKNOWN };
	if (layout->kind == LAYOUT_FIELDS)
		return take_registers(state, layout, NR_INTEGER_ARGUMENTS);
	if (layout->kind == LAYOUT_PINNED)
		return take_address(state);
	if (layout->kind == LAYOUT_VECTOR &&
	    state->floats < NR_FLOATING_ARGUMENTS)
		state->floats++;
	return (struct placement){ .kind = PLACE_NOT_CAPTURED };
}
