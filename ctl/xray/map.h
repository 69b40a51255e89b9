/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the ids in an XRay log to a catalog's functions. */
#ifndef XTRACE_XRAY_MAP_H
#define XTRACE_XRAY_MAP_H

#include "ctl/trace/catalog.h"

struct xray_map;

/* @path is a binary or an object mapping. */
int xray_map_open(const char *path, struct catalog *catalog,
		  struct xray_map **result);

/*
 * Add the function with @id to the catalog. One that the map does not know is
 * named "#id". Returns its index, or a negative errno.
 */
int xray_map_add(struct xray_map *map, u32 id);

/* Warns if any id was unknown. */
void xray_map_close(struct xray_map *map);

#endif
