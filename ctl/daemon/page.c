// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/daemon/page.h"
#include "ctl/util/text.h"

/* The messages of io/prometheus/client/metrics.proto. */
enum {
	FAMILY_NAME = 1,
	FAMILY_HELP = 2,
	FAMILY_TYPE = 3,
	FAMILY_METRIC = 4,
	/* Also of an exemplar. */
	FIELD_LABEL = 1,
	FIELD_GAUGE = 2,
	FIELD_COUNTER = 3,
	FIELD_HISTOGRAM = 7,
	LABEL_NAME = 1,
	LABEL_VALUE = 2,
	NUMBER_VALUE = 1,
	HISTOGRAM_COUNT = 1,
	HISTOGRAM_SUM = 2,
	HISTOGRAM_BUCKET = 3,
	HISTOGRAM_SCHEMA = 5,
	HISTOGRAM_ZERO_THRESHOLD = 6,
	HISTOGRAM_ZERO_COUNT = 7,
	HISTOGRAM_SPAN = 12,
	HISTOGRAM_DELTA = 13,
	HISTOGRAM_EXEMPLAR = 16,
	BUCKET_COUNT = 1,
	BUCKET_BOUND = 2,
	BUCKET_EXEMPLAR = 3,
	RUN_OFFSET = 1,
	RUN_LENGTH = 2,
	EXEMPLAR_VALUE = 2,
	EXEMPLAR_TIME = 3,
	TIME_SECONDS = 1,
	TIME_NANOS = 2,
};

#define HALF_A_NANOSECOND 0.5e-9

static void put_double(struct protobuf *out, u32 field, double value)
{
	u64 bits;

	memcpy(&bits, &value, sizeof(bits));
	protobuf_fixed64(out, field, bits);
}

static void put_signed(struct protobuf *out, u32 field, s64 value)
{
	protobuf_uint(out, field,
		      value < 0 ? ~((u64)value << 1) : (u64)value << 1);
}

static void put_label(struct page *page, struct label label, bool *is_first)
{
	char *value __free = label.value ? text_escape(label.value) : NULL;
	size_t opened;

	if (!value)
		return;
	if (page->format == PAGE_PROTOBUF) {
		opened = protobuf_open(&page->family, FIELD_LABEL);
		protobuf_string(&page->family, LABEL_NAME, label.name);
		protobuf_string(&page->family, LABEL_VALUE, value);
		protobuf_close(&page->family, opened);
		return;
	}
	fprintf(page->out, "%c%s=\"", *is_first ? '{' : ',', label.name);
	*is_first = false;
	for (const char *c = value; *c; c++) {
		if (*c == '"' || *c == '\\')
			fputc('\\', page->out);
		fputc(*c, page->out);
	}
	fputc('"', page->out);
}

static void put_labels(struct page *page, const struct labels *labels)
{
	const struct rule *rule = labels->rule;
	bool is_first = true;

	if (rule) {
		put_label(page, (struct label){ "rule", rule->name },
			  &is_first);
		vec_for_each(label, &rule->labels)
			put_label(page, *label, &is_first);
	}
	for (size_t i = 0; i < ARRAY_SIZE(labels->more); i++)
		put_label(page, labels->more[i], &is_first);
	if (!is_first)
		fputc('}', page->out);
}

void page_open(struct page *page, enum page_format format)
{
	*page = (struct page){ .format = format };
	page->out = must_alloc(open_memstream(&page->bytes, &page->size));
}

static void end_family(struct page *page)
{
	struct protobuf length = {};

	if (page->has_metrics) {
		protobuf_varint(&length, page->family.bytes.count);
		fwrite(length.bytes.items, 1, length.bytes.count, page->out);
		fwrite(page->family.bytes.items, 1, page->family.bytes.count,
		       page->out);
	}
	page->has_metrics = false;
	protobuf_release(&length);
	protobuf_release(&page->family);
}

