// SPDX-License-Identifier: GPL-2.0-or-later
/* Parameter passing by Arm's procedure call standards, AAPCS64 and AAPCS32. */
#include "ctl/binary/dwarf/placement.h"

/* ARM32's d0 to d7 are s0 to s15. */
#define NR_SINGLES  16
#define SINGLE_SIZE 4

/* Some values take registers and yet cannot be shown. */
static struct placement if_shown(const struct type_layout *layout,
				 struct placement place)
{
	return layout->kind == LAYOUT_FIELDS ? place : in_part;
}

/* Whether it starts in an even register. DWARF does not say what is packed. */
static bool may_be_wide(const struct abi *abi, const struct type_layout *layout)
{
	return layout->traits.widest > abi->word_size &&
	       layout->size == 2 * (u64)abi->word_size;
}

static struct placement take_words(const struct abi *abi,
				   struct abi_state *state,
				   const struct type_layout *layout)
{
	u64 count = round_up(layout->size, abi->word_size) / abi->word_size;
	u32 first = state->integers;

	if (first % 2 && may_be_wide(abi, layout)) {
		if (layout->traits.is_composite &&
		    first + count <= abi->nr_integers)
			return lose_track(state);
		first++;
	}
	/* ARM32 splits it. No later value takes what is left, unlike on x86-64. */
	if (count > abi->nr_integers - first) {
		state->integers = abi->nr_integers;
		return first < abi->nr_integers ? in_part : not_captured;
	}
	state->integers = first + count;
	return if_shown(layout, in_words(abi, first, layout->size));
}

/* The members are @step bytes apart in the data, from @at on. */
static struct placement in_floats(const struct type_layout *layout, u32 at,
				  u32 step)
{
	struct placement place = { .kind = PLACE_REGISTERS };
	u32 size = layout->traits.float_size;

	for (u32 byte = 0; byte < layout->size; byte += size, at += step)
		place_bytes(&place, byte, size, at);
	return if_shown(layout, place);
}

static bool is_homogeneous(const struct type_layout *layout)
{
	return layout->kind != LAYOUT_PINNED && layout->traits.nr_floats;
}

static bool needs_memory(const struct type_layout *layout, u64 limit)
{
	return layout->kind == LAYOUT_PINNED || layout->size > limit;
}

static struct placement place_result64(struct abi_state *state,
				       const struct type_layout *layout)
{
	/* The address of a result in memory comes in x8, so none can mislead. */
	if (layout->kind == LAYOUT_UNKNOWN)
		return (struct placement){ .kind = PLACE_UNKNOWN };
	if (is_homogeneous(layout))
		return in_floats(layout, NR_INTEGER_RESULTS * CAPTURED_SIZE,
				 CAPTURED_SIZE);
	if (needs_memory(layout, 16))
		return not_captured;
	return if_shown(layout, in_words(&aapcs64_abi, 0, layout->size));
}

static struct placement place_argument64(struct abi_state *state,
					 const struct type_layout *layout)
{
	const struct abi *abi = &aapcs64_abi;
	u32 first = state->floats;

	if (state->lost || layout->kind == LAYOUT_UNKNOWN)
		return lose_track(state);
	if (!is_homogeneous(layout))
		return needs_memory(layout, 16) ?
			       take_address(abi, state) :
			       take_words(abi, state, layout);

	state->floats += layout->traits.nr_floats;
	if (state->floats > NR_FLOATING_ARGUMENTS)
		return not_captured;
	return in_floats(layout, (abi->nr_integers + first) * CAPTURED_SIZE,
			 CAPTURED_SIZE);
}

const struct abi aapcs64_abi = {
	.nr_integers = 8,
	.word_size = 8,
	.spreads_floats = true,
	.dwarf_integers = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.dwarf_float = 64,
	.place_result = place_result64,
	.place_argument = place_argument64,
};

/* The lowest free run, which may be a hole that a double has left. */
static struct placement take_singles(struct abi_state *state,
				     const struct type_layout *layout,
				     u32 nr_integers)
{
	u32 count = layout->size / SINGLE_SIZE, run = BIT(count) - 1;
	u32 size = layout->traits.float_size;

	for (u32 first = 0; first + count <= NR_SINGLES;
	     first += size / SINGLE_SIZE) {
		if (state->floats & run << first)
			continue;
		state->floats |= run << first;
		return in_floats(layout,
				 nr_integers * CAPTURED_SIZE +
					 first * SINGLE_SIZE,
				 size);
	}
	state->floats = UINT16_MAX;
	return not_captured;
}

static struct placement place_result32(struct abi_state *state,
				       const struct type_layout *layout)
{
	const struct abi *abi = &aapcs32_abi;

	if (layout->kind == LAYOUT_UNKNOWN ||
	    (layout->traits.is_empty && layout->size > abi->word_size))
		return lose_track(state);
	if (is_homogeneous(layout) && !state->has_base_convention)
		return take_singles(&(struct abi_state){}, layout,
				    NR_INTEGER_RESULTS);
	if (!layout->traits.is_composite ||
	    !needs_memory(layout, abi->word_size))
		return if_shown(layout, in_words(abi, 0, layout->size));
	/* Its address comes in r0, but need not be there at the return. */
	take_address(abi, state);
	return not_captured;
}

static struct placement place_argument32(struct abi_state *state,
					 const struct type_layout *layout)
{
	const struct abi *abi = &aapcs32_abi;

	if (state->lost || layout->kind == LAYOUT_UNKNOWN)
		return lose_track(state);
	if (layout->kind == LAYOUT_PINNED)
		return take_address(abi, state);
	if (layout->traits.is_empty && state->drops_empty_classes)
		return if_shown(layout, in_words(abi, 0, 0));
	if (is_homogeneous(layout) && !state->has_base_convention)
		return take_singles(state, layout, abi->nr_integers);
	return take_words(abi, state, layout);
}

const struct abi aapcs32_abi = {
	.nr_integers = 4,
	.word_size = 4,
	.spreads_floats = true,
	.dwarf_integers = { 0, 1, 2, 3 },
	.dwarf_float = 256,
	.place_result = place_result32,
	.place_argument = place_argument32,
};
