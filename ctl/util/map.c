// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/util/map.h"

#define MIN_SLOTS 64

static void grow(struct map *map)
{
	struct map old = *map;

	map->nr_slots = max(old.nr_slots * 2, MIN_SLOTS);
	map->slots = xcalloc(map->nr_slots, sizeof(*map->slots));
	map_for_each(slot, &old)
		*map_find(map, slot->key) = *slot;
	free(old.slots);
}

void map_put(struct map *map, u64 key, void *value)
{
	struct map_slot *slot;

	if (map->count >= map->nr_slots / 2)
		grow(map);
	slot = map_find(map, key);
	map->count += !slot->value;
	*slot = (struct map_slot){ key, value };
}

void *map_remove(struct map *map, u64 key)
{
	size_t mask = map->nr_slots - 1, hole;
	void *value = map_get(map, key);

	if (!value)
		return NULL;

	/* Move back the entries that were pushed past the hole. */
	hole = map_find(map, key) - map->slots;
	for (size_t i = (hole + 1) & mask; map->slots[i].value;
	     i = (i + 1) & mask) {
		size_t home = map_home(map, map->slots[i].key);

		if (((i - home) & mask) < ((i - hole) & mask))
			continue;
		map->slots[hole] = map->slots[i];
		hole = i;
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
	for (size_t i = slot ? slot - map->slots + 1 : 0; i < map->nr_slots;
	     i++)
		if (map->slots[i].value)
			return &map->slots[i];
	return NULL;
}

void map_release(struct map *map, void (*free_value)(void *value))
{
	map_for_each(slot, map)
		if (free_value)
			free_value(slot->value);
	free(map->slots);
	*map = (struct map){};
}
