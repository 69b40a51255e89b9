/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing the wire format of Protocol Buffers. */
#ifndef XTRACE_UTIL_PROTOBUF_H
#define XTRACE_UTIL_PROTOBUF_H

#include "ctl/util/alloc.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_LENGTH = 2,
};

/* All zeroes is an empty message. */
struct protobuf {
	VEC(u8) bytes;
};

/* A number without a tag, for the inside of a packed field. */
void protobuf_varint(struct protobuf *message, u64 value);

/* For every integer, enum and bool type but the fixed and zigzag ones. */
void protobuf_uint(struct protobuf *message, u32 field, u64 value);
void protobuf_fixed64(struct protobuf *message, u32 field, u64 value);
void protobuf_bytes(struct protobuf *message, u32 field, const void *bytes,
		    size_t size);
/* @text must be UTF-8. */
void protobuf_string(struct protobuf *message, u32 field, const char *text);

/* Open a nested message or a packed field. Pass the result on to close it. */
size_t protobuf_open(struct protobuf *message, u32 field);
void protobuf_close(struct protobuf *message, size_t opened);

static inline void protobuf_reset(struct protobuf *message)
{
	message->bytes.count = 0;
}

static inline void protobuf_release(struct protobuf *message)
{
	vec_free(&message->bytes);
}

#endif
