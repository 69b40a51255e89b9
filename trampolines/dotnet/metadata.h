/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Names and signatures, from an assembly's metadata. */
#ifndef XTRACE_DOTNET_METADATA_H
#define XTRACE_DOTNET_METADATA_H

#include <stdio.h>

#include "trampolines/dotnet/clr.h"

/* In UTF-16 units. Longer names are cut. */
#define NAME_LENGTH 512
#define NAME_SIZE   (3 * NAME_LENGTH)
/* Of types in types. */
#define NESTING_LIMIT 16

struct method_def {
	struct com *metadata;
	uint32_t token;
	uint32_t type;
	char16_t name[NAME_LENGTH];
	const uint8_t *signature;
	uint32_t signature_size;
};

/* @text needs three bytes for each unit of @wide. */
void utf16_to_utf8(char *text, const char16_t *wide);

/* False for a method that has no IL, and so no hooks. */
bool method_def_read(struct com *metadata, uint32_t token,
		     struct method_def *method);
/* As metadata has it, without enclosing types; empty if it is unknown. */
void type_raw_name(struct com *metadata, uint32_t type, char *name);
bool type_extends(struct com *metadata, uint32_t type, const char *base);
/* Of a type, with those of its enclosing types, or of a method. */
uint32_t count_generic_params(struct com *metadata, uint32_t owner);
void print_generic_param(FILE *out, struct com *metadata, uint32_t owner,
			 uint32_t index);

/* Such as "Shop.Cart<T>.Add"; with the parameters' types if it is overloaded. */
void print_method_name(FILE *out, const struct method_def *method);
void print_parameter_types(FILE *out, const struct method_def *method);
/* Where its arguments are, in the grammar of ctl/binary/dwarf/signature_format.h. */
void print_signature(FILE *out, const struct method_def *method);

#endif
