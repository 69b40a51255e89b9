// SPDX-License-Identifier: GPL-2.0-or-later
/* The page that Prometheus scrapes. Dashboards rely on these names: only add. */
#include "ctl/daemon/daemon.h"
#include "ctl/util/text.h"
#include "ctl/util/version.h"

#define HISTOGRAM     "xtrace_function_duration_seconds"
#define UNTRACED      "xtrace_function_untraced_seconds_total"
#define UNTIMED_CALLS "xtrace_function_untimed_calls_total"

enum figure {
	ATTACHMENTS,
	FUNCTIONS,
	DROPPED,
	OVERHEAD,
	RING_BYTES,
	EVENTS,
	LOST,
	SLOW_CALLS,
	SNAPSHOTS,
	ATTACHES,
	REFUSALS,
	UNLISTED,
	UNTIMED,
	NR_FIGURES,
};

static const struct {
	const char *name;
	const char *help;
} figures[NR_FIGURES] = {
	[ATTACHMENTS] = { "xtrace_attachments", "Processes that are traced." },
	[FUNCTIONS] = { "xtrace_traced_functions",
			"Functions that are traced, added up over the processes." },
	[DROPPED] = { "xtrace_dropped_functions",
		      "Functions that the overhead budget has removed." },
	[OVERHEAD] = { "xtrace_overhead_ratio",
		       "Estimated slowdown, when the processes last ran." },
	[RING_BYTES] = { "xtrace_ring_bytes",
			 "Memory in the processes' rings." },
	[EVENTS] = { "xtrace_events_total", "Events read from the rings." },
	[LOST] = { "xtrace_lost_events_total",
		   "Events that found their ring full." },
	[SLOW_CALLS] = { "xtrace_slow_calls_total",
			 "Calls that ran longer than a trigger allows." },
	[SNAPSHOTS] = { "xtrace_snapshots_total", "Snapshots saved." },
	[ATTACHES] = { "xtrace_attaches_total",
		       "Times that a process was attached." },
	[REFUSALS] = { "xtrace_attach_failures_total",
		       "Processes that matched but could not be traced." },
	[UNLISTED] = { "xtrace_unlisted_calls_total",
		       "Calls in no histogram, because of max-functions." },
	[UNTIMED] = { "xtrace_untimed_calls_total",
		      "Calls in no histogram, because they were unwound, unfinished or hit by a loss." },
};

