/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbers and strings that trace files are made of. */
#ifndef XTRACE_UTIL_BYTES_H
#define XTRACE_UTIL_BYTES_H

#include "ctl/util/alloc.h"

#define VARINT_MAX 10

struct bytes {
	u8 *items;
	size_t count;
	size_t capacity;
};

/* Reading past the end sets @failed and yields zeroes. */
struct cursor {
	const u8 *at;
	const u8 *end;
	bool failed;
};

static inline u8 *varint_store(u8 *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (u8)value | 0x80;
	*at++ = (u8)value;
	return at;
}

/* Small numbers of either sign become small. */
static inline u32 zigzag(u32 value)
{
	return value << 1 ^ -(value >> 31);
}

static inline u32 unzigzag(u32 value)
{
	return value >> 1 ^ -(value & 1);
}

static inline u64 zigzag64(u64 value)
{
	return value << 1 ^ -(value >> 63);
}

static inline u64 unzigzag64(u64 value)
{
	return value >> 1 ^ -(value & 1);
}

void bytes_put(struct bytes *bytes, const void *data, size_t size);
void bytes_put_varint(struct bytes *bytes, u64 value);
/* NULL is stored as such. */
void bytes_put_string(struct bytes *bytes, const char *text);

static inline bool cursor_has_more(const struct cursor *cursor)
{
	return !cursor->failed && cursor->at < cursor->end;
}

static inline u8 cursor_byte(struct cursor *cursor)
{
	if (likely(cursor->at < cursor->end))
		return *cursor->at++;
	cursor->failed = true;
	return 0;
}

static inline u64 cursor_varint(struct cursor *cursor)
{
	u64 value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_byte(cursor);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->failed = true;
	return 0;
}

/* Step over @size bytes and return them, or NULL. */
static inline const u8 *cursor_take(struct cursor *cursor, u64 size)
{
	if (size > (u64)(cursor->end - cursor->at)) {
		cursor->failed = true;
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

/* The caller frees it. */
char *cursor_string(struct cursor *cursor);

#endif
