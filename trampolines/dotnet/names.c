// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <stdlib.h>
#include <string.h>

#include "trampolines/dotnet/metadata.h"

#define MAX_GENERIC_PARAMS 32

void utf16_to_utf8(char *text, const char16_t *wide)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };

	for (; *wide; wide++) {
		uint32_t code = *wide;
		int more;

		if (code >> 10 == 0x36 && wide[1] >> 10 == 0x37)
			code = 0x10000 + ((code & 0x3ff) << 10) +
			       (*++wide & 0x3ff);
		more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
		*text++ = (char)(leads[more] | code >> 6 * more);
		while (more--)
			*text++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	}
	*text = '\0';
}

bool method_def_read(struct com *metadata, uint32_t token,
		     struct method_def *method)
{
	uint32_t body = 0;

	*method = (struct method_def){ .metadata = metadata, .token = token };
	return com_call(metadata, METADATA_GET_METHOD, token, &method->type,
			method->name, NAME_LENGTH - 1, NULL, NULL,
			&method->signature, &method->signature_size, &body,
			NULL) &&
	       body;
}

void type_raw_name(struct com *metadata, uint32_t type, char *name)
{
	char16_t wide[NAME_LENGTH] = {};
	bool found = false;

	if ((type & TOKEN_TABLE) == TOKEN_TYPE_DEF && type != TOKEN_TYPE_DEF)
		found = com_call(metadata, METADATA_GET_TYPE_DEF, type, wide,
				 NAME_LENGTH - 1, NULL, NULL, NULL);
	else if ((type & TOKEN_TABLE) == TOKEN_TYPE_REF &&
		 type != TOKEN_TYPE_REF)
		found = com_call(metadata, METADATA_GET_TYPE_REF, type, NULL,
				 wide, NAME_LENGTH - 1, NULL);
	utf16_to_utf8(name, found ? wide : u"");
}

bool type_extends(struct com *metadata, uint32_t type, const char *base)
{
	char name[NAME_SIZE];
	uint32_t parent;

	if ((type & TOKEN_TABLE) != TOKEN_TYPE_DEF ||
	    !com_call(metadata, METADATA_GET_TYPE_DEF, type, NULL, 0, NULL,
		      NULL, &parent))
		return false;
	type_raw_name(metadata, parent, name);
	return !strcmp(name, base);
}

static uint32_t list_generic_params(struct com *metadata, uint32_t owner,
				    uint32_t *params)
{
	void *cursor = NULL;
	uint32_t count = 0;

	if (!com_call(metadata, METADATA_ENUM_GENERIC_PARAMS, &cursor, owner,
		      params, MAX_GENERIC_PARAMS, &count))
		count = 0;
	(void)com_call(metadata, METADATA_CLOSE_ENUM, cursor);
	return count;
}

uint32_t count_generic_params(struct com *metadata, uint32_t owner)
{
	uint32_t params[MAX_GENERIC_PARAMS];

	return list_generic_params(metadata, owner, params);
}

void print_generic_param(FILE *out, struct com *metadata, uint32_t owner,
			 uint32_t index)
{
	uint32_t params[MAX_GENERIC_PARAMS];
	char16_t wide[NAME_LENGTH] = {};
	char name[NAME_SIZE] = "?";

	if (index < list_generic_params(metadata, owner, params) &&
	    com_call(metadata, METADATA_GET_GENERIC_PARAM, params[index], NULL,
		     NULL, NULL, NULL, wide, (uint64_t)NAME_LENGTH - 1, NULL))
		utf16_to_utf8(name, wide);
	fputs(name, out);
}

/* A nested type repeats the parameters of those around it, up to @first. */
static uint32_t print_generic_params(FILE *out, struct com *metadata,
				     uint32_t owner, uint32_t first)
{
	uint32_t count = count_generic_params(metadata, owner);

	for (uint32_t i = first; i < count; i++) {
		fputs(i == first ? "<" : ", ", out);
		print_generic_param(out, metadata, owner, i);
	}
	if (first < count)
		fputc('>', out);
	return count;
}

/* The compiler moves the body of an async method or iterator M to "<M>d__N". */
static char *state_machine_owner(char *type_name)
{
	char *close = strrchr(type_name, '>');

	if (type_name[0] != '<' || !close || close[1] != 'd')
		return NULL;
	*close = '\0';
	return type_name + 1;
}

/* Returns whether that has named the method too, as a state machine's body. */
static bool print_type_name(FILE *out, const struct method_def *method,
			    bool may_be_body)
{
	uint32_t types[NESTING_LIMIT] = { method->type }, inherited = 0;
	struct com *metadata = method->metadata;
	char name[NAME_SIZE], *owner = NULL;
	int depth = 1;

	while (depth < NESTING_LIMIT &&
	       com_call(metadata, METADATA_GET_ENCLOSING_CLASS,
			types[depth - 1], &types[depth]))
		depth++;
	while (depth--) {
		type_raw_name(metadata, types[depth], name);
		name[strcspn(name, "`")] = '\0';
		if (!depth && may_be_body)
			owner = state_machine_owner(name);
		fputs(owner ?: name, out);
		inherited = print_generic_params(out, metadata, types[depth],
						 inherited);
		if (depth)
			fputc('.', out);
	}
	return owner;
}

static bool is_overloaded(const struct method_def *method)
{
	uint32_t namesakes[2], count = 0;
	void *cursor = NULL;

	if (!com_call(method->metadata, METADATA_ENUM_METHODS_WITH_NAME,
		      &cursor, method->type, method->name, namesakes, 2,
		      &count))
		count = 0;
	(void)com_call(method->metadata, METADATA_CLOSE_ENUM, cursor);
	return count > 1;
}

void print_method_name(FILE *out, const struct method_def *method)
{
	char name[NAME_SIZE];

	utf16_to_utf8(name, method->name);
	if (print_type_name(out, method, !strcmp(name, "MoveNext"))) {
		fputs("(body)", out);
		return;
	}
	fprintf(out, ".%s", name);
	print_generic_params(out, method->metadata, method->token, 0);
	if (is_overloaded(method))
		print_parameter_types(out, method);
}
