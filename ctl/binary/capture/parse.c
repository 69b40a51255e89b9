// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>

#include "ctl/binary/capture/expression.h"
#include "ctl/util/error.h"

#define MAX_NESTING 32
/* Keeps the sum of any expression's offsets within 32 bits. */
#define MAX_NUMBER     (1 << 24)
#define MAX_ACCESSES   64
#define MAX_SPEC_BYTES 1024

struct parser {
	const char *source;
	const char *at;
	const char *end;
	unsigned int depth;
};

static const struct cast {
	const char *name;
	enum captured_type type;
	u8 width;
} casts[] = {
	{ "s8", CAPTURED_SIGNED, 8 },	 { "u8", CAPTURED_UNSIGNED, 8 },
	{ "s16", CAPTURED_SIGNED, 16 },	 { "u16", CAPTURED_UNSIGNED, 16 },
	{ "s32", CAPTURED_SIGNED, 32 },	 { "u32", CAPTURED_UNSIGNED, 32 },
	{ "s64", CAPTURED_SIGNED, 64 },	 { "u64", CAPTURED_UNSIGNED, 64 },
	{ "ptr", CAPTURED_POINTER, 64 },
};

int capture_locate_error(int err, const char *source, u32 column)
{
	return error_prefix(err, "at column %u of '%s': ", column, source);
}

/* Returns the column of the next token. */
static u32 skip_space(struct parser *parser)
{
	while (parser->at < parser->end && isspace((u8)*parser->at))
		parser->at++;
	return parser->at - parser->source + 1;
}

#define reject(parser, ...)                                                \
	capture_locate_error(fail(-EINVAL, __VA_ARGS__), (parser)->source, \
			     skip_space(parser))

static bool accept_token(struct parser *parser, const char *token)
{
	size_t length = strlen(token);

	skip_space(parser);
	if (length > (size_t)(parser->end - parser->at) ||
	    memcmp(parser->at, token, length) != 0)
		return false;
	parser->at += length;
	return true;
}

static int expect_token(struct parser *parser, const char *token)
{
	return accept_token(parser, token) ?
		       0 :
		       reject(parser, "'%s' is missing", token);
}

/* Step over "@name(", or over nothing. */
static bool accept_call(struct parser *parser, const char *name)
{
	const char *start = parser->at;

	if (accept_token(parser, name) && accept_token(parser, "("))
		return true;
	parser->at = start;
	return false;
}

static bool is_at_number(struct parser *parser)
{
	skip_space(parser);
	return parser->at < parser->end && isdigit((u8)*parser->at);
}

/* The letters and digits that come next, for the caller to free; NULL if none do. */
static char *take_word(struct parser *parser)
{
	const char *start = parser->source + skip_space(parser) - 1;

	while (parser->at < parser->end &&
	       (isalnum((u8)*parser->at) || *parser->at == '_'))
		parser->at++;
	if (parser->at == start)
		return NULL;
	return format("%.*s", (int)(parser->at - start), start);
}

static int parse_number(struct parser *parser, s32 *number)
{
	struct parser start = *parser;
	char *word __free = take_word(parser), *end = NULL;
	unsigned long long value = 0;

	if (word)
		value = strtoull(word, &end, strncmp(word, "0x", 2) ? 10 : 16);
	if (!word || *end)
		return reject(&start, "a number is missing");
	if (value > MAX_NUMBER)
		return reject(&start, "a number is at most %d", MAX_NUMBER);
	*number = (s32)value;
	return 0;
}

static int add_access(struct parser *parser, struct operand *operand,
		      struct access access)
{
	vec_push(&operand->accesses, access);
	if (operand->accesses.count > MAX_ACCESSES)
		return reject(parser, "an expression has at most %d operators",
			      MAX_ACCESSES);
	return 0;
}

static int parse_sum(struct parser *parser, struct operand *operand);

static int parse_enclosed(struct parser *parser, struct operand *operand)
{
	return parse_sum(parser, operand) ?: expect_token(parser, ")");
}

static int parse_primary(struct parser *parser, struct operand *operand)
{
	u32 column = skip_space(parser);
	struct parser start = *parser;

	if (accept_token(parser, "("))
		return parse_enclosed(parser, operand);
	for (const struct cast *cast = casts; cast < casts + ARRAY_SIZE(casts);
	     cast++) {
		struct access access = { ACCESS_CAST, column,
					 .number = cast->width,
					 .type = cast->type };

		if (accept_call(parser, cast->name))
			return parse_enclosed(parser, operand) ?:
				       add_access(parser, operand, access);
	}
	operand->column = column;
	operand->name = is_at_number(parser) ? NULL : take_word(parser);
	if (!operand->name)
		return reject(
			parser,
			"a value is missing; give arg0, arg1 and so on, retval, or a parameter's name");
	if (accept_token(parser, "("))
		return reject(
			&start,
			"%s() cannot be used here; str() goes around a whole value, and the casts are s8 to s64, u8 to u64 and ptr",
			operand->name);
	return 0;
}

