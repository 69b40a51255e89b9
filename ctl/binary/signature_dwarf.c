// SPDX-License-Identifier: GPL-2.0-or-later
/* Writing a function's prototype in the form of signature_format.h. */
#include <stdio.h>

#include "ctl/binary/prototype.h"

#define NAME_LIMIT 200
/* Values that come after so many bytes of an enum's names show as numbers. */
#define ENUMERATORS_LIMIT 1500

static void put_string(FILE *out, const char *text)
{
	if (strnlen(text, NAME_LIMIT + 1) > NAME_LIMIT)
		fprintf(out, "%d:%.*s...", NAME_LIMIT, NAME_LIMIT - 3, text);
	else
		fprintf(out, "%zu:%s", strlen(text), text);
}

/*
 * Where @field starts in the event's data, or -1 if not all of it is there. It
 * may go on from the low half of one register in that of the next.
 */
static int captured_bit(const struct field *field,
			const struct placement *place, bool *is_split)
{
	u32 first = field->bit / 8, last = (field->bit + field->width - 1) / 8;

	*is_split = false;
	for (u32 byte = first; byte <= last; byte++) {
		int step = byte > first ?
				   place->at[byte] - place->at[byte - 1] :
				   1;

		if (!place->has[byte])
			return -1;
		if (step == 1)
			continue;
		if (*is_split || step != 1 + SPLIT_BITS / 8 ||
		    place->at[byte] % CAPTURED_SIZE)
			return -1;
		*is_split = true;
	}
	return place->at[first] * 8 + (int)(field->bit % 8);
}

static void put_enumerators(FILE *out, const struct field *field)
{
	u64 mask = UINT64_MAX >> (64 - field->width);
	long limit = ftell(out) + ENUMERATORS_LIMIT;
	Dwarf_Die type = field->type, child;

	for_each_child(&child, &type) {
		u64 bits = die_number(&child, DW_AT_const_value, 0);
		/* What a bit-field is too narrow for, it cannot hold. */
		bool fits = !(bits & ~mask) || (bits | mask >> 1) == UINT64_MAX;

		if (ftell(out) > limit)
			break;
		if (dwarf_tag(&child) != DW_TAG_enumerator || !fits)
			continue;
		put_string(out, die_name(&child));
		fprintf(out, "%" PRIu64 ";", bits & mask);
	}
	fputc(SHAPE_END, out);
}

static void put_scalar(FILE *out, const struct field *field,
		       const struct placement *place)
{
	bool is_split;
	int bit = captured_bit(field, place, &is_split);

	if (bit < 0) {
		fputc(SHAPE_UNKNOWN, out);
		return;
	}
	if (field->is_enum)
		fputc(SHAPE_ENUM, out);
	if (is_split)
		fputc(SHAPE_SPLIT, out);
	fprintf(out, "%c%d,%u;", field->kind, bit, field->width);
	if (field->is_enum)
		put_enumerators(out, field);
}

static void put_fields(FILE *out, const struct value *value)
{
	/* The structs and arrays that are open. Only a struct names its parts. */
	enum shape_kind open[LAYOUT_FIELD_LIMIT + 1] = { SHAPE_ARRAY };
	int depth = 0;

	for (u32 i = 0; i < value->layout.nr_fields; i++) {
		const struct field *field = &value->layout.fields[i];

		if (field->kind != SHAPE_END && open[depth] == SHAPE_STRUCT)
			put_string(out, field->name);
		if (field->width) {
			put_scalar(out, field, &value->place);
			continue;
		}
		fputc(field->kind, out);
		if (field->kind == SHAPE_END)
			depth--;
		else
			open[++depth] = field->kind;
	}
}

static void put_value(FILE *out, const char *name, struct value *value)
{
	const struct placement *place = &value->place;
	char *type __free = type_name(&value->die);

	put_string(out, name);
	put_string(out, type);

	if (value->layout.kind == LAYOUT_VOID)
		fputc(SHAPE_VOID, out);
	else if (place->kind == PLACE_REGISTERS && value->layout.nr_fields)
		put_fields(out, value);
	else if (place->kind == PLACE_INDIRECT)
		fprintf(out, "%c%d,64;", SHAPE_INDIRECT, place->at[0] * 8);
	else if (place->kind == PLACE_NOT_CAPTURED)
		fputc(SHAPE_NOT_CAPTURED, out);
	else
		fputc(SHAPE_UNKNOWN, out);
}

static char *encode(struct prototype *prototype)
{
	struct signature parsed;
	char *text;
	size_t size;
	FILE *out = must_alloc(open_memstream(&text, &size));

	fputc(SIGNATURE_VERSION, out);
	put_value(out, "", &prototype->result);
	vec_for_each(value, &prototype->parameters)
		put_value(out, die_name(&value->die), value);
	if (prototype->variadic)
		fputc(SIGNATURE_ELLIPSIS, out);
	if (fclose(out))
		out_of_memory();

	/* One that is over the limits would not be read back. */
	if (signature_parse(text, &parsed))
		return text;
	free(text);
	return NULL;
}

char *image_function_signature(struct image *image, u32 function)
{
	struct prototype prototype;
	char *text = NULL;

	if (prototype_read(image, function, &prototype))
		text = encode(&prototype);
	vec_free(&prototype.parameters);
	return text;
}
