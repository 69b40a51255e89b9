/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing metrics in the three formats that Prometheus reads. */
#ifndef CTL_DAEMON_PAGE_H
#define CTL_DAEMON_PAGE_H

#include <stdio.h>

#include "ctl/daemon/latencies.h"
#include "ctl/util/protobuf.h"

enum page_format {
	PAGE_TEXT,
	/* It adds exemplars. */
	PAGE_OPENMETRICS,
	/* It adds native histograms too. */
	PAGE_PROTOBUF,
	NR_PAGE_FORMATS,
};

/* As Prometheus's schema numbers them. */
enum metric_type {
	METRIC_COUNTER = 0,
	METRIC_GAUGE = 1,
	METRIC_HISTOGRAM = 4,
};

/* A rule gives its name and its own labels. Any of these may be NULL. */
struct labels {
	const struct rule *rule;
	struct label more[2];
};

struct page {
	enum page_format format;
	FILE *out;
	char *bytes;
	size_t size;

	/* The family that is being written. */
	const char *name;
	enum metric_type type;
	struct protobuf family;
	bool has_metrics;
};

void page_open(struct page *page, enum page_format format);
/* What follows belongs to it. */
void page_family(struct page *page, const char *name, enum metric_type type,
		 const char *help);
void page_value(struct page *page, const struct labels *labels, double value);
void page_histogram(struct page *page, const struct labels *labels,
		    const struct series *series);
/* Only for PAGE_PROTOBUF. */
void page_native_histogram(struct page *page, const struct labels *labels,
			   const struct series *series);
/* Leaves @bytes, for the caller to free, and @size. */
void page_close(struct page *page);

#endif
