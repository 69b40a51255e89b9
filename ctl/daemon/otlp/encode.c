// SPDX-License-Identifier: GPL-2.0-or-later
/* The messages of opentelemetry/proto/trace/v1. */
#include <endian.h>

#include "ctl/analysis/finding/finding.h"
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
/* Of any text, so that MAX_SPANS spans stay within the 4 MiB that collectors take. */
#define MAX_TEXT 2048

struct encoding {
	struct protobuf *out;
	const struct outlier *outlier;
	const struct catalog *catalog;
	struct span_tree tree;
	u64 first_id;
	/* Of the slow call alone. */
	struct stall_filter filter;
	struct finding finding;
	/* One offset for the tree, so that a step of the clock cannot bend it. */
	u64 wall_offset;
};

static void put_text(struct protobuf *out, u32 field, const char *raw)
{
	char *cut __free = format("%.*s", MAX_TEXT, raw);
	char *text __free = text_to_utf8(cut);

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
		{ (char *)"process.executable.name",
		  outlier->program ? basename(outlier->program) :
				     process->comm },
		{ (char *)"process.executable.path", outlier->program },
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
	u64 id = htobe64(encoding->first_id + number);

	protobuf_bytes(encoding->out, field, &id, sizeof(id));
}

static void put_finding(struct encoding *encoding)
{
	const struct incident *incident = encoding->finding.incidents.items;
	char *cause __free = NULL;

	if (!encoding->finding.incidents.count)
		return;
	cause = incident_cause(incident);
	put_attribute(encoding->out, SPAN_ATTRIBUTES, "xtrace.cause", cause);
	put_attribute(encoding->out, SPAN_ATTRIBUTES, "xtrace.finding",
		      incident->text);
}

static void put_value(struct encoding *encoding, const struct captured *value)
{
	char *key __free = format("xtrace.%s%s",
				  value->label == NO_LABEL ? "" : "captured.",
				  captured_name(encoding->catalog, value));
	char *text __free =
		captured_is_null(value) ? NULL : captured_plain_text(value);

	put_attribute(encoding->out, SPAN_ATTRIBUTES, key, text);
}

static void put_details(struct encoding *encoding, const struct span *span)
{
	const struct catalog_function *function =
		&encoding->catalog->functions.items[span->function];
	const struct outlier *outlier = encoding->outlier;
	struct protobuf *out = encoding->out;

	put_attribute(out, SPAN_ATTRIBUTES, "code.function.name",
		      function->plain_name);
	put_attribute(out, SPAN_ATTRIBUTES, "code.file.path", function->file);
	put_number(out, SPAN_ATTRIBUTES, "code.line.number", VALUE_INT,
		   function->line);
	put_number(out, SPAN_ATTRIBUTES, "thread.id", VALUE_INT, span->tid);
	put_number(out, SPAN_ATTRIBUTES, "xtrace.incomplete", VALUE_BOOL,
		   span->outcome > CALL_TAIL);
	vec_for_each(clue, &span->values.list)
		put_value(encoding, clue->value);
	if (span->parent)
		return;
	put_attribute(out, SPAN_ATTRIBUTES, "thread.name",
		      catalog_thread_name(encoding->catalog,
					  outlier->call.process, span->tid));
	put_attribute(out, SPAN_ATTRIBUTES, "xtrace.rule", outlier->rule);
	put_attribute(out, SPAN_ATTRIBUTES, "xtrace.snapshot",
		      outlier->snapshot);
	put_finding(encoding);
	put_number(out, SPAN_ATTRIBUTES, "xtrace.calls_left_out", VALUE_INT,
		   encoding->tree.nr_left_out);
	put_number(out, SPAN_ATTRIBUTES, "xtrace.callees_unknown", VALUE_BOOL,
		   encoding->tree.is_bare);
}

static void put_span(struct encoding *encoding, const struct span *span)
{
	struct protobuf *out = encoding->out;
	size_t opened = protobuf_open(out, SCOPE_SPANS_SPANS);

	protobuf_bytes(out, SPAN_TRACE_ID, encoding->outlier->trace_id,
		       sizeof(encoding->outlier->trace_id));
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

static bool is_the_call(struct stall_filter *self,
			const struct stall_place *stall)
{
	const struct slow_call *call =
		&container_of(self, struct encoding, filter)->outlier->call;

	return stall->start == call->start && stall->tid == call->tid &&
	       stall->pid == call->pid;
}

/* The snapshot's other slow calls may have other causes. Spans can do without. */
static void diagnose(struct encoding *encoding, struct trace_reader *reader)
{
	const struct outlier *outlier = encoding->outlier;
	struct finding_options options = {
		.function =
			catalog_name(&reader->catalog, outlier->call.function),
		.over_ns = outlier->over_ns,
		.filter = &encoding->filter,
	};

	encoding->filter.takes = is_the_call;
	error_take(finding_read(&encoding->finding, reader, &options));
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
	encoding->tree.takes_values = encoding->outlier->sends_values;
	err = span_tree_read(reader, call, &encoding->tree);
	if (err)
		return err;

	diagnose(encoding, reader);
	/* No span's id may come to zero. */
	memcpy(&encoding->first_id, encoding->outlier->trace_id,
	       sizeof(encoding->first_id));
	encoding->first_id >>= 1;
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
	span_tree_release(&encoding.tree);
	finding_release(&encoding.finding);
	trace_close(reader);
	return result;
}
