// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading a parameter's DW_AT_location. */
#include "ctl/binary/dwarf/placement.h"

#define RANGE_LIMIT 256

/* One part of a value, and the expression that finds it. */
struct piece {
	const Dwarf_Op *ops;
	size_t count;
	u64 bit;
	u64 bits;
	/* How far up in its register it starts. */
	u64 shift;
};

/* From DWARF's number for a register to its index in an entry's data, or -1. */
static int argument_index(const struct abi *abi, u64 number)
{
	for (int i = 0; i < abi->nr_integers; i++)
		if (number == abi->dwarf_integers[i])
			return i;
	if (number - abi->dwarf_float < NR_FLOATING_ARGUMENTS)
		return abi->nr_integers + (int)(number - abi->dwarf_float);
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

/* The index of the argument register that @piece names, or -1. */
static int register_of(const struct abi *abi, const struct piece *piece,
		       enum placement_kind *kind)
{
	const Dwarf_Op *op = piece->ops;

	*kind = PLACE_REGISTERS;
	if (piece->count == 1 && op->atom == DW_OP_regx)
		return argument_index(abi, op->number);
	if (piece->count == 1 && op->atom >= DW_OP_reg0 &&
	    op->atom <= DW_OP_reg31)
		return argument_index(abi, op->atom - DW_OP_reg0);
	if (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31 || op->number)
		return -1;
	if (piece->count == 1 && piece->bits == UINT64_MAX)
		*kind = PLACE_INDIRECT;
	else if (piece->count == 1 || !only_narrows(op + 1, piece->count - 1))
		return -1;
	return argument_index(abi, op->atom - DW_OP_breg0);
}

static void note_entry(const struct abi *abi, struct location *location,
		       const struct piece *piece)
{
	enum placement_kind kind;
	int index = register_of(abi, piece, &kind);
	u32 at = index * CAPTURED_SIZE;
	bool is_spread = index >= 0 && abi_is_spread(abi, at);
	u32 size = index < abi->nr_integers ? abi->word_size : CAPTURED_SIZE;

	/* Only ARM32's odd singles arrive higher up in a register. */
	if (piece->shift && !(is_spread && piece->shift == 32))
		return;
	location->live = true;
	if (index < 0 || piece->bit % (is_spread ? 32 : 8 * size) ||
	    piece->bit / 8 >= LAYOUT_BYTES)
		return;
	location->entry.kind = kind;
	place_bytes(&location->entry, piece->bit / 8,
		    min(piece->bits / 8, size - piece->shift / 8),
		    at + piece->shift / 8);
}

static void note_piece(const struct abi *abi, struct location *location,
		       const struct piece *piece, bool at_entry)
{
	if (!piece->count || is_constant_op(piece->ops->atom))
		return;
	for (u64 byte = piece->bit / 8; byte < LAYOUT_BYTES; byte++)
		if (byte * 8 <= piece->bit ||
		    byte * 8 - piece->bit < piece->bits)
			location->ever_live[byte] = true;
	if (at_entry)
		note_entry(abi, location, piece);
}

static void note_expression(const struct abi *abi, struct location *location,
			    const Dwarf_Op *ops, size_t count, bool at_entry)
{
	struct piece piece = { .ops = ops };

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom != DW_OP_piece && op->atom != DW_OP_bit_piece) {
			piece.count++;
			continue;
		}
		piece.bits = op->number * (op->atom == DW_OP_piece ? 8 : 1);
		piece.shift = op->atom == DW_OP_piece ? 0 : op->number2;
		note_piece(abi, location, &piece, at_entry);
		piece = (struct piece){ op + 1, .bit = piece.bit + piece.bits };
	}
	piece.bits = UINT64_MAX;
	note_piece(abi, location, &piece, at_entry);
}

struct location location_read(const struct abi *abi, Dwarf_Die *parameter,
			      u64 start, u64 last)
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
		note_expression(abi, &location, ops, count, at_entry);
	}
	return location;
}
