// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reading the signature blobs of ECMA-335, II.23.2, and placing their values. */
#include <string.h>

#include "arch.h"
#include "trampolines/dotnet/metadata.h"

#define CONVENTION_KIND	   0x0f
#define CONVENTION_GENERIC 0x10
#define CONVENTION_THIS	   0x20

#define TYPE_TEXT_SIZE 128
#define REGISTER_BITS  64

enum element {
	ELEMENT_POINTER = 0x0f,
	ELEMENT_BYREF = 0x10,
	ELEMENT_VALUE_TYPE = 0x11,
	ELEMENT_CLASS = 0x12,
	ELEMENT_TYPE_PARAM = 0x13,
	ELEMENT_ARRAY = 0x14,
	ELEMENT_INSTANCE = 0x15,
	ELEMENT_FUNCTION_POINTER = 0x1b,
	ELEMENT_VECTOR = 0x1d,
	ELEMENT_METHOD_PARAM = 0x1e,
	ELEMENT_REQUIRED_MODIFIER = 0x1f,
	ELEMENT_OPTIONAL_MODIFIER = 0x20,
};

/* A letter of the trace's signature grammar, and a width in bits. */
struct shape {
	char letter;
	uint8_t width;
};

#define UNKNOWN ((struct shape){ '?', 0 })
#define ADDRESS ((struct shape){ 'x', 64 })

static const struct primitive {
	const char *name;
	struct shape shape;
} primitives[] = {
	[0x01] = { "void", { 'v', 0 } },     [0x02] = { "bool", { 'b', 8 } },
	[0x03] = { "char", { 'u', 16 } },    [0x04] = { "sbyte", { 'i', 8 } },
	[0x05] = { "byte", { 'u', 8 } },     [0x06] = { "short", { 'i', 16 } },
	[0x07] = { "ushort", { 'u', 16 } },  [0x08] = { "int", { 'i', 32 } },
	[0x09] = { "uint", { 'u', 32 } },    [0x0a] = { "long", { 'i', 64 } },
	[0x0b] = { "ulong", { 'u', 64 } },   [0x0c] = { "float", { 'f', 32 } },
	[0x0d] = { "double", { 'f', 64 } },  [0x0e] = { "string", { 'x', 64 } },
	[0x16] = { "typedref", { '?', 0 } }, [0x18] = { "nint", { 'i', 64 } },
	[0x19] = { "nuint", { 'u', 64 } },   [0x1c] = { "object", { 'x', 64 } },
};

struct blob {
	const struct method_def *method;
	const uint8_t *at;
	const uint8_t *end;
	uint8_t convention;
};

/* The next free register of each class. Past a value of unknown size, none. */
struct registers {
	unsigned int next[2];
	bool known[2];
};

static const struct primitive *primitive_of(uint8_t element)
{
	if (element >= sizeof(primitives) / sizeof(*primitives))
		return NULL;
	return primitives[element].name ? &primitives[element] : NULL;
}

static uint8_t read_byte(struct blob *blob)
{
	return blob->at < blob->end ? *blob->at++ : 0;
}

static uint32_t read_number(struct blob *blob)
{
	uint32_t number = read_byte(blob);
	int more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;

	if (more)
		number &= 0x3f;
	while (more--)
		number = number << 8 | read_byte(blob);
	return number;
}

/* A count of things that each take a byte or more. */
static uint32_t read_count(struct blob *blob)
{
	uint32_t count = read_number(blob);

	return count <= blob->end - blob->at ? count : 0;
}

static uint32_t read_token(struct blob *blob)
{
	static const uint32_t tables[4] = { TOKEN_TYPE_DEF, TOKEN_TYPE_REF,
					    TOKEN_TYPE_SPEC, TOKEN_TYPE_SPEC };
	uint32_t coded = read_number(blob);

	return tables[coded & 3] | (coded >> 2 & ~TOKEN_TABLE);
}

/* Returns the number of parameters; the result's type comes next. */
static uint32_t read_header(struct blob *blob, uint8_t *convention)
{
	*convention = read_byte(blob);
	if (*convention & CONVENTION_GENERIC)
		read_number(blob);
	return read_count(blob);
}

