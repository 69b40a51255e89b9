/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the numbers in a ring's records mean, worked out on first sight. A site is a
 * place in the code that writes records, such as a sled.
 */
#ifndef XTRACE_RECORD_DRAIN_SITE_MAP_H
#define XTRACE_RECORD_DRAIN_SITE_MAP_H

#include "ctl/util/alloc.h"
#include "uapi/xtrace_ring.h"

struct site_meaning {
	/* The type and number for which the rest holds. */
	u32 info;
	u32 function;
	union {
		u32 callee;
		/* For a typed event: how many bits of its type mean something. */
		u32 type_bits;
	};
	s8 stack_correction;
	/* An indirect jump that is no tail call if jump_stays() says so. */
	bool may_stay;
	/* The record is no event, but a mark: see vforks.h. */
	bool is_vfork;
	u8 kind;
	u8 flags;
};

struct site_map;

struct site_map_ops {
	/* Fill in all but the info. False if no such site writes that type. */
	bool (*explain)(struct site_map *map, u32 number, u32 type,
			struct site_meaning *meaning);
	/* The function that starts at @address, or NO_FUNCTION. */
	u32 (*function_at)(struct site_map *map, u64 address);
	/* Whether site @number's jump to @target stays inside its function. */
	bool (*jump_stays)(struct site_map *map, u32 number, u64 target);
};

struct site_map {
	const struct site_map_ops *ops;
	/* By number. */
	VEC(struct site_meaning) cache;
	u64 nr_learnt;
	/* Tells those who keep copies when to forget them. */
	u32 nr_resets;
};

const struct site_meaning *site_map_learn(struct site_map *map, u32 info);

/* NULL for nonsense. */
static inline const struct site_meaning *site_map_get(struct site_map *map,
						      u32 info)
{
	u32 number = xtrace_record_number(info);

	if (likely(number < map->cache.count &&
		   map->cache.items[number].info == info))
		return &map->cache.items[number];
	return site_map_learn(map, info);
}

/* The function that has site @number, or NO_FUNCTION. */
u32 site_map_function(struct site_map *map, u32 number);

/* Have each meaning learnt anew. Its function stays, as that never changes. */
void site_map_reset(struct site_map *map);
void site_map_release(struct site_map *map);

#endif
