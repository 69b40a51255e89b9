// SPDX-License-Identifier: GPL-2.0-or-later
/* One request of OTLP/HTTP, and what its reply means. */
#include <zlib.h>

#include "ctl/daemon/otlp/exporter.h"
#include "ctl/util/bytes.h"

#define MAX_REPLY	  65536
#define MAX_RETRY_AFTER_S 86400
#define GZIP_WINDOW	  (MAX_WBITS + 16)
#define GZIP_MEMORY	  8

enum {
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_REJECTED_SPANS = 1,
	/* Also in the google.rpc.Status of a failure. */
	PARTIAL_MESSAGE = 2,
};

static size_t keep_reply(char *data, size_t one, size_t size, void *context)
{
	struct bytes *reply = context;

	if (size && reply->count + size <= MAX_REPLY)
		bytes_put(reply, data, size);
	return size;
}

static int is_cancelled(void *endpoint, curl_off_t to_get, curl_off_t got,
			curl_off_t to_send, curl_off_t sent)
{
	return ((struct endpoint *)endpoint)->cancelled;
}

static void gzip(const void *data, size_t size, struct bytes *packed)
{
	z_stream stream = { .next_in = (void *)data, .avail_in = size };

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			 GZIP_WINDOW, GZIP_MEMORY, Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	vec_reserve(packed, deflateBound(&stream, size));
	stream.next_out = packed->items;
	stream.avail_out = packed->capacity;
	deflate(&stream, Z_FINISH);
	packed->count = stream.total_out;
	deflateEnd(&stream);
}

/* The bytes of @wanted in a protobuf @message: a number's, or a nested message's. */
static struct cursor find_field(struct cursor message, u64 wanted)
{
	while (cursor_has_more(&message)) {
		u64 tag = cursor_varint(&message), type = tag & 7;
		u64 size = type == WIRE_FIXED64 ? sizeof(u64) : sizeof(u32);
		const u8 *start;

		if (type == WIRE_LENGTH)
			size = cursor_varint(&message);
		start = message.at;
		if (type == WIRE_VARINT)
			cursor_varint(&message);
		else
			cursor_take(&message, size);
		if (tag >> 3 == wanted && !message.failed)
			return (struct cursor){ start, message.at, false };
	}
	return (struct cursor){};
}

static void interpret(long status, const struct bytes *reply,
		      struct delivery *delivery)
{
	struct cursor body = { reply->items,
			       reply->count ? reply->items + reply->count :
					      NULL,
			       false },
		      text;

	if (status / 100 == 2) {
		struct cursor count;

		body = find_field(body, RESPONSE_PARTIAL_SUCCESS);
		count = find_field(body, PARTIAL_REJECTED_SPANS);
		delivery->outcome = DELIVERED;
		delivery->nr_rejected = count.at ? cursor_varint(&count) : 0;
	} else if (status != 429 && (status < 502 || status > 504)) {
		delivery->outcome = DELIVERY_REFUSED;
	}

	text = find_field(body, PARTIAL_MESSAGE);
	if (text.at != text.end)
		snprintf(delivery->complaint, sizeof(delivery->complaint),
			 "HTTP %ld, %.*s", status, (int)(text.end - text.at),
			 text.at);
	else if (delivery->outcome != DELIVERED || delivery->nr_rejected)
		snprintf(delivery->complaint, sizeof(delivery->complaint),
			 "HTTP %ld", status);
}

struct delivery endpoint_send(struct endpoint *endpoint, const void *request,
			      size_t size)
{
	struct delivery delivery = { .outcome = DELIVERY_MAY_RETRY };
	struct bytes packed __free = {}, reply __free = {};
	CURL *curl = endpoint->curl;
	curl_off_t seconds = 0;
	long status = 0;
	CURLcode code;

	if (endpoint->gzip)
		gzip(request, size, &packed);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
			 endpoint->gzip ? packed.items : request);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE,
			 (long)(endpoint->gzip ? packed.count : size));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, endpoint);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

	code = curl_easy_perform(curl);
	if (code == CURLE_OK) {
		curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
		curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
		if (seconds > 0)
			delivery.retry_after_ns =
				min(seconds, MAX_RETRY_AFTER_S) * NSEC_PER_SEC;
		interpret(status, &reply, &delivery);
	} else {
		snprintf(delivery.complaint, sizeof(delivery.complaint), "%s",
			 curl_easy_strerror(code));
	}
	return delivery;
}
