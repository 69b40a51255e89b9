/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What --capture and --span take. Documentation/capture.rst describes it.
 *
 *	capture	   = function "(" expression ("," expression)* ")"
 *	expression = "str" "(" sum ["," (sum | number)] ")" | sum
 *	sum	   = unary (("+" | "-") number)*
 *	unary	   = "*" unary | primary ("->" name | "." name | "[" number "]")*
 *	primary	   = name | [cast] "(" sum ")"
 *
 * Each operator has one operand, so a sum is a name and a list of accesses.
 */
#ifndef XTRACE_BINARY_CAPTURE_EXPRESSION_H
#define XTRACE_BINARY_CAPTURE_EXPRESSION_H
#include "ctl/binary/capture/fetch.h"
#include "ctl/trace/captured.h"

struct image;

enum access_kind {
	ACCESS_MEMBER,
	ACCESS_INDEX,
	ACCESS_LOAD,
	ACCESS_ADD,
	ACCESS_CAST,
};

struct access {
	enum access_kind kind;
	/* In the option's text, from 1. */
	u32 column;
	char *member;
	/* An index, bytes to add, or a cast's width in bits. */
	s32 number;
	/* A cast's. */
	enum captured_type type;
};

struct operand {
	/* NULL if there is no such operand. */
	char *name;
	u32 column;
	VEC(struct access) accesses;
};

struct expression {
	/* As it was typed. */
	char *text;
	struct operand value;
	/* It is in str(), which may have a length of either sort. */
	bool is_text;
	struct operand length;
	u32 fixed_length;
};

struct capture_spec {
	/* For errors: the option's whole text, which must outlive this. */
	const char *source;
	/* A name or a glob. */
	char *function;
	VEC(struct expression) expressions;
};

/*
 * Parse the @length bytes at @start, which are a part of @source. Without
 * parentheses, @spec has no expressions. Release it even if this fails.
 */
int capture_parse(struct capture_spec *spec, const char *source,
		  const char *start, size_t length);
void capture_spec_release(struct capture_spec *spec);

/* Say where in @source the last failure, @err, is. Returns @err. */
int capture_locate_error(int err, const char *source, u32 column);

static inline bool operand_is_result(const struct operand *operand)
{
	return !strcmp(operand->name, "retval");
}

struct compiled {
	struct fetch fetch;
	enum captured_type type;
};

/* A @function of @image, or with NO_FUNCTION a USDT probe. */
int expression_compile(const struct capture_spec *spec,
		       const struct expression *expression, struct image *image,
		       u32 function, struct compiled *compiled);

#endif
