// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/analysis/calls/histogram.h"
#include "ctl/util/alloc.h"

#define COUNT_MASK ((UINT64_C(1) << HISTOGRAM_COUNT_BITS) - 1)

static u32 slot_bucket(u64 slot)
{
	return (slot >> HISTOGRAM_COUNT_BITS) - 1;
}

static u64 *find_slot(const struct histogram *histogram, u32 bucket)
{
	u32 mask = histogram->nr_slots - 1, i = bucket & mask;
	/* Busy buckets are neighbours, so leap away from them. */
	u32 leap = (mask * 3 / 8) | 1;

	while (histogram->slots[i] &&
	       slot_bucket(histogram->slots[i]) != bucket)
		i = (i + leap) & mask;
	return &histogram->slots[i];
}

static int compare_counts(const void *left, const void *right)
{
	return cmp_int(*(const u64 *)right & COUNT_MASK,
		       *(const u64 *)left & COUNT_MASK);
}

static void grow(struct histogram *histogram)
{
	size_t nr_old = histogram->nr_slots;
	u64 *old = histogram->slots;

	histogram->nr_slots = nr_old ? nr_old * 2 : 2;
	histogram->slots = xcalloc(histogram->nr_slots, sizeof(u64));
	if (!old)
		return;
	/* The fullest buckets get the slots that histogram_add() tries. */
	qsort(old, nr_old, sizeof(*old), compare_counts);
	for (size_t i = 0; i < nr_old; i++)
		if (old[i])
			*find_slot(histogram, slot_bucket(old[i])) = old[i];
	free(old);
}

void histogram_add_bucket(struct histogram *histogram, u32 bucket, u64 count)
{
	u64 *slot;

	if (histogram->nr_used >= histogram->nr_slots * 3 / 4)
		grow(histogram);
	slot = find_slot(histogram, bucket);
	if (!*slot) {
		*slot = (u64)(bucket + 1) << HISTOGRAM_COUNT_BITS;
		histogram->nr_used++;
	}
	count = min(count, COUNT_MASK - (*slot & COUNT_MASK));
	*slot += count;
	histogram->count += count;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	into->min = into->count ? min(into->min, from->min) : from->min;
	into->max = max(into->max, from->max);
	into->sum += from->sum;
	for (size_t i = 0; i < from->nr_slots; i++)
		if (from->slots[i])
			histogram_add_bucket(into, slot_bucket(from->slots[i]),
					     from->slots[i] & COUNT_MASK);
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->slots);
	*histogram = (struct histogram){};
}

static struct histogram_bin slot_bin(const struct histogram *histogram,
				     u64 slot)
{
	u32 bucket = slot_bucket(slot);
	u64 low = histogram_bucket_start(bucket);
	/* The last bucket's successor starts at 2^64, which is 0. */
	u64 high = histogram_bucket_start(bucket + 1) - 1;

	return (struct histogram_bin){
		.low = max(low, histogram->min),
		.high = min(high, histogram->max),
		.count = slot & COUNT_MASK,
		.bucket = bucket,
	};
}

static int compare_bins(const void *left, const void *right)
{
	const struct histogram_bin *a = left, *b = right;

	return cmp_int(a->bucket, b->bucket);
}

struct histogram_bin *histogram_bins(const struct histogram *histogram)
{
	struct histogram_bin *bins = xcalloc(histogram->nr_used, sizeof(*bins));
	size_t count = 0;

	for (size_t i = 0; i < histogram->nr_slots; i++)
		if (histogram->slots[i])
			bins[count++] =
				slot_bin(histogram, histogram->slots[i]);
	qsort(bins, count, sizeof(*bins), compare_bins);
	return bins;
}

u64 quantile_rank(u64 count, double quantile)
{
	/* Rounding must not make 0.99 * 100 come out just over 99. */
	u64 rank = (u64)ceil(quantile * (double)count * (1 - 1e-15));

	return max(rank, 1);
}

u64 histogram_at_rank(const struct histogram *histogram, u64 rank)
{
	struct histogram_bin *bins, *bin;
	u64 seen = 0, value;

	if (rank >= histogram->count)
		return histogram->max;
	if (rank <= 1)
		return histogram->min;

	bins = histogram_bins(histogram);
	for (bin = bins; seen + bin->count < rank; bin++)
		seen += bin->count;
	value = bin->low + (bin->high - bin->low) / 2;
	free(bins);
	return value;
}

u64 histogram_quantile(const struct histogram *histogram, double quantile)
{
	return histogram_at_rank(histogram,
				 quantile_rank(histogram->count, quantile));
}
