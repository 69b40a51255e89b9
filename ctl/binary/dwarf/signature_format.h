/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The grammar of signatures. Trace files store them: only add to it.
 *
 *	signature  = "A" value value* ["."]	result, parameters, ellipsis
 *	value      = string string shape	name, type
 *	string     = number ":" bytes		as many as the number says
 *	shape      = "v" | "m" | "?" | scalar
 *		   | "e" scalar (string number ";")* ")"
 *		   | "{" (string shape)* ")"
 *		   | "[" shape* ")"
 *	scalar     = ["/"] letter number "," number ";"
 *
 * A scalar's numbers are its first bit in the event's data, and its width. So a
 * reader needs to know no calling convention. After "/", the scalar leaves the
 * low half of one register for that of the next. An enumerator's number is its
 * value's bits, without a sign.
 */
#ifndef XTRACE_BINARY_DWARF_SIGNATURE_FORMAT_H
#define XTRACE_BINARY_DWARF_SIGNATURE_FORMAT_H

#include "ctl/util/base.h"

#define SIGNATURE_VERSION  'A'
#define SIGNATURE_ELLIPSIS '.'
#define SIGNATURE_LIMIT	   8192
#define SHAPE_DEPTH_LIMIT  16
#define SHAPE_COUNT_LIMIT  256
#define SPLIT_BITS	   32

enum shape_kind {
	SHAPE_VOID = 'v',
	/* On the stack, or in a register that is not captured. */
	SHAPE_NOT_CAPTURED = 'm',
	/* The compiler left it out, or does not say where it is. */
	SHAPE_UNKNOWN = '?',

	SHAPE_SIGNED = 'i',
	SHAPE_UNSIGNED = 'u',
	/* Of 128 bits; the others have at most 64. */
	SHAPE_WIDE_SIGNED = 'I',
	SHAPE_WIDE_UNSIGNED = 'U',
	SHAPE_BOOL = 'b',
	SHAPE_CHAR = 'c',
	SHAPE_FLOAT = 'f',
	/* A pointer, or bits that mean nothing to us. */
	SHAPE_HEX = 'x',
	/* The value is in memory, and this is its address. */
	SHAPE_INDIRECT = '&',

	SHAPE_SPLIT = '/',
	SHAPE_ENUM = 'e',
	SHAPE_STRUCT = '{',
	SHAPE_ARRAY = '[',
	SHAPE_END = ')',
};

/* Parts of a signature's text, which must outlive them. */
struct span {
	const char *text;
	int length;
};

struct shape {
	/* @type is empty except for parameters and the result. */
	struct span name;
	struct span type;
	/* An enum has its scalar's kind, and the start of its enumerators. */
	enum shape_kind kind;
	const char *enumerators;
	u32 bit;
	u32 width;
	bool is_split;
	/* Members follow their struct or array, up to here. */
	const struct shape *next;
};

struct signature {
	/* The result, then the parameters. */
	struct shape shapes[SHAPE_COUNT_LIMIT];
	struct shape *end;
	bool variadic;
};

/* False if @text is NULL or malformed. */
bool signature_parse(const char *text, struct signature *signature);
/* The name that an enum has for @bits, if any. */
bool shape_enumerator(const struct shape *shape, u64 bits, struct span *name);

#endif
