/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where spans go, as the OTEL_* environment variables say, and one try at sending. */
#ifndef CTL_DAEMON_OTLP_ENDPOINT_H
#define CTL_DAEMON_OTLP_ENDPOINT_H

#include <curl/curl.h>
#include <stdatomic.h>

#include "ctl/util/alloc.h"

struct attribute {
	char *key;
	char *value;
};

struct attributes {
	VEC(struct attribute) list;
};

struct endpoint {
	/* NULL if none is configured. */
	CURL *curl;
	struct curl_slist *headers;
	bool gzip;
	struct attributes resource;
	/* Set by another thread, to cut a try short. */
	atomic_bool cancelled;
};

enum delivery_outcome {
	DELIVERED,
	DELIVERY_MAY_RETRY,
	DELIVERY_REFUSED,
};

struct delivery {
	enum delivery_outcome outcome;
	/* How long the collector asks to be left alone, or 0. */
	u64 retry_after_ns;
	/* Of those delivered. */
	u64 nr_rejected;
	char complaint[CURL_ERROR_SIZE];
};

int endpoint_open(struct endpoint *endpoint);
struct delivery endpoint_send(struct endpoint *endpoint, const void *request,
			      size_t size);
void endpoint_close(struct endpoint *endpoint);

#endif
