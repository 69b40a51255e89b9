// SPDX-License-Identifier: GPL-2.0-or-later
/* The messages of opentelemetry/proto/trace/v1. */
#include <endian.h>
#include <sys/random.h>

#include "ctl/analysis/open.h"
#include "ctl/daemon/otlp/exporter.h"
#include "ctl/util/text.h"
#include "ctl/util/version.h"

enum {
	REQUEST_RESOURCE_SPANS = 1,
	RESOURCE_SPANS_RESOURCE = 1,
	RESOURCE_SPANS_SCOPE_SPANS = 2,
	RESOURCE_ATTRIBUTES = 1,
	SCOPE_SPANS_SCOPE = 1,
	SCOPE_SPANS_SPANS = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	SPAN_TRACE_ID = 1,
	SPAN_ID = 2,
	SPAN_PARENT_ID = 4,
	SPAN_NAME = 5,
	SPAN_KIND = 6,
	SPAN_START = 7,
	SPAN_END = 8,
	SPAN_ATTRIBUTES = 9,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
	VALUE_STRING = 1,
	VALUE_BOOL = 2,
	VALUE_INT = 3,
};

#define KIND_INTERNAL 1

struct encoding {
	struct protobuf *out;
	const struct outlier *outlier;
	const struct catalog *catalog;
	struct span_tree tree;
	struct {
		u8 trace[16];
		u64 spans;
	} ids;
	/* One offset for the tree, so that a step of the clock cannot bend it. */
	u64 wall_offset;
};

static void put_text(struct protobuf *out, u32 field, const char *raw)
{
	char *text __free = text_to_utf8(raw);

	protobuf_string(out, field, text);
}

/* A NULL @text leaves it out. */
static void put_attribute(struct protobuf *out, u32 field, const char *key,
			  const char *text)
{
	size_t pair, value;

	if (!text)
		return;
	pair = protobuf_open(out, field);
	put_text(out, PAIR_KEY, key);
	value = protobuf_open(out, PAIR_VALUE);
	put_text(out, VALUE_STRING, text);
	protobuf_close(out, value);
	protobuf_close(out, pair);
}

/* So does a @number of 0. */
static void put_number(struct protobuf *out, u32 field, const char *key,
		       u32 type, u64 number)
{
	size_t pair, value;

	if (!number)
		return;
	pair = protobuf_open(out, field);
	protobuf_string(out, PAIR_KEY, key);
	value = protobuf_open(out, PAIR_VALUE);
	protobuf_uint(out, type, number);
	protobuf_close(out, value);
	protobuf_close(out, pair);
}

static const char *find_value(const struct attribute *attributes, size_t count,
			      const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (attributes[i].value && !strcmp(attributes[i].key, key))
			return attributes[i].value;
	return NULL;
}

/* A key may appear once. The rule's service wins, then the environment. */
static void put_resource(struct encoding *encoding,
			 const struct attributes *configured)
{
	const struct outlier *outlier = encoding->outlier;
	const struct catalog_process *process =
		&encoding->catalog->processes.items[outlier->call.process];
	const struct attribute defaults[] = {
		{ (char *)"service.name", outlier->rule },
		{ (char *)"host.name", encoding->catalog->hostname },
		{ (char *)"container.id", outlier->container },
		{ (char *)"process.executable.name", process->comm },
	};
	size_t resource = protobuf_open(encoding->out, RESOURCE_SPANS_RESOURCE);
	VEC(struct attribute) all __free = {};

	vec_push(&all, (struct attribute){ defaults[0].key, outlier->service });
	vec_for_each(attribute, &configured->list)
		vec_push(&all, *attribute);
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		vec_push(&all, defaults[i]);

	vec_for_each(attribute, &all)
		if (!find_value(all.items, attribute - all.items,
				attribute->key))
			put_attribute(encoding->out, RESOURCE_ATTRIBUTES,
				      attribute->key, attribute->value);
	if (!find_value(all.items, all.count, "process.pid"))
		put_number(encoding->out, RESOURCE_ATTRIBUTES, "process.pid",
			   VALUE_INT, process->pid);
	protobuf_close(encoding->out, resource);
}

static void put_span_id(struct encoding *encoding, u32 field, u64 number)
{
	u64 id = htobe64(encoding->ids.spans + number);

	protobuf_bytes(encoding->out, field, &id, sizeof(id));
}

