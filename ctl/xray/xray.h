/* SPDX-License-Identifier: GPL-2.0-or-later */
/* XRay's files: reading its logs, and writing what names their functions. */
#ifndef XTRACE_XRAY_XRAY_H
#define XTRACE_XRAY_XRAY_H

#include <stdio.h>

#include "ctl/binary/image.h"
#include "ctl/trace/reader.h"

/* XRay's object mapping: which file each object id in a log stands for. */
#define XRAY_MAPPING_SUFFIX ".map.yaml"
/* What XRay's runtime uses. */
#define XRAY_OBJECT_BITS 8
/* The most objects that are read from one mapping. */
#define XRAY_OBJECT_LIMIT 65536U

struct xray_object {
	u32 id;
	/* Empty if unknown. Reading resolves a relative one. */
	char *path;
	/* Lower-case hex; empty if the mapping does not say. */
	char *build_id;
};

struct xray_mapping {
	/* From 0 to 31. */
	u32 object_bits;
	VEC(struct xray_object) objects;
};

/* Copies the strings. @build_id may be NULL. */
void xray_mapping_add(struct xray_mapping *mapping, u32 id, const char *path,
		      const char *build_id);
void xray_mapping_release(struct xray_mapping *mapping);

/* Errors name the file and the line. No two objects that are read share an id. */
int xray_mapping_read(const char *path, struct xray_mapping *mapping);
/* Build ids go in comments, which other readers skip. The caller checks @out. */
void xray_mapping_write(const struct xray_mapping *mapping, FILE *out);

/*
 * Open an object's file, or say that it is missing or has been rebuilt. For one
 * whose path is unknown this warns, sets *@image to NULL and returns 0.
 */
int xray_object_open(const struct xray_object *object, struct image **image);

/* Both ids are masked to their widths. */
static inline u32 xray_pack_id(u32 object_bits, u32 object, u32 function)
{
	return (u32)((u64)object << (32 - object_bits)) |
	       (function & UINT32_MAX >> object_bits);
}

static inline u32 xray_id_object(u32 object_bits, u32 packed)
{
	return (u64)packed >> (32 - object_bits);
}

static inline u32 xray_id_function(u32 object_bits, u32 packed)
{
	return packed & UINT32_MAX >> object_bits;
}

/* A YAML scalar in double quotes. Bytes that are not UTF-8 are spelled as \xNN. */
void yaml_print_quoted(FILE *out, const char *raw);
/* The same with quotes only where LLVM's tools put them. */
void yaml_print_scalar(FILE *out, const char *raw);

/* Whether a file that starts so is an XRay log, in any mode. */
bool xray_log_recognize(const void *start, size_t size);

/*
 * @instr_map is as for xray_map_open(). If it is NULL, the one that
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

/* A function of an instrumentation map, as "llvm-xray extract" prints one. */
struct xray_listed_function {
	u64 address;
	/* Mangled or not; empty if the map was made without --symbolize. */
	char name[];
};

/*
 * Put the functions of the map at @path in @functions, by id, for the caller to
 * free. Returns -ENOEXEC, silently, if the file does not start as a YAML list.
 */
int xray_listing_read(const char *path, struct map *functions);

/* From the ids in a log to a catalog's functions. */
struct xray_map;

/* @path is a binary, its instrumentation map in YAML, or an object mapping. */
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
