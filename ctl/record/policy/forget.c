// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/policy/forget.h"

/* The history of an idle process may reach back for months. */
#define MAX_CLOCKS 4096

struct review {
	const struct map *before;
	struct map missed;
	const struct map *alive;
	u64 now;
	u64 horizon;
};

static bool is_forgotten(struct review *review, u64 key)
{
	const u64 *known = map_get(review->before, key);
	u64 since = known ? *known : review->now;

	if (map_get(review->alive, key))
		return false;
	if (since < review->horizon)
		return true;
	*(u64 *)map_get_or_add(&review->missed, key, sizeof(u64)) = since;
	return false;
}

static bool keep_thread(struct review *review, struct catalog *catalog,
			struct catalog_thread *thread)
{
	u64 key = map_key(thread->process, thread->tid);
	bool is_latest = map_get(&catalog->thread_names, key) == thread->name;

	if (is_latest && !is_forgotten(review, key))
		return true;
	if (is_latest)
		map_remove(&catalog->thread_names, key);
	free(thread->name);
	return false;
}

static void forget_clocks(struct catalog *catalog, u64 horizon)
{
	struct clock_sample *samples = catalog->clocks.items;
	size_t count = catalog->clocks.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		bool is_past = i + 1 < count &&
			       samples[i + 1].monotonic_ns <= horizon;
		bool is_spare = count > MAX_CLOCKS && i < count / 2 && i % 2;

		if (!is_past && !is_spare)
			samples[kept++] = samples[i];
	}
	catalog->clocks.count = kept;
}

void forgetting_review(struct forgetting *forgetting, struct catalog *catalog,
		       const struct map *alive, u64 now, u64 horizon)
{
	struct review review = { &forgetting->missed, {}, alive, now, horizon };
	bool *is_vacant __free = xcalloc(catalog->processes.count, 1);

	vec_keep(thread, &catalog->threads,
		 keep_thread(&review, catalog, thread));
	vec_for_each(process, &forgetting->vacant)
		is_vacant[*process] = true;
	for (u32 i = 0; i < catalog->processes.count; i++)
		if (!is_vacant[i] && is_forgotten(&review, map_key(i, 0)))
			vec_push(&forgetting->vacant, i);
	forget_clocks(catalog, horizon);
	map_release(&forgetting->missed, free);
	forgetting->missed = review.missed;
}

u32 forgetting_add_process(struct forgetting *forgetting,
			   struct catalog *catalog, u32 pid, const char *comm)
{
	u32 index;

	if (!forgetting->vacant.count)
		return catalog_add_process(catalog, pid, comm);
	index = forgetting->vacant.items[--forgetting->vacant.count];
	free(catalog->processes.items[index].comm);
	catalog->processes.items[index] =
		(struct catalog_process){ pid, xstrdup(comm) };
	return index;
}

void forgetting_release(struct forgetting *forgetting)
{
	map_release(&forgetting->missed, free);
	vec_free(&forgetting->vacant);
}