void page_family(struct page *page, const char *name, enum metric_type type,
		 const char *help)
{
	static const char *const types[] = { [METRIC_COUNTER] = "counter",
					     [METRIC_GAUGE] = "gauge",
					     [METRIC_HISTOGRAM] = "histogram" };
	int length = (int)strlen(name);

	end_family(page);
	page->name = name;
	page->type = type;
	if (page->format == PAGE_PROTOBUF) {
		protobuf_string(&page->family, FAMILY_NAME, name);
		protobuf_string(&page->family, FAMILY_HELP, help);
		protobuf_uint(&page->family, FAMILY_TYPE, type);
		return;
	}
	if (page->format == PAGE_OPENMETRICS && type == METRIC_COUNTER)
		length -= (int)strlen("_total");
	fprintf(page->out, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, name,
		help, length, name, types[type]);
}

struct opened_metric {
	size_t metric;
	size_t value;
};

static struct opened_metric open_metric(struct page *page,
					const struct labels *labels, u32 field)
{
	struct opened_metric opened;

	page->has_metrics = true;
	opened.metric = protobuf_open(&page->family, FAMILY_METRIC);
	put_labels(page, labels);
	opened.value = protobuf_open(&page->family, field);
	return opened;
}

static void close_metric(struct page *page, struct opened_metric opened)
{
	protobuf_close(&page->family, opened.value);
	protobuf_close(&page->family, opened.metric);
}

static void begin_line(struct page *page, const char *suffix,
		       const struct labels *labels)
{
	fprintf(page->out, "%s%s", page->name, suffix);
	put_labels(page, labels);
}

void page_value(struct page *page, const struct labels *labels, double value)
{
	struct opened_metric opened;

	if (page->format != PAGE_PROTOBUF) {
		begin_line(page, "", labels);
		fprintf(page->out, " %.15g\n", value);
		return;
	}
	opened = open_metric(page, labels,
			     page->type == METRIC_GAUGE ? FIELD_GAUGE :
							  FIELD_COUNTER);
	put_double(&page->family, NUMBER_VALUE, value);
	close_metric(page, opened);
}

static double seconds(u64 ns)
{
	return (double)ns / NSEC_PER_SEC;
}

static void put_exemplar_labels(struct page *page,
				const struct exemplar *exemplar)
{
	struct labels labels = {
		.more = { { "snapshot", exemplar->snapshot },
			  { "trace_id",
			    *exemplar->trace_id ? exemplar->trace_id : NULL } }
	};

	put_labels(page, &labels);
}

static void put_exemplar(struct page *page, u32 field,
			 const struct exemplar *exemplar)
{
	struct protobuf *out = &page->family;
	size_t opened, time;

	if (!exemplar)
		return;
	opened = protobuf_open(out, field);
	put_exemplar_labels(page, exemplar);
	put_double(out, EXEMPLAR_VALUE, seconds(exemplar->ns));
	time = protobuf_open(out, EXEMPLAR_TIME);
	protobuf_uint(out, TIME_SECONDS, exemplar->wall_ns / NSEC_PER_SEC);
	protobuf_uint(out, TIME_NANOS, exemplar->wall_ns % NSEC_PER_SEC);
	protobuf_close(out, time);
	protobuf_close(out, opened);
}

static double bound_of(size_t bucket)
{
	return bucket < NR_LATENCY_BOUNDS ? seconds(latency_bounds_ns[bucket]) :
					    INFINITY;
}

static void print_bucket(struct page *page, struct labels labels, size_t bucket,
			 u64 count, const struct exemplar *exemplar)
{
	char bound[16] = "+Inf";

	if (bucket < NR_LATENCY_BOUNDS)
		snprintf(bound, sizeof(bound), "%g", bound_of(bucket));
	labels.more[1] = (struct label){ "le", bound };
	begin_line(page, "_bucket", &labels);
	fprintf(page->out, " %" PRIu64, count);
	if (exemplar && page->format == PAGE_OPENMETRICS) {
		fputs(" # ", page->out);
		put_exemplar_labels(page, exemplar);
		fprintf(page->out, " %.9f %.3f", seconds(exemplar->ns),
			seconds(exemplar->wall_ns));
	}
	fputc('\n', page->out);
}

