// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>

#include "ctl/daemon/otlp/exporter.h"
#include "ctl/util/units.h"
#include "ctl/util/version.h"

#define PREFIX		   "OTEL_EXPORTER_OTLP_"
#define DEFAULT_TIMEOUT_MS 10000
#define MAX_TIMEOUT_MS	   3600000

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* The one for traces overrules the general one. */
#define setting(name) (variable(PREFIX "TRACES_" name) ?: variable(PREFIX name))

static char *decode(const char *text)
{
	size_t length;
	char *decoded, *copy;

	text += strspn(text, " \t");
	for (length = strlen(text); length && isspace((u8)text[length - 1]);)
		length--;
	decoded = length ? curl_easy_unescape(NULL, text, (int)length, NULL) :
			   NULL;
	copy = xstrdup(decoded ?: "");
	curl_free(decoded);
	return copy;
}

static void release_attributes(struct attributes *attributes)
{
	vec_for_each(attribute, &attributes->list) {
		free(attribute->key);
		free(attribute->value);
	}
	vec_free(&attributes->list);
}

/* The values may be secrets, so the error shows none. */
static int parse_pairs(const char *what, const char *text,
		       struct attributes *pairs)
{
	char *copy __free = xstrdup(text ?: ""), *rest = copy, *value;
	int err = 0;

	while (!err && (value = strsep(&rest, ","))) {
		const char *key = strsep(&value, "=");
		bool is_blank = !key[strspn(key, " \t")];

		if (value && !is_blank)
			vec_push(&pairs->list,
				 (struct attribute){ decode(key),
						     decode(value) });
		else if (value || !is_blank)
			err = fail(
				-EINVAL,
				"%s takes KEY=VALUE pairs, separated by commas",
				what);
	}
	return err;
}

static void add_header(struct endpoint *endpoint, const char *line)
{
	endpoint->headers =
		must_alloc(curl_slist_append(endpoint->headers, line));
}

static int set_headers(struct endpoint *endpoint)
{
	struct attributes headers = {};
	int err = parse_pairs(PREFIX "HEADERS", setting("HEADERS"), &headers);

	add_header(endpoint, "Content-Type: application/x-protobuf");
	add_header(endpoint, "Expect:");
	if (endpoint->gzip)
		add_header(endpoint, "Content-Encoding: gzip");
	vec_for_each(header, &headers.list) {
		char *line __free =
			format("%s: %s", header->key, header->value);

		if (strpbrk(line, "\r\n"))
			err = fail(-EINVAL, PREFIX
				   "HEADERS has a line break in a header");
		add_header(endpoint, line);
	}
	release_attributes(&headers);
	curl_easy_setopt(endpoint->curl, CURLOPT_HTTPHEADER, endpoint->headers);
	return err;
}

static int set_url(struct endpoint *endpoint)
{
	const char *whole = variable(PREFIX "TRACES_ENDPOINT"),
		   *base = setting("ENDPOINT");
	char *url __free = NULL;

	if (strncasecmp(base, "http://", 7) != 0 &&
	    strncasecmp(base, "https://", 8) != 0)
		return fail(-EINVAL, PREFIX
			    "ENDPOINT must start with http:// or https://");
	url = format("%s%sv1/traces", base,
		     base[strlen(base) - 1] == '/' ? "" : "/");
	curl_easy_setopt(endpoint->curl, CURLOPT_URL, whole ?: url);
	return 0;
}

static int set_transport(struct endpoint *endpoint)
{
	const char *protocol = setting("PROTOCOL"),
		   *compression = setting("COMPRESSION");
	u64 timeout_ms = DEFAULT_TIMEOUT_MS;
	CURL *curl = endpoint->curl;

	if (protocol && strcasecmp(protocol, "http/protobuf") != 0)
		return fail(
			-EINVAL,
			PREFIX
			"PROTOCOL is %s, but only http/protobuf is spoken; use the collector's port 4318",
			protocol);
	endpoint->gzip = compression && !strcasecmp(compression, "gzip");
	if (compression && !endpoint->gzip &&
	    strcasecmp(compression, "none") != 0)
		return fail(-EINVAL,
			    PREFIX "COMPRESSION takes gzip or none, not '%s'",
			    compression);
	if (setting("TIMEOUT") &&
	    parse_count(PREFIX "TIMEOUT", setting("TIMEOUT"), MAX_TIMEOUT_MS,
			&timeout_ms))
		return -EINVAL;

	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "xtraced/" XTRACE_VERSION);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, setting("CLIENT_CERTIFICATE"));
	curl_easy_setopt(curl, CURLOPT_SSLKEY, setting("CLIENT_KEY"));
	if (setting("CERTIFICATE")) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, setting("CERTIFICATE"));
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	return 0;
}

static int set_resource(struct endpoint *endpoint)
{
	const char *service = variable("OTEL_SERVICE_NAME");

	if (service)
		vec_push(&endpoint->resource.list,
			 (struct attribute){ xstrdup("service.name"),
					     xstrdup(service) });
	return parse_pairs("OTEL_RESOURCE_ATTRIBUTES",
			   variable("OTEL_RESOURCE_ATTRIBUTES"),
			   &endpoint->resource);
}

int endpoint_open(struct endpoint *endpoint)
{
	int err;

	*endpoint = (struct endpoint){};
	if (!setting("ENDPOINT") ||
	    !strcasecmp(variable("OTEL_SDK_DISABLED") ?: "", "true"))
		return 0;
	endpoint->curl = must_alloc(curl_easy_init());
	err = set_url(endpoint)		      ?:
		      set_transport(endpoint) ?:
		      set_headers(endpoint)   ?:
						set_resource(endpoint);
	if (err)
		endpoint_close(endpoint);
	return err;
}

void endpoint_close(struct endpoint *endpoint)
{
	curl_easy_cleanup(endpoint->curl);
	curl_slist_free_all(endpoint->headers);
	release_attributes(&endpoint->resource);
	*endpoint = (struct endpoint){};
}
