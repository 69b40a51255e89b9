/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hash table from numbers to pointers, which are never NULL. */
#ifndef XTRACE_UTIL_MAP_H
#define XTRACE_UTIL_MAP_H

#include "ctl/util/alloc.h"

struct map_slot {
	u64 key;
	void *value;
};

/* All zeroes is an empty one. */
struct map {
	struct map_slot *slots;
	size_t nr_slots;
	size_t count;
};

static inline u64 map_key(u32 high, u32 low)
{
	return (u64)high << 32 | low;
}

/* FNV-1a. */
static inline u64 hash_text(const char *text)
{
	u64 hash = UINT64_C(0xcbf29ce484222325);

	while (*text)
		hash = (hash ^ (u8)*text++) * UINT64_C(0x100000001b3);
	return hash;
}

static inline size_t map_home(const struct map *map, u64 key)
{
	key *= UINT64_C(0x9e3779b97f4a7c15);
	return ((key >> 32) * map->nr_slots) >> 32;
}

/* The slot that has @key, or the empty one that would. */
static inline struct map_slot *map_find(const struct map *map, u64 key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->nr_slots - 1);
	return &map->slots[i];
}

static inline void *map_get(const struct map *map, u64 key)
{
	return map->count ? map_find(map, key)->value : NULL;
}

/* Adds or replaces. */
void map_put(struct map *map, u64 key, void *value);
/* The value of @key, which is a new one of @size zeroes if it had none. */
static inline void *map_get_or_add(struct map *map, u64 key, size_t size)
{
	void *value = map_get(map, key);

	if (unlikely(!value)) {
		value = xcalloc(1, size);
		map_put(map, key, value);
	}
	return value;
}

/* For a map of indexes instead of pointers. A missing key gives UINT32_MAX. */
#define map_put_index(map, key, index) \
	map_put(map, key, (void *)((uintptr_t)(index) + 1))
#define map_get_index(map, key) ((u32)((uintptr_t)map_get(map, key) - 1))
/* Returns the value that @key had, or NULL. */
void *map_remove(struct map *map, u64 key);
/* Leaves it empty. @free_value may be NULL. */
void map_release(struct map *map, void (*free_value)(void *value));

/* In no particular order. The map must not change meanwhile. */
#define map_for_each(slot, map)                                 \
	for (struct map_slot *slot = map_next(map, NULL); slot; \
	     slot = map_next(map, slot))
struct map_slot *map_next(const struct map *map, const struct map_slot *slot);

#endif