/* An enum is its first field. Other assemblies' types are out of sight. */
static struct shape value_type_shape(struct com *metadata, uint32_t type)
{
	uint32_t field, count = 0, size = 0;
	const uint8_t *signature;
	void *cursor = NULL;

	if (!type_extends(metadata, type, "System.Enum"))
		return UNKNOWN;
	if (!com_call(metadata, METADATA_ENUM_FIELDS, &cursor, type, &field, 1,
		      &count))
		count = 0;
	(void)com_call(metadata, METADATA_CLOSE_ENUM, cursor);
	if (count &&
	    com_call(metadata, METADATA_GET_FIELD, field, NULL, NULL, 0, NULL,
		     NULL, &signature, &size, NULL, NULL, NULL) &&
	    size == 2 && primitive_of(signature[1]))
		return primitive_of(signature[1])->shape;
	return UNKNOWN;
}

static struct shape read_named_type(struct blob *blob, FILE *out, bool by_value)
{
	struct com *metadata = blob->method->metadata;
	uint32_t type = read_token(blob);
	char name[NAME_SIZE], *dot;

	type_raw_name(metadata, type, name);
	name[strcspn(name, "`")] = '\0';
	dot = strrchr(name, '.');
	fputs(dot ? dot + 1 : name, out);
	return by_value ? value_type_shape(metadata, type) : ADDRESS;
}

static void read_array_shape(struct blob *blob, FILE *out)
{
	uint8_t rank = read_number(blob);

	fputc('[', out);
	while (rank-- > 1)
		fputc(',', out);
	fputc(']', out);
	/* Sizes, then lower bounds. */
	for (int list = 0; list < 2; list++)
		for (uint32_t count = read_count(blob); count; count--)
			read_number(blob);
}

static struct shape read_type(struct blob *blob, FILE *out, int depth);

/* NOLINTBEGIN(misc-no-recursion): NESTING_LIMIT bounds it. */
static void read_types(struct blob *blob, FILE *out, uint32_t count,
		       const char *brackets, int depth)
{
	fputc(brackets[0], out);
	while (count--) {
		read_type(blob, out, depth);
		if (count)
			fputs(", ", out);
	}
	fputc(brackets[1], out);
}

static struct shape read_type(struct blob *blob, FILE *out, int depth)
{
	const struct method_def *method = blob->method;
	uint8_t element = read_byte(blob), convention;
	struct shape shape;

	if (primitive_of(element)) {
		fputs(primitive_of(element)->name, out);
		return primitive_of(element)->shape;
	}
	switch (++depth < NESTING_LIMIT ? element : 0) {
	case ELEMENT_REQUIRED_MODIFIER:
	case ELEMENT_OPTIONAL_MODIFIER:
		read_token(blob);
		return read_type(blob, out, depth);
	case ELEMENT_BYREF:
		fputs("ref ", out);
		read_type(blob, out, depth);
		return ADDRESS;
	case ELEMENT_POINTER:
	case ELEMENT_VECTOR:
		read_type(blob, out, depth);
		fputs(element == ELEMENT_VECTOR ? "[]" : "*", out);
		return ADDRESS;
	case ELEMENT_ARRAY:
		read_type(blob, out, depth);
		read_array_shape(blob, out);
		return ADDRESS;
	case ELEMENT_CLASS:
	case ELEMENT_VALUE_TYPE:
		return read_named_type(blob, out, element != ELEMENT_CLASS);
	case ELEMENT_INSTANCE:
		shape = read_type(blob, out, depth);
		read_types(blob, out, read_count(blob), "<>", depth);
		return shape;
	case ELEMENT_TYPE_PARAM:
	case ELEMENT_METHOD_PARAM:
		print_generic_param(out, method->metadata,
				    element == ELEMENT_TYPE_PARAM ?
					    method->type :
					    method->token,
				    read_number(blob));
		return UNKNOWN;
	case ELEMENT_FUNCTION_POINTER:
		fputs("delegate*", out);
		read_types(blob, out, read_header(blob, &convention) + 1, "<>",
			   depth);
		return ADDRESS;
	default:
		blob->at = blob->end;
		fputc('?', out);
		return UNKNOWN;
	}
}
/* NOLINTEND(misc-no-recursion) */

