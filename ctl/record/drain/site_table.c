// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/site_table.h"
#include "ctl/util/clock.h"

/* This many busy sites can spend their credit within a ring's last quarter. */
#define SITES_IN_RESERVE 64
#define FLAGS_MASK	 (BIT(XTRACE_SITE_FLAG_BITS) - 1)

static u32 open_word(const struct site_table *table, enum level level)
{
	u32 credit = level == LEVEL_KEPT ? UINT32_MAX : table->credit;

	return credit << XTRACE_SITE_FLAG_BITS | XTRACE_SITE_MAY_SHED |
	       (level >= LEVEL_COUNTED ? XTRACE_SITE_COUNTED : 0);
}

void site_table_init(struct site_table *table, const struct ring_context *rings,
		     const struct backend *backend)
{
	const struct xtrace_rings *shape = &backend->rings;

	*table = (struct site_table){
		.map = rings->sites,
		.words = (u32 *)((u8 *)backend->ring_memory +
				 xtrace_rings_sites(shape)),
		.nr_words = shape->nr_sites,
		.credit = shape->ring_size / 4 / XTRACE_SLOT_SIZE /
			  SITES_IN_RESERVE,
	};
	for (u32 i = 0; i < table->nr_words; i++)
		table->words[i] = open_word(table, LEVEL_TIMED);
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

void site_table_find_shed(struct site_table *table,
			  const struct time_window *window,
			  site_table_note_t *note, void *context)
{
	const u32 untouched = open_word(table, LEVEL_TIMED);

	for (u32 number = 0; number < table->nr_words; number++) {
		u32 word = load_word(table, number);
		struct site_state *site;
		u64 since;

		if (word == untouched)
			continue;
		site = state_of(table, number);
		table->must_reopen |= site->level != LEVEL_DROPPED &&
				      word != open_word(table, site->level);
		if (!(word & XTRACE_SITE_SHED) || site->is_shed)
			continue;

		site->is_shed = true;
		if (!site->function)
			site->function =
				site_map_function(table->map, number) + 1;
		if (!site->function)
			continue;
		since = window_place(window, (u64)(word & ~FLAGS_MASK)
						     << XTRACE_SITE_TIME_SHIFT);
		note(context, since, site->function - 1, false);
		/* Another of its sites may have reopened meanwhile. */
		if (since <= table->reopened_ns)
			note(context, table->reopened_ns, site->function - 1,
			     false);
	}
}

/* A mark that has yet to be found stays. */
static void rewrite(struct site_table *table, u32 number)
{
	const struct site_state *site = &table->sites.items[number];
	u32 wanted = open_word(table, site->level);
	u32 word = load_word(table, number);

	if (word != wanted && (site->is_shed || !(word & XTRACE_SITE_SHED)))
		__atomic_compare_exchange_n(&table->words[number], &word,
					    wanted, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_RELAXED);
}

void site_table_reopen(struct site_table *table, site_table_note_t *note,
		       void *context)
{
	if (!table->must_reopen)
		return;
	table->must_reopen = false;
	for (u32 number = 0; number < table->sites.count; number++)
		if (table->sites.items[number].level != LEVEL_DROPPED)
			rewrite(table, number);

	table->reopened_ns = now_ns();
	vec_for_each(site, &table->sites) {
		if (!site->is_shed || site->level == LEVEL_DROPPED)
			continue;
		site->is_shed = false;
		if (site->function)
			note(context, table->reopened_ns, site->function - 1,
			     true);
	}
}

/* The map forgets, but a number never changes its function. */
static void learn_functions(struct site_table *table)
{
	size_t count = min(table->map->cache.count, (size_t)table->nr_words);

	for (u32 number = 0; number < count; number++) {
		const struct site_meaning *meaning =
			&table->map->cache.items[number];

		if (xtrace_record_type(meaning->info) &&
		    xtrace_record_number(meaning->info) == number)
			state_of(table, number)->function =
				meaning->function + 1;
	}
}

void site_table_steer(struct site_table *table, const u8 *levels, size_t count)
{
	if (!table->words)
		return;
	learn_functions(table);
	for (u32 number = 0; number < table->sites.count; number++) {
		struct site_state *site = &table->sites.items[number];

		if (site->function - 1 >= count)
			continue;
		site->level = levels[site->function - 1];
		if (!site->is_shed)
			rewrite(table, number);
		else if (site->level != LEVEL_DROPPED)
			table->must_reopen = true;
	}
}
