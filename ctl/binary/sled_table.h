/* SPDX-License-Identifier: GPL-2.0-or-later */
/* XRay's instrumentation map: the section xray_instr_map. */
#ifndef XTRACE_BINARY_SLED_TABLE_H
#define XTRACE_BINARY_SLED_TABLE_H

#include "ctl/binary/elf/elf_file.h"
#include "ctl/binary/image.h"
#include "ctl/util/log.h"

#define SLED_TABLE_SECTION "xray_instr_map"
#define SLED_TABLE_LIMIT   (1U << 24)

#define fail_damaged(path, why, ...)                                         \
	fail(-EBADMSG, "%s: the sled table is damaged: " why "; rebuild it", \
	     path, ##__VA_ARGS__)

struct sled_entry {
	u64 address;
	u64 function;
	/* Rises whenever the function changes. 0 for a pad. */
	u32 xray_id;
	u8 kind;
	u8 version;
	bool always_instrument;
};

/* In the file's order, without the entries of code that the linker dropped. */
struct sled_table {
	VEC(struct sled_entry) entries;
};

/*
 * Append the entries in the @size @bytes that load at @address. Errors name
 * @path.
 */
int sled_table_parse(struct sled_table *table, const u8 *bytes, size_t size,
		     u64 address, bool is_64bit, const char *path);
/* Append @file's entries, if it has any, and check that they point at code. */
int sled_table_read(struct sled_table *table, const struct elf_file *file,
		    const char *path);
/* The same for the file of @image. */
int image_read_sled_table(struct image *image, struct sled_table *table);
/* Fill in @image's sleds and functions, with no symbols. Reorders @table. */
void sled_table_index(struct sled_table *table, struct image *image);

#endif