static struct shape read_type_text(struct blob *blob, char *text)
{
	FILE *out = fmemopen(text, TYPE_TEXT_SIZE - 1, "w");
	struct shape shape;

	memset(text, 0, TYPE_TEXT_SIZE);
	if (!out) {
		blob->at = blob->end;
		return UNKNOWN;
	}
	shape = read_type(blob, out, 0);
	fclose(out);
	return shape;
}

static uint32_t open_blob(struct blob *blob, const struct method_def *method)
{
	*blob = (struct blob){ method, method->signature,
			       method->signature + method->signature_size, 0 };
	return read_header(blob, &blob->convention);
}

void print_parameter_types(FILE *out, const struct method_def *method)
{
	char result[TYPE_TEXT_SIZE];
	struct blob blob;
	uint32_t count = open_blob(&blob, method);

	read_type_text(&blob, result);
	read_types(&blob, out, count, "()", 0);
}

static void print_value(FILE *out, const char *name, const char *type,
			struct shape shape, unsigned int index)
{
	fprintf(out, "%zu:%s%zu:%s%c", strlen(name), name, strlen(type), type,
		shape.letter);
	if (shape.width)
		fprintf(out, "%u,%u;", index * REGISTER_BITS, shape.width);
}

static void print_argument(FILE *out, const char *name, const char *type,
			   struct shape shape, struct registers *registers)
{
	bool is_float = shape.letter == 'f';
	unsigned int index = registers->next[is_float]++;

	if (!shape.width)
		registers->known[0] = registers->known[1] = false;
	if (!registers->known[is_float])
		shape = UNKNOWN;
	else if (index >= (is_float ? XTRACE_FLOAT_ARGS : XTRACE_INTEGER_ARGS))
		shape = (struct shape){ 'm', 0 };
	print_value(out, name, type, shape,
		    index + is_float * XTRACE_INTEGER_ARGS);
}

/* Code that instantiations share is told its types in a hidden argument. */
static bool may_take_context(const struct blob *blob)
{
	struct com *metadata = blob->method->metadata;
	uint32_t type = blob->method->type, flags;

	if (blob->convention & (CONVENTION_GENERIC | CONVENTION_KIND))
		return true;
	if (!count_generic_params(metadata, type))
		return false;
	return !(blob->convention & CONVENTION_THIS) ||
	       !com_call(metadata, METADATA_GET_TYPE_DEF, type, NULL, 0, NULL,
			 &flags, NULL) ||
	       flags & TYPE_IS_INTERFACE ||
	       type_extends(metadata, type, "System.ValueType");
}

static void read_parameter_name(const struct method_def *method, uint32_t index,
				char *name)
{
	char16_t wide[NAME_LENGTH] = {};
	uint32_t token;

	name[0] = '\0';
	if (com_call(method->metadata, METADATA_GET_PARAM_FOR_INDEX,
		     method->token, index, &token) &&
	    com_call(method->metadata, METADATA_GET_PARAM, token, NULL, NULL,
		     wide, NAME_LENGTH - 1, NULL, NULL, NULL, NULL, NULL))
		utf16_to_utf8(name, wide);
}

void print_signature(FILE *out, const struct method_def *method)
{
	struct registers registers = { .known = { true, true } };
	char name[NAME_SIZE], type[TYPE_TEXT_SIZE];
	struct blob blob;
	uint32_t count = open_blob(&blob, method);
	struct shape shape = read_type_text(&blob, type);

	fputc('A', out);
	print_value(out, "", type, shape,
		    shape.letter == 'f' ? XTRACE_INTEGER_RESULTS : 0);
	if (blob.convention & CONVENTION_THIS)
		print_argument(out, "this", "object", ADDRESS, &registers);
	/* A struct may be returned through a hidden argument. */
	if (shape.letter == '?' || may_take_context(&blob))
		registers.known[0] = false;

	for (uint32_t i = 1; i <= count; i++) {
		shape = read_type_text(&blob, type);
		read_parameter_name(method, i, name);
		print_argument(out, name, type, shape, &registers);
	}
}
