/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One ELF symbol table. Its names live as long as its file is open. */
#ifndef XTRACE_BINARY_ELF_SYMBOLS_H
#define XTRACE_BINARY_ELF_SYMBOLS_H

#include "ctl/binary/elf/elf_file.h"

/* All zeroes is an empty table. */
struct symbols {
	Elf_Data *entries;
	const char *names;
	size_t names_size;
	bool is_dynamic;
	/* A dynamic table's version numbers, or NULL. */
	Elf_Data *versions;
};

struct symbol {
	const char *name;
	u64 address;
	u64 size;
	u8 type;
	u8 binding;
	bool defined;
	/* Only programs that were linked against an older version get it. */
	bool is_old_version;
};

/* Load the table of @type, SHT_SYMTAB or SHT_DYNSYM. False if there is none. */
bool symbols_load(struct symbols *symbols, const struct elf_file *file,
		  u32 type);
/* False past the end. */
bool symbols_get(const struct symbols *symbols, int index,
		 struct symbol *symbol);
/* Finds only definitions, or only references, as @defined says. */
bool symbols_find(const struct symbols *symbols, const char *name, bool defined,
		  struct symbol *symbol);

#endif
