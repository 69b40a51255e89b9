/* SPDX-License-Identifier: GPL-2.0-or-later */
/* XRay's files: reading its logs, and writing what names their functions. */
#ifndef XTRACE_XRAY_XRAY_H
#define XTRACE_XRAY_XRAY_H

#include "ctl/trace/reader.h"
#include "ctl/xray/mapping.h"

/* Whether a file that starts so is an XRay log, in any mode. */
bool xray_log_recognize(const void *start, size_t size);

/*
 * @instr_map is the binary or the object mapping. If it is NULL, the one that
 * "export" leaves beside a log is taken.
 */
int xray_log_open(const char *path, const char *instr_map,
		  struct trace_reader **reader);

/* An ELF file of symbols and sleds alone, in which function N has the id N + 1. */
void xray_write_symbols(const struct catalog *catalog, FILE *out);
/*
 * Give each function in @ids the id that XRay's runtime would, or 0 if it has
 * none, and add the objects to the empty @mapping.
 */
int xray_pack_ids(const struct catalog *catalog, u32 *ids,
		  struct xray_mapping *mapping);

struct xray_extract_options {
	/* An ELF file, or else an object mapping. */
	const char *path;
	bool is_mapping;
	bool json;
	bool mangled;
};

/* Write the instrumentation map as llvm-xray does. A failure writes nothing. */
int xray_extract(const struct xray_extract_options *options, FILE *out);

/* From the ids in a log to a catalog's functions. */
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
