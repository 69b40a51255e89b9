// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <unistd.h>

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

/* Takes over its strings. The last of a key wins. */
static void set_attribute(struct attributes *attributes, struct attribute new)
{
	vec_for_each(old, &attributes->list) {
		if (strcmp(old->key, new.key) != 0)
			continue;
		free(old->key);
		free(old->value);
		*old = new;
		return;
	}
	vec_push(&attributes->list, new);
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
			set_attribute(pairs,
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
		/* The second is how libcurl takes an empty one. */
		char *line __free =
			*header->value ?
				format("%s: %s", header->key, header->value) :
				format("%s;", header->key);

		if (strpbrk(header->key, " \t:;\""))
			err = fail(
				-EINVAL, PREFIX
				"HEADERS takes NAME=VALUE, with no quote, colon or space in a name");
		if (strpbrk(line, "\r\n"))
			err = fail(-EINVAL, PREFIX
				   "HEADERS has a line break in a header");
		add_header(endpoint, line);
	}
	release_attributes(&headers);
	curl_easy_setopt(endpoint->curl, CURLOPT_HTTPHEADER, endpoint->headers);
	return err;
}

static int add_signal_path(CURLU *url)
{
	char *path = NULL, *longer __free = NULL;

	if (curl_url_get(url, CURLUPART_PATH, &path, 0))
		return -EINVAL;
	if (strstr(path, "/v1/traces"))
		pr_warn(PREFIX
			"ENDPOINT gets /v1/traces added, and has it already; use " PREFIX
			"TRACES_ENDPOINT for a whole URL");
	longer = format("%s%sv1/traces", path,
			path[strlen(path) - 1] == '/' ? "" : "/");
	curl_free(path);
	return curl_url_set(url, CURLUPART_PATH, longer, 0) ? -EINVAL : 0;
}

static int set_url(struct endpoint *endpoint)
{
	const char *given = setting("ENDPOINT") ?: "";
	bool is_whole = variable(PREFIX "TRACES_ENDPOINT");
	CURLU *url;
	char *text = NULL;

	if (strncasecmp(given, "http://", 7) != 0 &&
	    strncasecmp(given, "https://", 8) != 0)
		return fail(-EINVAL, PREFIX
			    "ENDPOINT must start with http:// or https://");
	url = must_alloc(curl_url());
	if (!curl_url_set(url, CURLUPART_URL, given, 0) &&
	    (is_whole || !add_signal_path(url)) &&
	    !curl_url_get(url, CURLUPART_URL, &text, 0))
		endpoint->url = xstrdup(text);
	curl_free(text);
	curl_url_cleanup(url);
	if (!endpoint->url)
		return fail(
			-EINVAL, PREFIX
			"ENDPOINT is not a URL, such as http://collector:4318");
	return 0;
}

static int check_file(const char *name, const char *path)
{
	if (path && access(path, R_OK))
		return fail_errno("cannot read %s, which " PREFIX "%s names",
				  path, name);
	return 0;
}

static int check_certificates(void)
{
	int err;

	if (setting("CLIENT_KEY") && !setting("CLIENT_CERTIFICATE"))
		return fail(-EINVAL, PREFIX "CLIENT_KEY needs " PREFIX
					    "CLIENT_CERTIFICATE too");
	err = check_file("CLIENT_CERTIFICATE", setting("CLIENT_CERTIFICATE")) ?:
		      check_file("CLIENT_KEY", setting("CLIENT_KEY"));
	return err ?: check_file("CERTIFICATE", setting("CERTIFICATE"));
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
	return check_certificates();
}

static int set_resource(struct endpoint *endpoint)
{
	const char *service = variable("OTEL_SERVICE_NAME");
	int err = parse_pairs("OTEL_RESOURCE_ATTRIBUTES",
			      variable("OTEL_RESOURCE_ATTRIBUTES"),
			      &endpoint->resource);

	if (service)
		set_attribute(&endpoint->resource,
			      (struct attribute){ xstrdup("service.name"),
						  xstrdup(service) });
	return err;
}

static bool is_switched_off(void)
{
	const char *disabled = variable("OTEL_SDK_DISABLED") ?: "false";
	const char *exporters = variable("OTEL_TRACES_EXPORTER") ?: "otlp";

	if (!strcasecmp(disabled, "true") || !strcasecmp(exporters, "none"))
		return true;
	if (strcasecmp(disabled, "false") != 0)
		pr_warn("OTEL_SDK_DISABLED takes true or false, so '%s' counts as false",
			disabled);
	if (!strcasestr(exporters, "otlp"))
		pr_warn("OTEL_TRACES_EXPORTER takes otlp or none, so '%s' counts as otlp",
			exporters);
	return false;
}

int endpoint_open(struct endpoint *endpoint)
{
	int err;

	*endpoint = (struct endpoint){};
	if (!setting("ENDPOINT") || is_switched_off())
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
	free(endpoint->url);
	curl_slist_free_all(endpoint->headers);
	release_attributes(&endpoint->resource);
	*endpoint = (struct endpoint){};
}