static void print_heading(FILE *out, const char *name, const char *type,
			  const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void measure(const struct job *job, double *values)
{
	struct job_counters counters = job_count(job);

	if (job->recorder) {
		struct recorder_status status = recorder_status(job->recorder);

		values[ATTACHMENTS] = status.nr_processes;
		values[FUNCTIONS] = status.nr_functions;
		values[DROPPED] = status.nr_dropped;
		values[OVERHEAD] = status.overhead.most;
		values[RING_BYTES] = (double)status.ring_bytes;
	}
	values[EVENTS] = (double)counters.events;
	values[LOST] = (double)counters.lost;
	values[SLOW_CALLS] = (double)counters.slow_calls;
	values[SNAPSHOTS] = (double)counters.snapshots;
	values[ATTACHES] = (double)counters.attaches;
	values[REFUSALS] = (double)counters.refusals;
	values[UNLISTED] = (double)job->latencies.nr_unlisted;
	values[UNTIMED] = (double)job->latencies.nr_untimed;
}

static void print_figures(FILE *out, struct job *const *jobs, size_t count)
{
	double *values __free = xcalloc(count * NR_FIGURES, sizeof(*values));

	for (size_t i = 0; i < count; i++)
		measure(jobs[i], &values[i * NR_FIGURES]);
	for (int figure = 0; figure < NR_FIGURES && count; figure++) {
		const char *name = figures[figure].name;

		print_heading(out, name, figure < EVENTS ? "gauge" : "counter",
			      figures[figure].help);
		for (size_t i = 0; i < count; i++)
			fprintf(out, "%s{rule=\"%s\"} %.15g\n", name,
				jobs[i]->rule->name,
				values[i * NR_FIGURES + figure]);
	}
}

static char *format_labels(const struct job *job, const struct series *series)
{
	char *name __free = text_escape(series->function);
	char *quoted __free = xmalloc(2 * strlen(name) + 1), *to = quoted;

	for (const char *from = name; *from; *to++ = *from++)
		if (*from == '"' || *from == '\\')
			*to++ = '\\';
	*to = '\0';
	return format("rule=\"%s\",function=\"%s\"", job->rule->name, quoted);
}

static void print_histogram(FILE *out, const char *labels,
			    const struct series *series)
{
	u64 count = 0;

	for (size_t i = 0; i < NR_LATENCY_BOUNDS; i++) {
		count += series->buckets[i];
		fprintf(out, HISTOGRAM "_bucket{%s,le=\"%g\"} %" PRIu64 "\n",
			labels, (double)latency_bounds_ns[i] / NSEC_PER_SEC,
			count);
	}
	count += series->buckets[NR_LATENCY_BOUNDS];
	fprintf(out, HISTOGRAM "_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", labels,
		count);
	fprintf(out, HISTOGRAM "_sum{%s} %" PRIu64 ".%09" PRIu64 "\n", labels,
		series->sum_ns / NSEC_PER_SEC, series->sum_ns % NSEC_PER_SEC);
	fprintf(out, HISTOGRAM "_count{%s} %" PRIu64 "\n", labels, count);
}

static void print_if_dropped(FILE *out, const char *labels,
			     const struct series *series)
{
	if (series->dropped)
		fprintf(out, "xtrace_function_dropped{%s} 1\n", labels);
}

static void print_uncovered(FILE *out, const char *labels,
			    const struct series *series)
{
	fprintf(out, UNTRACED "{%s} %.15g\n", labels,
		(double)series->uncovered_ns / NSEC_PER_SEC);
}

static void print_untimed(FILE *out, const char *labels,
			  const struct series *series)
{
	fprintf(out, UNTIMED_CALLS "{%s,reason=\"counted\"} %" PRIu64 "\n",
		labels, series->nr_counted);
	fprintf(out, UNTIMED_CALLS "{%s,reason=\"cut\"} %" PRIu64 "\n", labels,
		series->nr_missing);
}

static void print_series(FILE *out, struct job *const *jobs, size_t count,
			 void (*print)(FILE *out, const char *labels,
				       const struct series *series))
{
	for (size_t i = 0; i < count; i++) {
		vec_for_each(series, &jobs[i]->latencies.series) {
			char *labels __free = format_labels(jobs[i], *series);

			print(out, labels, *series);
		}
	}
}

static void print_counter(FILE *out, const char *name, u64 value,
			  const char *help)
{
	print_heading(out, name, "counter", help);
	fprintf(out, "%s %" PRIu64 "\n", name, value);
}

static void print_exporter(FILE *out, const struct exporter *exporter)
{
	print_counter(out, "xtrace_otlp_sent_spans_total",
		      exporter->nr_spans_sent,
		      "Spans that the collector took.");
	print_counter(
		out, "xtrace_otlp_rejected_spans_total",
		exporter->nr_spans_rejected,
		"Spans that the collector rejected in a partial success.");
	print_counter(out, "xtrace_otlp_retries_total", exporter->nr_retries,
		      "Requests that were sent again.");
	print_counter(out, "xtrace_otlp_dropped_calls_total",
		      exporter->nr_calls_dropped,
		      "Slow calls whose spans were given up.");
}

char *daemon_metrics(const struct daemon *daemon)
{
	struct job *const *jobs = daemon->jobs.items;
	size_t size, nr_rules = 0, nr_background = 0;
	char *page;
	FILE *out = must_alloc(open_memstream(&page, &size));

	vec_for_each(job, &daemon->jobs) {
		nr_rules += !(*job)->is_retired;
		nr_background += !!(*job)->background;
	}

	print_heading(out, HISTOGRAM, "histogram", "How long calls took.");
	print_series(out, jobs, nr_rules, print_histogram);
	print_heading(
		out, "xtrace_function_dropped", "gauge",
		"The overhead budget has removed this function, so its histogram stands still for now.");
	print_series(out, jobs, nr_rules, print_if_dropped);
	print_heading(out, UNTRACED, "counter",
		      "Time that this function's figures do not cover.");
	print_series(out, jobs, nr_rules, print_uncovered);
	print_heading(out, UNTIMED_CALLS, "counter",
		      "Calls of this function that are in no bucket.");
	print_series(out, jobs, nr_rules, print_untimed);
	print_figures(out, jobs, nr_rules);
	print_exporter(out, &daemon->exporter);

	print_heading(out, "xtrace_background_attachments", "gauge",
		      "Attachments that users have handed over.");
	fprintf(out, "xtrace_background_attachments %zu\n", nr_background);
	print_heading(out, "xtrace_rules_valid", "gauge",
		      "Whether the rule files could be read the last time.");
	fprintf(out, "xtrace_rules_valid %d\n", daemon->rules_are_valid);
	print_heading(out, "xtrace_build_info", "gauge",
		      "The version, and the backend in use.");
	fprintf(out,
		"xtrace_build_info{version=\"" XTRACE_VERSION
		"\",backend=\"%s\"} 1\n",
		recorder_backend());
	fclose(out);
	return must_alloc(page);
}
