// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/site_map.h"
#include "ctl/trace/event.h"

/* The info of an entry that no record matches. */
#define STALE UINT32_MAX

const struct site_meaning *site_map_learn(struct site_map *map, u32 info)
{
	u32 number = xtrace_record_number(info);
	struct site_meaning meaning = { .info = info };

	if (!map->ops->explain(map, number, xtrace_record_type(info), &meaning))
		return NULL;

	if (number >= map->cache.count) {
		vec_reserve(&map->cache, number + 1);
		/* Else a record of zeroes would match this empty entry. */
		if (!map->cache.count)
			map->cache.items[0] = (struct site_meaning){
				.info = STALE, .function = NO_FUNCTION
			};
		map->cache.count = number + 1;
	}
	map->cache.items[number] = meaning;
	map->nr_learnt++;
	return &map->cache.items[number];
}

u32 site_map_function(struct site_map *map, u32 number)
{
	/* Every site can write one of these. */
	static const u8 types[] = {
		XTRACE_RECORD_ENTER,	    XTRACE_RECORD_EXIT,
		XTRACE_RECORD_TAIL,	    XTRACE_RECORD_TAIL_TO,
		XTRACE_RECORD_CUSTOM_EVENT, XTRACE_RECORD_TYPED_EVENT,
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct site_meaning meaning = {};

		if (map->ops->explain(map, number, types[i], &meaning))
			return meaning.function;
	}
	return NO_FUNCTION;
}

void site_map_reset(struct site_map *map)
{
	vec_for_each(meaning, &map->cache)
		if (meaning->info)
			meaning->info = STALE;
	map->nr_resets++;
}

void site_map_release(struct site_map *map)
{
	vec_free(&map->cache);
	map->nr_resets++;
}
