// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/binary/dwarf/signature_format.h"
#include "ctl/binary/isa.h"
#include "ctl/binary/signature.h"
#include "ctl/util/alloc.h"
#include "ctl/util/text.h"

#define WORD_BITS 64

struct text {
	FILE *out;
	char *raw;
	size_t size;
};

static FILE *text_begin(struct text *text)
{
	text->out = must_alloc(open_memstream(&text->raw, &text->size));
	return text->out;
}

static char *text_end(struct text *text)
{
	char *escaped;

	if (fclose(text->out))
		out_of_memory();
	escaped = text_escape(text->raw);
	free(text->raw);
	return escaped;
}

static u64 bits_at(const struct event_data *data, u32 first, u32 width)
{
	u64 bits = 0;

	for (u32 done = 0; done < width;) {
		u32 skip = (first + done) % 8;

		bits |= (u64)(data->bytes[(first + done) / 8] >> skip) << done;
		done += 8 - skip;
	}
	return width < WORD_BITS ? bits & ((UINT64_C(1) << width) - 1) : bits;
}

static u64 word_at(const struct event_data *data, size_t index)
{
	return bits_at(data, index * WORD_BITS, WORD_BITS);
}

static s64 with_sign(u64 bits, u32 width)
{
	u64 sign = UINT64_C(1) << (width - 1);

	return (s64)((bits ^ sign) - sign);
}

/* A shape's kind and, for a scalar, its lowest word. */
static enum shape_kind load(const struct shape *shape,
			    const struct event_data *data, u64 *bits)
{
	u32 low = shape->is_split ? SPLIT_BITS - shape->bit % SPLIT_BITS :
				    min(shape->width, WORD_BITS);

	*bits = 0;
	if (shape->bit + shape->width + shape->is_split * SPLIT_BITS >
	    data->size * 8)
		return SHAPE_NOT_CAPTURED;
	*bits = bits_at(data, shape->bit, low);
	if (shape->is_split)
		*bits |= bits_at(data, shape->bit + low + SPLIT_BITS,
				 shape->width - low)
			 << low;
	return shape->kind;
}

/* The fewest digits that give the same number back. */
static void format_float(char *text, size_t size, u64 bits, u32 width)
{
	u32 low = bits;
	double number;
	float single;

	memcpy(&number, &bits, sizeof(number));
	memcpy(&single, &low, sizeof(single));
	if (width == 32)
		number = single;
	for (int digits = 6; digits <= 17; digits++) {
		snprintf(text, size, "%.*g", digits, number);
		if (width == 32 ? strtof(text, NULL) == single :
				  strtod(text, NULL) == number)
			break;
	}
}

static void print_char(FILE *out, u8 byte)
{
	if (byte == '\'' || byte == '\\')
		fprintf(out, "'\\%c'", byte);
	else if (byte >= ' ' && byte <= '~')
		fprintf(out, "'%c'", byte);
	else
		fprintf(out, "'\\x%02x'", byte);
}

/* In decimal if 64 bits would hold it, and otherwise its bits in hex. */
static void print_wide(FILE *out, u64 high, u64 low, bool is_signed)
{
	if (!high)
		fprintf(out, "%" PRIu64, low);
	else if (is_signed && high == UINT64_MAX && (s64)low < 0)
		fprintf(out, "%" PRId64, (s64)low);
	else
		fprintf(out, "0x%" PRIx64 "%016" PRIx64, high, low);
}

static void print_shape(FILE *out, const struct shape *shape,
			const struct event_data *data);

static void print_list(FILE *out, const struct shape *first,
		       const struct shape *end, const struct event_data *data)
{
	for (const struct shape *shape = first; shape < end;
	     shape = shape->next) {
		fputs(shape > first ? ", " : "", out);
		if (shape->name.length)
			fprintf(out, "%.*s=", shape->name.length,
				shape->name.text);
		print_shape(out, shape, data);
	}
}

