/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects with sleds that a process has loaded, and what their records mean. */
#ifndef XTRACE_RECORD_SOURCE_SLEDS_LOADED_H
#define XTRACE_RECORD_SOURCE_SLEDS_LOADED_H

#include "ctl/record/source/sleds/object.h"

/* An executable mapping that has been looked into. */
struct sighting {
	u64 start;
	u64 offset;
	u64 inode;
	dev_t device;
	/* NULL if it has no sleds. */
	struct object *object;
};

struct loaded {
	struct binaries *binaries;
	/* Also those that have been unloaded. */
	VEC(struct object *) objects;
	VEC(struct sighting) sightings;
	/* NULL if its file cannot be read. */
	struct binary *program;
	/* For each risk, the path of a file that has brought it, or NULL. */
	const char *risks[NR_RISKS];
	struct site_map sleds;
};

#define for_each_object(object, loaded)                                  \
	for (struct object **__at = (loaded)->objects.items, *object;    \
	     __at &&                                                     \
	     __at < (loaded)->objects.items + (loaded)->objects.count && \
	     (object = *__at);                                           \
	     __at++)

void loaded_init(struct loaded *loaded, struct binaries *binaries);
void loaded_release(struct loaded *loaded);

/* Whether it is the text of a file, and none of ours. */
bool mapping_may_be_code(const struct mapping *mapping);
/* Find the objects in @maps, and set every object's @mapped. */
void loaded_scan(struct loaded *loaded, const struct process *process,
		 const struct maps *maps);
/* Have the next scan look afresh at what is mapped where @object was. */
void loaded_doubt(struct loaded *loaded, const struct object *object);

extern const struct site_map_ops loaded_sled_ops;

#endif
