// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/util/bytes.h"

/* Longer strings are cut, so that any record fits a chunk. */
#define STRING_MAX (1U << 18)

void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
	if (!size)
		return;
	vec_reserve(bytes, bytes->count + size);
	memcpy(bytes->items + bytes->count, data, size);
	bytes->count += size;
}

void bytes_put_varint(struct bytes *bytes, u64 value)
{
	u8 varint[VARINT_MAX];

	bytes_put(bytes, varint, varint_store(varint, value) - varint);
}

void bytes_put_string(struct bytes *bytes, const char *text)
{
	size_t length = text ? strnlen(text, STRING_MAX) : 0;

	bytes_put_varint(bytes, text ? length + 1 : 0);
	bytes_put(bytes, text, length);
}

char *cursor_string(struct cursor *cursor)
{
	u64 size = cursor_varint(cursor);
	const u8 *text = size ? cursor_take(cursor, size - 1) : NULL;

	return text ? must_alloc(strndup((const char *)text, size - 1)) : NULL;
}