static void print_shape(FILE *out, const struct shape *shape,
			const struct event_data *data)
{
	u64 bits;
	enum shape_kind kind = load(shape, data, &bits);
	struct span name;
	char number[32];

	if (kind != SHAPE_NOT_CAPTURED &&
	    shape_enumerator(shape, bits, &name)) {
		fprintf(out, "%.*s", name.length, name.text);
		return;
	}
	switch (kind) {
	case SHAPE_STRUCT:
	case SHAPE_ARRAY:
		fputc(kind, out);
		print_list(out, shape + 1, shape->next, data);
		fputc(kind == SHAPE_STRUCT ? '}' : ']', out);
		break;
	case SHAPE_SIGNED:
		fprintf(out, "%" PRId64, with_sign(bits, shape->width));
		break;
	case SHAPE_UNSIGNED:
		fprintf(out, "%" PRIu64, bits);
		break;
	case SHAPE_WIDE_SIGNED:
	case SHAPE_WIDE_UNSIGNED:
		print_wide(out,
			   bits_at(data, shape->bit + WORD_BITS, WORD_BITS),
			   bits, kind == SHAPE_WIDE_SIGNED);
		break;
	case SHAPE_BOOL:
		fputs(bits ? "true" : "false", out);
		break;
	case SHAPE_CHAR:
		print_char(out, bits);
		break;
	case SHAPE_FLOAT:
		format_float(number, sizeof(number), bits, shape->width);
		fputs(number, out);
		break;
	case SHAPE_HEX:
		fprintf(out, "0x%" PRIx64, bits);
		break;
	case SHAPE_INDIRECT:
		fprintf(out, "<at 0x%" PRIx64 ">", bits);
		break;
	case SHAPE_NOT_CAPTURED:
		fputs("<not captured>", out);
		break;
	default:
		fputs("<unknown>", out);
	}
}

static char *shape_text(const struct shape *shape,
			const struct event_data *data)
{
	struct text text;

	print_shape(text_begin(&text), shape, data);
	return text_end(&text);
}

/* Floating-point registers that hold zero are left out: most always do. */
static char *registers_text(const struct event_data *data,
			    const struct register_names *names)
{
	size_t count = data->size / sizeof(u64);
	struct text text;
	FILE *out = text_begin(&text);

	for (size_t i = 0; i < count; i++) {
		const char *name =
			names && count == names->count ? names->names[i] : "";

		if (name[0] && i >= names->nr_integers && !word_at(data, i))
			continue;
		fprintf(out, "%s%s%s0x%" PRIx64, i ? ", " : "", name,
			name[0] ? "=" : "", word_at(data, i));
	}
	return text_end(&text);
}

/* The parameter that lies wholly in the first register, or NULL. */
static const struct shape *first_argument(const struct signature *signature)
{
	for (const struct shape *shape = signature->shapes->next;
	     shape < signature->end; shape = shape->next)
		for (const struct shape *part = shape; part < shape->next;
		     part++)
			if (part->width && part->bit + part->width <= WORD_BITS)
				return shape;
	return NULL;
}

char *signature_arguments_text(const char *machine, const char *stored,
			       const struct event_data *data)
{
	const struct shape *first = NULL, *end = NULL;
	const struct isa *isa = isa_named(machine);
	struct signature signature;
	struct text text;
	FILE *out;

	if (!data)
		return NULL;
	if (signature_parse(stored, &signature)) {
		first = signature.shapes->next;
		end = signature.end;
	}
	if (first && data->size == sizeof(u64)) {
		first = first_argument(&signature);
		end = first ? first->next : NULL;
	}
	if (!first)
		return registers_text(data, isa ? &isa->arguments : NULL);

	out = text_begin(&text);
	fputs(first > signature.shapes->next ? "..., " : "", out);
	print_list(out, first, end, data);
	if (signature.variadic || end < signature.end)
		fputs(first < end ? ", ..." : "...", out);
	return text_end(&text);
}

