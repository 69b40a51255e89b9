/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One ELF symbol table. Its names live as long as its file is open. */
#ifndef XTRACE_BINARY_SYMBOLS_H
#define XTRACE_BINARY_SYMBOLS_H

#include "ctl/binary/elf_file.h"
#include "ctl/binary/image.h"

/* All zeroes is an empty table. */
struct symbols {
	Elf_Data *entries;
	const char *names;
	size_t names_size;
};

struct symbol {
	const char *name;
	u64 address;
	u64 size;
	u8 type;
	u8 binding;
	bool defined;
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

/* Whether @symbol names its address better than the earlier @rival does. */
typedef bool alias_rule_t(const struct symbol *symbol,
			  const struct symbol *rival);
/* The name that the programmer most likely wrote. */
alias_rule_t alias_is_plainer;
/* LLVM's choice: the last of the largest. */
alias_rule_t alias_is_no_smaller;

/* Name those of the sorted @functions that have no symbol yet. */
void symbols_name_functions(const struct symbols *symbols, alias_rule_t *better,
			    struct image_function *functions, size_t count);

/* The index of the one of the sorted @functions at @address, or -ENOENT. */
int function_index(const struct image_function *functions, size_t count,
		   u64 address);

#endif
