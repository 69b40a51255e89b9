// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/site_table.h"
#include "ctl/util/clock.h"

/* This many busy sites can spend their credit within a ring's last quarter. */
#define SITES_IN_RESERVE 64
/* Writers may be spending a site's credit meanwhile. */
#define REWRITE_TRIES 16
#define FLAGS_MASK    (BIT(XTRACE_SITE_FLAG_BITS) - 1)

static u32 word_for(const struct site_table *table, enum level level)
{
	u32 credit = level == LEVEL_KEPT ? UINT32_MAX : table->credit;

	if (level == LEVEL_PINNED)
		return 0;
	if (level == LEVEL_MUTED)
		return XTRACE_SITE_SHED | XTRACE_SITE_COUNTED;
	return credit << XTRACE_SITE_FLAG_BITS | XTRACE_SITE_MAY_SHED |
	       (level == LEVEL_COUNTED ? XTRACE_SITE_COUNTED : 0);
}

void site_table_init(struct site_table *table, const struct ring_context *rings,
		     void *memory)
{
	const struct xtrace_rings *shape = &rings->shape;

	*table = (struct site_table){
		.map = rings->sites,
		.words = (u32 *)((u8 *)memory + xtrace_rings_sites(shape)),
		.nr_words = shape->nr_sites,
		.credit = shape->ring_size / 4 / XTRACE_SLOT_SIZE /
			  SITES_IN_RESERVE,
	};
	for (u32 i = 0; i < table->nr_words; i++)
		table->words[i] = word_for(table, LEVEL_TIMED);
}

void site_table_release(struct site_table *table)
{
	vec_free(&table->sites);
}

static struct site_state *state_of(struct site_table *table, u32 number)
{
	table->sites.count = max(table->sites.count, (size_t)number + 1);
	vec_reserve(&table->sites, table->sites.count);
	return &table->sites.items[number];
}

static u32 load_word(const struct site_table *table, u32 number)
{
	return __atomic_load_n(&table->words[number], __ATOMIC_RELAXED);
}

/* Give a site its level's word. A mark that has yet to be found stays. */
static bool rewrite(struct site_table *table, u32 number)
{
	const struct site_state *site = &table->sites.items[number];
	u32 wanted = word_for(table, site->level);
	u32 word = load_word(table, number);

	for (int i = 0; i < REWRITE_TRIES && word != wanted; i++) {
		if (!site->is_shed && word & XTRACE_SITE_SHED)
			return false;
		if (__atomic_compare_exchange_n(&table->words[number], &word,
						wanted, false, __ATOMIC_SEQ_CST,
						__ATOMIC_RELAXED))
			return true;
	}
	return word == wanted;
}

/* A function's sites are neighbours, and one note does for them all. */
static void note_once(struct site_table *table, const struct site_state *site,
		      u64 time, u32 *last)
{
	if (site->function && site->function != *last)
		table->note(table, time, site->function - 1, !site->is_shed);
	*last = site->function;
}

static void take_mark(struct site_table *table, u32 number, u64 since)
{
	struct site_state *site = &table->sites.items[number];

	site->is_shed = true;
	if (site->level == LEVEL_MUTED)
		rewrite(table, number);
	if (!site->function)
		site->function = site_map_function(table->map, number) + 1;
	if (!site->function)
		return;
	table->note(table, since, site->function - 1, false);
	/* Another of its sites may have reopened meanwhile. */
	if (since <= table->reopened_ns)
		table->note(table, table->reopened_ns, site->function - 1,
			    false);
}

void site_table_find_shed(struct site_table *table,
			  const struct time_window *window)
{
	const u32 untouched = word_for(table, LEVEL_TIMED);

	for (u32 number = 0; number < table->nr_words; number++) {
		u32 word = load_word(table, number);
		u64 counter = (u64)(word & ~FLAGS_MASK)
			      << XTRACE_SITE_TIME_SHIFT;
		struct site_state *site;

		if (word == untouched)
			continue;
		site = state_of(table, number);
		table->must_reopen |= word != word_for(table, site->level);
		if (word & XTRACE_SITE_SHED && !site->is_shed)
			take_mark(table, number, window_place(window, counter));
	}
}

void site_table_reopen(struct site_table *table)
{
	u32 last = 0;

	if (!table->must_reopen)
		return;
	table->must_reopen = false;
	for (u32 number = 0; number < table->sites.count; number++)
		if (table->sites.items[number].level != LEVEL_MUTED)
			rewrite(table, number);

	table->reopened_ns = now_ns();
	vec_for_each(site, &table->sites) {
		if (!site->is_shed || site->level == LEVEL_MUTED)
			continue;
		site->is_shed = false;
		table->has_reopened = true;
		note_once(table, site, table->reopened_ns, &last);
	}
}

void site_table_reopen_all(struct site_table *table)
{
	vec_for_each(site, &table->sites)
		site->level = LEVEL_TIMED;
	table->must_reopen = true;
	site_table_reopen(table);
}

void site_table_restate(struct site_table *table, u64 time)
{
	u32 last = 0;

	table->reopened_ns = max(table->reopened_ns, time);
	vec_for_each(site, &table->sites)
		if (site->is_shed)
			note_once(table, site, table->reopened_ns, &last);
}

void site_table_pin(struct site_table *table, u32 number)
{
	if (number >= table->nr_words)
		return;
	state_of(table, number)->level = LEVEL_PINNED;
	rewrite(table, number);
}

static void learn_functions(struct site_table *table)
{
	size_t count = min(table->map->cache.count, (size_t)table->nr_words);

	for (u32 number = 0; number < count; number++) {
		const struct site_meaning *meaning =
			&table->map->cache.items[number];

		if (meaning->info)
			state_of(table, number)->function =
				meaning->function + 1;
	}
}

void site_table_steer(struct site_table *table, const struct levels *levels)
{
	u32 last = 0;
	u64 now;

	if (!table->words || !levels->nr_changes ||
	    table->steered == levels->nr_changes + table->map->nr_learnt)
		return;
	table->steered = levels->nr_changes + table->map->nr_learnt;
	learn_functions(table);
	now = now_ns();
	for (u32 number = 0; number < table->sites.count; number++) {
		struct site_state *site = &table->sites.items[number];

		if (!site->function)
			continue;
		site->level = level_of(levels, site->function - 1);
		if (site->is_shed && site->level != LEVEL_MUTED) {
			table->must_reopen = true;
		} else if (rewrite(table, number) &&
			   site->level == LEVEL_MUTED && !site->is_shed) {
			site->is_shed = true;
			note_once(table, site, now, &last);
		}
	}
}
