/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The bytes of a file's DWARF. libdw is given these in place of the file: older
 * releases know neither zstd nor .dwp files, and all would open and map any path
 * that the DWARF names.
 */
#ifndef XTRACE_BINARY_DWARF_SECTIONS_H
#define XTRACE_BINARY_DWARF_SECTIONS_H

#include <elfutils/libdw.h>

#include "ctl/binary/elf/elf_file.h"

enum dwarf_section {
	DEBUG_INFO,
	DEBUG_TYPES,
	DEBUG_ABBREV,
	DEBUG_ADDR,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_LOC,
	DEBUG_LOCLISTS,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_CU_INDEX,
	DEBUG_ALTLINK,
	NR_DWARF_SECTIONS
};

struct dwarf_bytes {
	u8 *start;
	size_t size;
};

/* All zeroes has no sections. */
struct dwarf_sections {
	struct dwarf_bytes all[NR_DWARF_SECTIONS];
	/* They are those of -gsplit-dwarf, whose names end in ".dwo". */
	bool is_split;
};

bool elf_file_has_dwarf(const struct elf_file *file);

/* Read and uncompress them. A failure leaves none, and does not name the file. */
int dwarf_sections_load(struct dwarf_sections *sections,
			const struct elf_file *file, bool is_split);
void dwarf_sections_release(struct dwarf_sections *sections);

/*
 * The bytes, and @like, whose class and machine they are for, must outlive the
 * result. Returns NULL after fail().
 */
Dwarf *dwarf_sections_begin(const struct dwarf_sections *sections,
			    const struct elf_file *like);
void dwarf_sections_end(Dwarf *dwarf);

#endif