/* Returns 1 if there was one. */
static int parse_suffix(struct parser *parser, struct operand *operand)
{
	struct access access = { ACCESS_INDEX, .column = skip_space(parser) };
	int err;

	if (accept_token(parser, "[")) {
		err = parse_number(parser, &access.number) ?:
			      expect_token(parser, "]");
		if (err)
			return err;
	} else if (accept_token(parser, "->") || accept_token(parser, ".")) {
		access.kind = ACCESS_MEMBER;
		access.column = skip_space(parser);
		access.member = take_word(parser);
		if (!access.member)
			return reject(parser, "a member's name is missing");
	} else {
		return 0;
	}
	return add_access(parser, operand, access) ?: 1;
}

static int parse_unary(struct parser *parser, struct operand *operand)
{
	struct access load = { ACCESS_LOAD, .column = skip_space(parser) };
	int result;

	if (++parser->depth > MAX_NESTING)
		return reject(parser, "an expression nests at most %d deep",
			      MAX_NESTING);
	if (accept_token(parser, "*"))
		return parse_unary(parser, operand) ?:
			       add_access(parser, operand, load);
	result = parse_primary(parser, operand) ?: 1;
	while (result > 0)
		result = parse_suffix(parser, operand);
	return result;
}

static int parse_sum(struct parser *parser, struct operand *operand)
{
	int err = parse_unary(parser, operand);

	while (!err) {
		struct access add = { ACCESS_ADD,
				      .column = skip_space(parser) };
		bool subtracts = accept_token(parser, "-");

		if (!subtracts && !accept_token(parser, "+"))
			break;
		err = parse_number(parser, &add.number);
		if (subtracts)
			add.number = -add.number;
		if (!err)
			err = add_access(parser, operand, add);
	}
	return err;
}

static int parse_length(struct parser *parser, struct expression *expression)
{
	struct parser start = *parser;
	s32 length = 0;
	int err;

	parser->depth = 0;
	if (is_at_number(parser)) {
		err = parse_number(parser, &length);
		expression->fixed_length = length;
		if (!err && (!length || length > FETCH_MAX_TEXT))
			return reject(&start, "a length runs from 1 to %d",
				      FETCH_MAX_TEXT);
		return err;
	}
	err = parse_sum(parser, &expression->length);
	if (!err && operand_is_result(&expression->length) !=
			    operand_is_result(&expression->value))
		return reject(
			&start,
			"arguments are gone when retval is known, so one value cannot use both");
	return err;
}

static int parse_expression(struct parser *parser,
			    struct expression *expression)
{
	const char *start = parser->source + skip_space(parser) - 1, *end;
	int err;

	parser->depth = 0;
	expression->is_text = accept_call(parser, "str");
	err = parse_sum(parser, &expression->value);
	if (!err && expression->is_text && accept_token(parser, ","))
		err = parse_length(parser, expression);
	if (!err && expression->is_text)
		err = expect_token(parser, ")");
	for (end = parser->at; end > start && isspace((u8)end[-1]);)
		end--;
	expression->text = format("%.*s", (int)(end - start), start);
	return err;
}

static int parse_list(struct parser *parser, struct capture_spec *spec)
{
	int err;

	do {
		if (spec->expressions.count == FETCH_MAX_VALUES)
			return reject(parser,
				      "a function has at most %d values",
				      FETCH_MAX_VALUES);
		vec_push(&spec->expressions, (struct expression){});
		err = parse_expression(parser, vec_last(&spec->expressions));
	} while (!err && accept_token(parser, ","));
	if (!err)
		err = expect_token(parser, ")");
	skip_space(parser);
	if (!err && parser->at != parser->end)
		return reject(parser, "nothing may follow the values");
	return err;
}

/* A C++ name has parentheses too, so it is the last group. Failing that, any. */
static const char *find_list(const char *start, const char *end)
{
	const char *at = end;
	int depth = 0;

	while (at > start && isspace((u8)at[-1]))
		at--;
	while (at-- > start && (depth || *at == ')')) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at;
	}
	return memchr(start, '(', end - start) ?: end;
}

/* Whether the parentheses from @start to @end pair up. */
static bool is_balanced(const char *start, const char *end)
{
	int depth = 0;

	for (; start < end; start++)
		depth += (*start == '(') - (*start == ')');
	return !depth;
}

int capture_parse(struct capture_spec *spec, const char *source,
		  const char *start, size_t length)
{
	struct parser parser = { source, start, start + length, 0 };
	const char *list = find_list(start, parser.end), *name_end;

	*spec = (struct capture_spec){ .source = source };
	if (length > MAX_SPEC_BYTES)
		return fail(-EINVAL,
			    "a function and its values take at most %d bytes",
			    MAX_SPEC_BYTES);
	if (!is_balanced(start, list))
		list = memchr(start, '(', length) ?: parser.end;
	skip_space(&parser);
	for (name_end = list;
	     name_end > parser.at && isspace((u8)name_end[-1]);)
		name_end--;
	if (name_end <= parser.at)
		return reject(&parser, "a function's name is missing");
	spec->function = format("%.*s", (int)(name_end - parser.at), parser.at);
	parser.at = list;
	return accept_token(&parser, "(") ? parse_list(&parser, spec) : 0;
}

static void operand_release(struct operand *operand)
{
	vec_for_each(access, &operand->accesses)
		free(access->member);
	vec_free(&operand->accesses);
	free(operand->name);
}

void capture_spec_release(struct capture_spec *spec)
{
	vec_for_each(expression, &spec->expressions) {
		operand_release(&expression->value);
		operand_release(&expression->length);
		free(expression->text);
	}
	vec_free(&spec->expressions);
	free(spec->function);
}
