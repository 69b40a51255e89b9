/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Log-linear histograms: 64 buckets to each power of two, so values under 128
 * are exact and the rest are within 0.8%. Only buckets in use take memory.
 */
#ifndef XTRACE_ANALYSIS_CALLS_HISTOGRAM_H
#define XTRACE_ANALYSIS_CALLS_HISTOGRAM_H

#include "ctl/util/base.h"

#define HISTOGRAM_STEP_BITS  6
#define HISTOGRAM_COUNT_BITS 52

/* All zeroes is an empty one. */
struct histogram {
	u64 count;
	/* These three are exact, and 0 while it is empty. */
	u64 sum;
	u64 min;
	u64 max;
	/* A hash table: each slot has its bucket plus 1, above its count. */
	u64 *slots;
	u16 nr_slots;
	u16 nr_used;
};

/* A bucket that is in use. */
struct histogram_bin {
	/* Inclusive. */
	u64 low;
	u64 high;
	u64 count;
	u32 bucket;
};

/* Count values in one bucket, leaving sum, min and max to the caller. */
void histogram_add_bucket(struct histogram *histogram, u32 bucket, u64 count);

static inline u32 histogram_bucket(u64 value)
{
	unsigned int shift = 63 - HISTOGRAM_STEP_BITS -
			     __builtin_clzll(value | BIT(HISTOGRAM_STEP_BITS));

	return (shift << HISTOGRAM_STEP_BITS) + (value >> shift);
}

/* The least value of a bucket. */
static inline u64 histogram_bucket_start(u32 bucket)
{
	u32 octave = bucket >> HISTOGRAM_STEP_BITS;
	unsigned int shift = octave ? octave - 1 : 0;

	return (u64)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
}

static inline void histogram_add(struct histogram *histogram, u64 value)
{
	u32 bucket = histogram_bucket(value);
	size_t home = bucket & (histogram->nr_slots - 1);

	if (unlikely(value < histogram->min || !histogram->count))
		histogram->min = value;
	histogram->max = max(histogram->max, value);
	histogram->sum += value;
	if (likely(histogram->slots &&
		   histogram->slots[home] >> HISTOGRAM_COUNT_BITS ==
			   bucket + 1)) {
		histogram->slots[home]++;
		histogram->count++;
	} else {
		histogram_add_bucket(histogram, bucket, 1);
	}
}

void histogram_merge(struct histogram *into, const struct histogram *from);
/* Leaves it empty. */
void histogram_release(struct histogram *histogram);

/* Which of @count values, from 1 up, is their @quantile. */
u64 quantile_rank(u64 count, double quantile);
/* The value of that rank, within [min, max]; 0 if empty. */
u64 histogram_at_rank(const struct histogram *histogram, u64 rank);
/* The nearest-rank quantile (0.99 for p99), within [min, max]; 0 if empty. */
u64 histogram_quantile(const struct histogram *histogram, double quantile);
/* Its @nr_used bins, in rising order and cut to [min, max]. Free the array. */
struct histogram_bin *histogram_bins(const struct histogram *histogram);

#endif
