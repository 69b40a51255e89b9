// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <string.h>

#include "ctl/binary/dwarf/signature_format.h"

static bool take(const char **at, char wanted)
{
	if (**at != wanted)
		return false;
	++*at;
	return true;
}

static bool take_number(const char **at, char terminator, u64 *number)
{
	if (!isdigit((u8) * *at))
		return false;
	for (*number = 0; isdigit((u8) * *at); ++*at)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, **at - '0', number))
			return false;
	return take(at, terminator);
}

static bool take_string(const char **at, struct span *string)
{
	u64 length;

	if (!take_number(at, ':', &length) || length > SIGNATURE_LIMIT ||
	    strnlen(*at, length) < length)
		return false;
	*string = (struct span){ *at, (int)length };
	*at += length;
	return true;
}

static bool is_scalar(enum shape_kind kind, u64 width)
{
	switch (kind) {
	case SHAPE_SIGNED:
	case SHAPE_UNSIGNED:
	case SHAPE_HEX:
		return width && width <= 64;
	case SHAPE_BOOL:
	case SHAPE_CHAR:
		return width && width <= 8;
	case SHAPE_FLOAT:
	case SHAPE_INDIRECT:
		return width == 32 || width == 64;
	case SHAPE_WIDE_SIGNED:
	case SHAPE_WIDE_UNSIGNED:
		return width == 128;
	default:
		return false;
	}
}

static bool take_scalar(const char **at, struct shape *shape)
{
	u64 bit, width;

	shape->is_split = take(at, SHAPE_SPLIT);
	shape->kind = (u8) * *at;
	if (!**at)
		return false;
	++*at;
	if (!take_number(at, ',', &bit) || !take_number(at, ';', &width) ||
	    bit > UINT16_MAX || !is_scalar(shape->kind, width))
		return false;
	if (shape->is_split &&
	    (bit % 64 >= SPLIT_BITS || bit % 64 + width <= SPLIT_BITS ||
	     bit % 64 + width > 64))
		return false;
	shape->bit = bit;
	shape->width = width;
	return true;
}

static bool take_enumerator(const char **at, struct span *name, u64 *bits)
{
	return take_string(at, name) && take_number(at, ';', bits);
}

static bool take_enum(const char **at, struct shape *shape)
{
	struct span name;
	u64 bits;

	if (!take_scalar(at, shape) || shape->width > 64)
		return false;
	shape->enumerators = *at;
	while (!take(at, SHAPE_END))
		if (!take_enumerator(at, &name, &bits))
			return false;
	return true;
}

/* @labels is how many strings come first: a name, and then a type. */
static bool take_shape(const char **at, struct signature *signature, int labels,
		       int depth)
{
	struct shape *shape = signature->end;
	bool good = true;

	if (shape == signature->shapes + SHAPE_COUNT_LIMIT ||
	    depth > SHAPE_DEPTH_LIMIT)
		return false;
	signature->end++;
	*shape = (struct shape){ .name.text = "", .type.text = "" };
	if ((labels > 0 && !take_string(at, &shape->name)) ||
	    (labels > 1 && !take_string(at, &shape->type)))
		return false;

	shape->kind = (u8) * *at;
	if (take(at, SHAPE_STRUCT) || take(at, SHAPE_ARRAY)) {
		while (good && !take(at, SHAPE_END))
			good = take_shape(at, signature,
					  shape->kind == SHAPE_STRUCT,
					  depth + 1);
	} else if (take(at, SHAPE_ENUM)) {
		good = take_enum(at, shape);
	} else {
		good = take(at, SHAPE_VOID) || take(at, SHAPE_NOT_CAPTURED) ||
		       take(at, SHAPE_UNKNOWN) || take_scalar(at, shape);
	}
	shape->next = signature->end;
	return good;
}

bool signature_parse(const char *text, struct signature *signature)
{
	signature->end = signature->shapes;
	if (!text || strnlen(text, SIGNATURE_LIMIT + 1) > SIGNATURE_LIMIT ||
	    !take(&text, SIGNATURE_VERSION))
		return false;
	do {
		if (!take_shape(&text, signature, 2, 0))
			return false;
		signature->variadic = take(&text, SIGNATURE_ELLIPSIS);
	} while (*text && !signature->variadic);
	return !*text;
}

bool shape_enumerator(const struct shape *shape, u64 bits, struct span *name)
{
	const char *at = shape->enumerators;
	u64 its_bits;

	while (at && take_enumerator(&at, name, &its_bits))
		if (its_bits == bits)
			return true;
	return false;
}