char *signature_result_text(const char *machine, const char *stored,
			    const struct event_data *data)
{
	const struct isa *isa = isa_named(machine);
	struct signature signature;

	if (!data)
		return NULL;
	if (!signature_parse(stored, &signature))
		return registers_text(data, isa ? &isa->results : NULL);
	if (signature.shapes->kind == SHAPE_VOID)
		return NULL;
	return shape_text(signature.shapes, data);
}

static json_t *span_json(struct span span)
{
	return json_take_text(format("%.*s", span.length, span.text));
}

static json_t *float_json(u64 bits, u32 width)
{
	char text[32];
	double number;

	format_float(text, sizeof(text), bits, width);
	number = strtod(text, NULL);
	return isfinite(number) ? json_real(number) : json_string(text);
}

static json_t *shape_json(const struct shape *shape,
			  const struct event_data *data);

static json_t *members_json(const struct shape *shape,
			    const struct event_data *data)
{
	json_t *all = shape->kind == SHAPE_ARRAY ? json_array() : json_object();

	for (const struct shape *member = shape + 1; member < shape->next;
	     member = member->next) {
		json_t *value = shape_json(member, data), *name;

		if (shape->kind == SHAPE_ARRAY) {
			json_append(all, value);
		} else if (!member->name.length && json_is_object(value)) {
			json_object_update_new(all, value);
		} else {
			name = span_json(member->name);
			json_set(all, json_string_value(name), value);
			json_decref(name);
		}
	}
	return all;
}

static json_t *shape_json(const struct shape *shape,
			  const struct event_data *data)
{
	u64 bits;
	enum shape_kind kind = load(shape, data, &bits);
	struct span name;

	if (kind != SHAPE_NOT_CAPTURED && shape_enumerator(shape, bits, &name))
		return span_json(name);
	switch (kind) {
	case SHAPE_STRUCT:
	case SHAPE_ARRAY:
		return members_json(shape, data);
	case SHAPE_SIGNED:
		return json_integer(with_sign(bits, shape->width));
	case SHAPE_UNSIGNED:
	case SHAPE_CHAR:
		return bits <= INT64_MAX ? json_integer((s64)bits) :
					   json_hex(bits);
	case SHAPE_WIDE_SIGNED:
	case SHAPE_WIDE_UNSIGNED:
		return json_take_text(shape_text(shape, data));
	case SHAPE_BOOL:
		return json_boolean(bits);
	case SHAPE_FLOAT:
		return float_json(bits, shape->width);
	case SHAPE_HEX:
		return json_hex(bits);
	default:
		return json_null();
	}
}

static json_t *value_json(json_t *object, const struct shape *shape,
			  const struct event_data *data)
{
	json_set(object, "type", span_json(shape->type));
	json_set(object, "value", shape_json(shape, data));
	json_set(object, "text", json_take_text(shape_text(shape, data)));
	return object;
}

json_t *signature_arguments_json(const char *stored,
				 const struct event_data *data)
{
	struct signature signature;
	json_t *arguments;

	if (!data || !signature_parse(stored, &signature))
		return NULL;
	arguments = json_array();
	for (const struct shape *shape = signature.shapes->next;
	     shape < signature.end; shape = shape->next) {
		json_t *named =
			json_pack("{so}", "name", span_json(shape->name));

		json_append(arguments, value_json(named, shape, data));
	}
	return arguments;
}

json_t *signature_result_json(const char *stored, const struct event_data *data)
{
	struct signature signature;

	if (!data || !signature_parse(stored, &signature) ||
	    signature.shapes->kind == SHAPE_VOID)
		return NULL;
	return value_json(json_object(), signature.shapes, data);
}

json_t *registers_json(const struct event_data *data)
{
	json_t *registers = json_array();

	for (size_t i = 0; data && i < data->size / sizeof(u64); i++)
		json_append(registers, json_hex(word_at(data, i)));
	return registers;
}
