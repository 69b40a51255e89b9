// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/merge.h"

size_t batch_count_before(const struct batch *batch, u64 time)
{
	size_t low = 0, high = batch->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (batch->events[middle].time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* No branch depends on the times, since the CPU could not predict it. */
static void merge_two(struct event *out, const struct batch *left,
		      const struct batch *right)
{
	const struct event *a = left->events, *a_end = a + left->count;
	const struct event *b = right->events, *b_end = b + right->count;

	while (a < a_end && b < b_end) {
		bool take_b = b->time < a->time;

		*out++ = *(take_b ? b : a);
		a += !take_b;
		b += take_b;
	}
	out = mempcpy(out, a, (a_end - a) * sizeof(*a));
	memcpy(out, b, (b_end - b) * sizeof(*b));
}

/* Halve the number of runs, which end up in @out. */
static void merge_pairs(struct merger *merger, struct event *out)
{
	struct batch *runs = merger->runs.items;
	size_t count = merger->runs.count;

	for (size_t i = 0; i < count; i += 2) {
		struct batch none = { .events = runs[i].events };
		const struct batch *right = i + 1 < count ? &runs[i + 1] :
							    &none;

		merge_two(out, &runs[i], right);
		runs[i / 2] =
			(struct batch){ .events = out,
					.count = runs[i].count + right->count };
		out += runs[i / 2].count;
	}
	merger->runs.count = (count + 1) / 2;
}

/* Copy the data of @count @events, which is in @from, to the end of @to. */
static void move_data(struct event *events, size_t count, const u8 *from,
		      struct bytes *to)
{
	const struct batch batch = { .data = from };

	for (size_t i = 0; from && i < count; i++) {
		const struct event_data *data = event_data(&batch, &events[i]);
		size_t size, at = to->count;

		if (!data)
			continue;
		size = sizeof(*data) + data->size;
		to->count += round_up(size, sizeof(u64));
		vec_reserve(to, to->count);
		memcpy(to->items + at, data, size);
		events[i].aux = at;
	}
}

void batch_append(struct batch_copy *copy, const struct batch *batch)
{
	struct event *events;

	if (!batch->count)
		return;
	vec_reserve(&copy->events, copy->events.count + batch->count);
	events = copy->events.items + copy->events.count;
	memcpy(events, batch->events, batch->count * sizeof(*events));
	copy->events.count += batch->count;
	move_data(events, batch->count, batch->data, &copy->data);
}

void batch_copy_release(struct batch_copy *copy)
{
	vec_free(&copy->events);
	vec_free(&copy->data);
}

/* Copy the runs to @out, and their data into one place. */
static void gather_data(struct merger *merger, struct event *out)
{
	merger->data.count = 0;
	vec_for_each(run, &merger->runs) {
		memcpy(out, run->events, run->count * sizeof(*out));
		move_data(out, run->count, run->data, &merger->data);
		run->events = out;
		out += run->count;
	}
}

void merge_round(struct merger *merger, const struct round *round,
		 struct batch *merged)
{
	bool scattered = false;
	const u8 *data = NULL;
	size_t total = 0;

	merger->runs.count = 0;
	for (size_t i = 0; i < round->nr_batches; i++) {
		const struct batch *batch = &round->batches[i];

		if (!batch->count)
			continue;
		vec_push(&merger->runs, *batch);
		total += batch->count;
		scattered |= data && batch->data && batch->data != data;
		data = batch->data ?: data;
	}
	if (merger->runs.count <= 1) {
		*merged = total ? merger->runs.items[0] : (struct batch){};
		return;
	}

	vec_reserve(&merger->events[0], total);
	if (scattered || merger->runs.count > 2)
		vec_reserve(&merger->events[1], total);
	if (scattered) {
		gather_data(merger, merger->events[1].items);
		data = merger->data.items;
	}
	for (int side = 0; merger->runs.count > 1; side = !side)
		merge_pairs(merger, merger->events[side].items);
	*merged = merger->runs.items[0];
	merged->data = data;
}

void merger_release(struct merger *merger)
{
	vec_free(&merger->events[0]);
	vec_free(&merger->events[1]);
	vec_free(&merger->runs);
	vec_free(&merger->data);
}
