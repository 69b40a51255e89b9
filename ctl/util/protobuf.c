// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/util/bytes.h"
#include "ctl/util/protobuf.h"

static u8 *make_room(struct protobuf *message, size_t size)
{
	if (unlikely(message->bytes.count + size > message->bytes.capacity))
		vec_reserve(&message->bytes, message->bytes.count + size);
	return message->bytes.items + message->bytes.count;
}

void protobuf_varint(struct protobuf *message, u64 value)
{
	u8 *end = make_room(message, VARINT_MAX);

	message->bytes.count += varint_store(end, value) - end;
}

void protobuf_uint(struct protobuf *message, u32 field, u64 value)
{
	protobuf_varint(message, field << 3 | WIRE_VARINT);
	protobuf_varint(message, value);
}

void protobuf_fixed64(struct protobuf *message, u32 field, u64 value)
{
	protobuf_varint(message, field << 3 | WIRE_FIXED64);
	for (size_t i = 0; i < sizeof(value); i++, value >>= 8)
		vec_push(&message->bytes, (u8)value);
}

void protobuf_bytes(struct protobuf *message, u32 field, const void *bytes,
		    size_t size)
{
	size_t opened = protobuf_open(message, field);

	memcpy(make_room(message, size), bytes, size);
	message->bytes.count += size;
	protobuf_close(message, opened);
}

void protobuf_string(struct protobuf *message, u32 field, const char *text)
{
	protobuf_bytes(message, field, text, strlen(text));
}

/* Most lengths fit the one byte that is set aside here. */
size_t protobuf_open(struct protobuf *message, u32 field)
{
	protobuf_varint(message, field << 3 | WIRE_LENGTH);
	protobuf_varint(message, 0);
	return message->bytes.count;
}

void protobuf_close(struct protobuf *message, size_t opened)
{
	size_t size = message->bytes.count - opened;
	u8 length[VARINT_MAX];
	size_t extra = varint_store(length, size) - length - 1;

	if (extra) {
		u8 *content = make_room(message, extra) - size;

		memmove(content + extra, content, size);
		message->bytes.count += extra;
	}
	memcpy(message->bytes.items + opened - 1, length, extra + 1);
}
