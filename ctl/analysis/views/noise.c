// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/analysis/views/noise.h"

#define MIN_PARTS 5
/* How many standard deviations a quantile's rank may be off by chance. */
#define RANK_DEVIATIONS 2.5

static const struct range any_value = { 0, INFINITY };

static bool is_full(const struct noise *noise, const struct noise_part *part)
{
	return part->durations.count >> noise->shift;
}

static void join_pairs(struct noise *noise)
{
	struct noise_part *parts = noise->parts.items;

	noise->parts.count /= 2;
	noise->shift++;
	for (size_t i = 0; i < noise->parts.count; i++) {
		struct noise_part *second = &parts[2 * i + 1];

		parts[i] = parts[2 * i];
		parts[i].self_ns += second->self_ns;
		parts[i].last = second->last;
		histogram_merge(&parts[i].durations, &second->durations);
		histogram_release(&second->durations);
	}
}

void noise_add(struct noise *noise, const struct call *call)
{
	if (!noise->parts.count || is_full(noise, vec_last(&noise->parts))) {
		if (noise->parts.count == NOISE_MAX_PARTS)
			join_pairs(noise);
		vec_push(&noise->parts,
			 (struct noise_part){ .first = call->end });
	}
	histogram_add(&vec_last(&noise->parts)->durations, call_duration(call));
	vec_last(&noise->parts)->self_ns += call->self_ns;
	vec_last(&noise->parts)->last = call->end;
	noise->self_ns += call->self_ns;
	noise->events += call->events;
	noise->self_events += call->self_events;
}

void noise_release(struct noise *noise)
{
	vec_for_each(part, &noise->parts)
		histogram_release(&part->durations);
	vec_free(&noise->parts);
}

static int compare_values(const void *left, const void *right)
{
	return cmp_int(*(const double *)left, *(const double *)right);
}

static struct range middle_half(const struct noise *noise,
				double (*value)(const struct noise_part *part,
						double quantile),
				double quantile)
{
	double values[NOISE_MAX_PARTS];
	size_t count = 0;

	vec_for_each(part, &noise->parts)
		if (is_full(noise, part))
			values[count++] = value(part, quantile);
	if (count < MIN_PARTS || noise->has_summaries)
		return any_value;
	qsort(values, count, sizeof(*values), compare_values);
	return (struct range){ values[count / 4],
			       values[count - 1 - count / 4] };
}

static double mean_self(const struct noise_part *part, double unused)
{
	return (double)part->self_ns / (double)part->durations.count;
}

static double mean_total(const struct noise_part *part, double unused)
{
	return (double)part->durations.sum / (double)part->durations.count;
}

static double part_rate(const struct noise_part *part, double unused)
{
	return (double)(part->durations.count - 1) * NSEC_PER_SEC /
	       fmax((double)part->last - (double)part->first, 1);
}

static double part_quantile(const struct noise_part *part, double quantile)
{
	return (double)histogram_quantile(&part->durations, quantile);
}

struct range noise_of_self(const struct noise *noise)
{
	return middle_half(noise, mean_self, 0);
}

struct range noise_of_total(const struct noise *noise)
{
	return middle_half(noise, mean_total, 0);
}

struct range noise_of_rate(const struct noise *noise)
{
	return noise->shift ? middle_half(noise, part_rate, 0) : any_value;
}

struct range noise_of_quantile(const struct noise *noise,
			       const struct function_stats *stats,
			       double quantile)
{
	const struct histogram *durations = &stats->durations;
	double count = (double)durations->count, rank = quantile * count;
	double margin = RANK_DEVIATIONS * sqrt(rank * (1 - quantile));
	struct range range, parts;

	if (rank - margin < 1 || rank + margin > count)
		return any_value;
	range.low = (double)histogram_at_rank(durations, (u64)(rank - margin));
	range.high =
		(double)histogram_at_rank(durations, (u64)ceil(rank + margin));
	if (noise->has_summaries)
		return range;
	parts = middle_half(noise, part_quantile, quantile);
	return (struct range){ fmin(range.low, parts.low),
			       fmax(range.high, parts.high) };
}
