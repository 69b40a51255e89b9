// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <setjmp.h>

/* First, because its names clash with our macros. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#undef ARRAY_SIZE

#include "ctl/util/alloc.h"
#include "ctl/util/demangle.h"

#define NAME_LIMIT	    16384
#define BINDER_DIGITS_LIMIT 3

/* Back references let a short symbol spell a name of any length. */
struct name {
	jmp_buf too_long;
	size_t length;
	char text[NAME_LIMIT];
};

typedef int demangler_t(const char *symbol, int options,
			demangle_callbackref append, void *context);

static void append(const char *text, size_t length, void *context)
{
	struct name *name = context;

	if (length >= sizeof(name->text) - name->length)
		longjmp(name->too_long, 1);
	/* An empty Rust identifier comes as NULL. */
	if (length)
		memcpy(name->text + name->length, text, length);
	name->length += length;
}

static char *demangle_with(demangler_t *demangler, const char *symbol)
{
	struct name name;

	name.length = 0;
	if (setjmp(name.too_long))
		return NULL;
	if (!demangler(symbol, DMGL_PARAMS | DMGL_ANSI, append, &name) ||
	    !name.length)
		return NULL;
	return must_alloc(strndup(name.text, name.length));
}

/* libiberty counts through a Rust binder's lifetimes, however many. */
static bool has_huge_binder(const char *symbol)
{
	for (const char *at = symbol; (at = strchr(at + 1, 'G'));) {
		size_t digits = 0;

		if (at[-1] != 'F' && at[-1] != 'D')
			continue;
		while (isalnum((u8)at[digits + 1]))
			digits++;
		if (digits > BINDER_DIGITS_LIMIT && at[digits + 1] == '_')
			return true;
	}
	return false;
}

static char *try_demangle(const char *symbol)
{
	if (symbol[0] != '_' || strnlen(symbol, NAME_LIMIT) == NAME_LIMIT)
		return NULL;
	if (symbol[1] == 'R' && !has_huge_binder(symbol))
		return demangle_with(rust_demangle_callback, symbol);
	if (symbol[1] != 'Z')
		return NULL;
	/* Rust's older symbols are valid C++ too, hash and all. */
	return demangle_with(rust_demangle_callback, symbol) ?:
		       demangle_with(cplus_demangle_v3_callback, symbol);
}

char *demangle(const char *symbol)
{
	return try_demangle(symbol) ?: xstrdup(symbol);
}

char *function_name(const char *symbol, const char *object_path, u64 address)
{
	if (symbol)
		return demangle(symbol);
	return format("%s+0x%" PRIx64, basename(object_path), address);
}