static void put_details(struct encoding *encoding, const struct span *span)
{
	const struct catalog_function *function =
		&encoding->catalog->functions.items[span->function];
	const struct outlier *outlier = encoding->outlier;
	struct protobuf *out = encoding->out;

	put_attribute(out, SPAN_ATTRIBUTES, "code.file.path", function->file);
	put_number(out, SPAN_ATTRIBUTES, "code.line.number", VALUE_INT,
		   function->line);
	put_number(out, SPAN_ATTRIBUTES, "thread.id", VALUE_INT, span->tid);
	put_number(out, SPAN_ATTRIBUTES, "xtrace.incomplete", VALUE_BOOL,
		   span->outcome > CALL_TAIL);
	if (span->parent)
		return;
	put_attribute(out, SPAN_ATTRIBUTES, "thread.name",
		      catalog_thread_name(encoding->catalog,
					  outlier->call.process, span->tid));
	put_attribute(out, SPAN_ATTRIBUTES, "xtrace.rule", outlier->rule);
	put_attribute(out, SPAN_ATTRIBUTES, "xtrace.snapshot",
		      outlier->snapshot);
	put_number(out, SPAN_ATTRIBUTES, "xtrace.calls_left_out", VALUE_INT,
		   encoding->tree.nr_left_out);
	put_number(out, SPAN_ATTRIBUTES, "xtrace.callees_unknown", VALUE_BOOL,
		   encoding->tree.is_bare);
}

static void put_span(struct encoding *encoding, const struct span *span)
{
	struct protobuf *out = encoding->out;
	size_t opened = protobuf_open(out, SCOPE_SPANS_SPANS);

	protobuf_bytes(out, SPAN_TRACE_ID, encoding->ids.trace,
		       sizeof(encoding->ids.trace));
	put_span_id(encoding, SPAN_ID, span->number);
	if (span->parent)
		put_span_id(encoding, SPAN_PARENT_ID, span->parent);
	put_text(out, SPAN_NAME,
		 encoding->catalog->functions.items[span->function].name);
	protobuf_uint(out, SPAN_KIND, KIND_INTERNAL);
	protobuf_fixed64(out, SPAN_START, span->start + encoding->wall_offset);
	protobuf_fixed64(out, SPAN_END, span->end + encoding->wall_offset);
	put_details(encoding, span);
	protobuf_close(out, opened);
}

static void put_request(struct encoding *encoding,
			const struct attributes *resource)
{
	struct protobuf *out = encoding->out;
	size_t request = protobuf_open(out, REQUEST_RESOURCE_SPANS), spans,
	       scope;

	put_resource(encoding, resource);
	spans = protobuf_open(out, RESOURCE_SPANS_SCOPE_SPANS);
	scope = protobuf_open(out, SCOPE_SPANS_SCOPE);
	protobuf_string(out, SCOPE_NAME, "xtrace");
	protobuf_string(out, SCOPE_VERSION, XTRACE_VERSION);
	protobuf_close(out, scope);
	vec_for_each(span, &encoding->tree.spans)
		put_span(encoding, span);
	protobuf_close(out, spans);
	protobuf_close(out, request);
}

static int encode(struct encoding *encoding, struct trace_reader *reader,
		  const struct attributes *resource)
{
	const struct slow_call *call = &encoding->outlier->call;
	const struct catalog *catalog = &reader->catalog;
	int err;

	if (call->function >= catalog->functions.count ||
	    call->process >= catalog->processes.count)
		return fail(-ESTALE, "%s has been replaced",
			    encoding->outlier->snapshot);
	if (getrandom(&encoding->ids, sizeof(encoding->ids), 0) !=
	    sizeof(encoding->ids))
		return fail_errno("cannot make a trace id");
	err = span_tree_read(reader, call, &encoding->tree);
	if (err)
		return err;

	/* No span's id may come to zero. */
	encoding->ids.spans >>= 1;
	encoding->catalog = catalog;
	encoding->wall_offset =
		catalog_wall_time(catalog, call->start) - call->start;
	put_request(encoding, resource);
	return (int)encoding->tree.spans.count;
}

int outlier_encode(const struct outlier *outlier,
		   const struct attributes *resource, struct protobuf *request)
{
	struct encoding encoding = { .out = request, .outlier = outlier };
	struct trace_reader *reader;
	int result = trace_open(outlier->snapshot, NULL, &reader);

	if (result)
		return result;
	result = encode(&encoding, reader, resource);
	vec_free(&encoding.tree.spans);
	trace_close(reader);
	return result;
}
