// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading a parameter's DW_AT_location. */
#include "ctl/target/placement.h"

#define DWARF_XMM0  17
#define RANGE_LIMIT 256

/* One part of a value, and the expression that finds it. */
struct piece {
	const Dwarf_Op *ops;
	size_t count;
	u64 bit;
	u64 bits;
};

/* From DWARF's number for a register to its index in an entry's data, or -1. */
static int argument_index(int number)
{
	static const u8 integers[NR_INTEGER_ARGUMENTS] = { 5, 4, 1, 2, 8, 9 };

	for (int i = 0; i < NR_INTEGER_ARGUMENTS; i++)
		if (number == integers[i])
			return i;
	if (number >= DWARF_XMM0 && number < DWARF_XMM0 + NR_FLOATING_ARGUMENTS)
		return NR_INTEGER_ARGUMENTS + number - DWARF_XMM0;
	return -1;
}

static bool is_constant_op(u8 atom)
{
	return (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) ||
	       (atom >= DW_OP_const1u && atom <= DW_OP_consts) ||
	       atom == DW_OP_implicit_value;
}

/* Masks and conversions, with which clang spells "the register's low bits". */
static bool only_narrows(const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++) {
		if (is_constant_op(ops[i].atom) && ops[i + 1].atom == DW_OP_and)
			i++;
		else if (ops[i].atom != DW_OP_convert)
			return false;
	}
	return ops[count - 1].atom == DW_OP_stack_value;
}

static void note_register(struct placement *place, const struct piece *piece)
{
	enum placement_kind kind = PLACE_REGISTERS;
	const Dwarf_Op *op = piece->ops;
	int index = -1;

	if (piece->bit % 64 || piece->bit / 64 >= LAYOUT_WORDS)
		return;
	if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31 &&
	    piece->count == 1) {
		index = argument_index(op->atom - DW_OP_reg0);
	} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 &&
		   !op->number) {
		if (piece->count == 1 && piece->bits == UINT64_MAX)
			kind = PLACE_INDIRECT;
		else if (piece->count == 1 ||
			 !only_narrows(op + 1, piece->count - 1))
			return;
		index = argument_index(op->atom - DW_OP_breg0);
	}
	if (index < 0)
		return;
	place->kind = kind;
	place->words[piece->bit / 64] =
		(struct placed_word){ index, min(piece->bits, 64) };
}

static void note_piece(struct location *location, const struct piece *piece,
		       bool at_entry)
{
	if (!piece->count || is_constant_op(piece->ops->atom))
		return;
	for (u64 word = piece->bit / 64; word < LAYOUT_WORDS; word++)
		if (word * 64 <= piece->bit ||
		    word * 64 - piece->bit < piece->bits)
			location->ever_live[word] = true;
	if (at_entry) {
		location->live = true;
		note_register(&location->entry, piece);
	}
}

static void note_expression(struct location *location, const Dwarf_Op *ops,
			    size_t count, bool at_entry)
{
	struct piece piece = { .ops = ops };

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom != DW_OP_piece && op->atom != DW_OP_bit_piece) {
			piece.count++;
			continue;
		}
		piece.bits = op->number * (op->atom == DW_OP_piece ? 8 : 1);
		/* A piece may be cut from higher up in its register. */
		note_piece(location, &piece,
			   at_entry &&
				   (op->atom == DW_OP_piece || !op->number2));
		piece = (struct piece){ op + 1, .bit = piece.bit + piece.bits };
	}
	piece.bits = UINT64_MAX;
	note_piece(location, &piece, at_entry);
}

struct location location_read(Dwarf_Die *parameter, u64 start, u64 last)
{
	struct location location = {};
	Dwarf_Addr base, from, to;
	Dwarf_Attribute attribute;
	bool entered = false;
	ptrdiff_t next = 0;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return location;
	for (int i = 0; i < RANGE_LIMIT; i++) {
		bool at_entry;

		next = dwarf_getlocations(&attribute, next, &base, &from, &to,
					  &ops, &count);
		if (next <= 0)
			break;
		/* Later ranges that start here follow an assignment. */
		at_entry = !entered && from <= last && to >= start;
		entered |= at_entry;
		note_expression(&location, ops, count, at_entry);
	}
	return location;
}