static void print_histogram(struct page *page, const struct labels *labels,
			    const struct series *series)
{
	u64 count = 0;

	for (size_t i = 0; i <= NR_LATENCY_BOUNDS; i++) {
		count += series->buckets[i];
		print_bucket(page, *labels, i, count, series->exemplars[i]);
	}
	begin_line(page, "_sum", labels);
	fprintf(page->out, " %" PRIu64 ".%09" PRIu64 "\n",
		series->sum_ns / NSEC_PER_SEC, series->sum_ns % NSEC_PER_SEC);
	begin_line(page, "_count", labels);
	fprintf(page->out, " %" PRIu64 "\n", count);
}

static struct opened_metric open_histogram(struct page *page,
					   const struct labels *labels,
					   const struct series *series)
{
	struct opened_metric opened =
		open_metric(page, labels, FIELD_HISTOGRAM);
	u64 count = 0;

	for (size_t i = 0; i <= NR_LATENCY_BOUNDS; i++)
		count += series->buckets[i];
	protobuf_uint(&page->family, HISTOGRAM_COUNT, count);
	put_double(&page->family, HISTOGRAM_SUM, seconds(series->sum_ns));
	return opened;
}

void page_histogram(struct page *page, const struct labels *labels,
		    const struct series *series)
{
	struct protobuf *out = &page->family;
	struct opened_metric opened;
	u64 count = 0;

	if (page->format != PAGE_PROTOBUF) {
		print_histogram(page, labels, series);
		return;
	}
	opened = open_histogram(page, labels, series);
	for (size_t i = 0; i <= NR_LATENCY_BOUNDS; i++) {
		size_t bucket = protobuf_open(out, HISTOGRAM_BUCKET);

		count += series->buckets[i];
		protobuf_uint(out, BUCKET_COUNT, count);
		put_double(out, BUCKET_BOUND, bound_of(i));
		put_exemplar(page, BUCKET_EXEMPLAR, series->exemplars[i]);
		protobuf_close(out, bucket);
	}
	close_metric(page, opened);
}

/* One run of buckets, from the first that is in use to the last. */
static void put_native_buckets(struct protobuf *out, const u64 *buckets)
{
	int first = 0, end = NR_NATIVE_BUCKETS;
	u64 before = 0;
	size_t run;

	while (end && !buckets[end - 1])
		end--;
	while (first < end && !buckets[first])
		first++;
	run = protobuf_open(out, HISTOGRAM_SPAN);
	put_signed(out, RUN_OFFSET, first + FIRST_NATIVE_BUCKET);
	protobuf_uint(out, RUN_LENGTH, end - first);
	protobuf_close(out, run);
	for (int i = first; i < end; before = buckets[i++])
		put_signed(out, HISTOGRAM_DELTA, (s64)(buckets[i] - before));
}

void page_native_histogram(struct page *page, const struct labels *labels,
			   const struct series *series)
{
	struct opened_metric opened = open_histogram(page, labels, series);
	struct protobuf *out = &page->family;

	put_signed(out, HISTOGRAM_SCHEMA, NATIVE_SCHEMA);
	put_double(out, HISTOGRAM_ZERO_THRESHOLD, HALF_A_NANOSECOND);
	protobuf_uint(out, HISTOGRAM_ZERO_COUNT, series->nr_instant);
	put_native_buckets(out, series->native);
	for (size_t i = 0; i <= NR_LATENCY_BOUNDS; i++)
		put_exemplar(page, HISTOGRAM_EXEMPLAR, series->exemplars[i]);
	close_metric(page, opened);
}

void page_close(struct page *page)
{
	end_family(page);
	if (page->format == PAGE_OPENMETRICS)
		fputs("# EOF\n", page->out);
	fclose(page->out);
	must_alloc(page->bytes);
}
