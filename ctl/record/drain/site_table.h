/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The reader's side of the rings' site table, which uapi/xtrace_ring.h describes.
 *
 *	      a writer marks it		 site_table_find_shed()
 *	open ------------------> marked ------------------------> shed
 *	  ^							    |
 *	  +------------------- site_table_reopen() -----------------+
 *
 * Muting goes from open straight to shed. A function is off from its first site's mark until
 * all its sites are open.
 */
#ifndef XTRACE_RECORD_DRAIN_SITE_TABLE_H
#define XTRACE_RECORD_DRAIN_SITE_TABLE_H

#include "ctl/record/drain/levels.h"
#include "ctl/record/drain/ring.h"

struct site_state {
	/* The catalog's function plus 1, or 0 until the site has been seen. */
	u32 function;
	u8 level;
	bool is_shed;
};

struct site_table {
	/* The owner's. Tracing of @function stops, or goes @on, at @time. */
	void (*note)(struct site_table *table, u64 time, u32 function, bool on);
	struct site_map *map;
	/* In the rings' mapping, so the process can write anything there. */
	u32 *words;
	u32 nr_words;
	/* How many events a site may record under pressure. */
	u32 credit;
	/* By number. */
	VEC(struct site_state) sites;
	/* Some site is shed or short of credit, and need not stay so. */
	bool must_reopen;
	u64 reopened_ns;
	/* A function has been noted as on again. The owner clears this. */
	bool has_reopened;
	/* The levels' changes plus the map's lessons, when it was last steered. */
	u64 steered;
};

void site_table_init(struct site_table *table, const struct ring_context *rings,
		     void *memory);
void site_table_release(struct site_table *table);

/* Note the functions that writers have shed, up to the end of @window at least. */
void site_table_find_shed(struct site_table *table,
			  const struct time_window *window);
/* Let those record again, and give every site its credit back. */
void site_table_reopen(struct site_table *table);
/* The same for muted sites too, as the table is about to go. */
void site_table_reopen_all(struct site_table *table);
/* Note its shed functions once more, as another table has noted them on by @time. */
void site_table_restate(struct site_table *table, u64 time);
/* Keep site @number from being shed. */
void site_table_pin(struct site_table *table, u32 number);
/* Give the sites that have been seen so far their functions' levels. */
void site_table_steer(struct site_table *table, const struct levels *levels);

#endif
