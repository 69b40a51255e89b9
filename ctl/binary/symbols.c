// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/symbols.h"

bool symbols_load(struct symbols *symbols, const struct elf_file *file,
		  u32 type)
{
	Elf_Scn *table, *strings;
	const char *last;
	GElf_Shdr header;
	Elf_Data *names;

	*symbols = (struct symbols){};
	table = elf_file_next_section(file, NULL, type, &header);
	if (!table)
		return false;
	strings = elf_getscn(file->elf, header.sh_link);
	if (!gelf_getshdr(strings, &header) || header.sh_type != SHT_STRTAB ||
	    header.sh_size > ELF_SECTION_LIMIT)
		return false;
	names = elf_getdata(strings, NULL);
	if (!names || !names->d_buf)
		return false;
	last = memrchr(names->d_buf, '\0', names->d_size);
	if (!last)
		return false;

	symbols->entries = elf_getdata(table, NULL);
	symbols->names = names->d_buf;
	symbols->names_size = last + 1 - symbols->names;
	return symbols->entries;
}

bool symbols_get(const struct symbols *symbols, int index,
		 struct symbol *symbol)
{
	GElf_Sym entry;

	if (!gelf_getsym(symbols->entries, index, &entry))
		return false;
	*symbol = (struct symbol){
		.name = entry.st_name < symbols->names_size ?
				symbols->names + entry.st_name :
				"",
		.address = entry.st_value,
		.size = entry.st_size,
		.type = GELF_ST_TYPE(entry.st_info),
		.binding = GELF_ST_BIND(entry.st_info),
		.defined = entry.st_shndx != SHN_UNDEF,
	};
	return true;
}

bool symbols_find(const struct symbols *symbols, const char *name, bool defined,
		  struct symbol *symbol)
{
	size_t length = strlen(name);

	/* In a full table, a versioned name ends in "@VERSION". */
	for (int i = 1; symbols_get(symbols, i, symbol); i++)
		if (symbol->defined == defined && symbol->type != STT_FILE &&
		    !strncmp(symbol->name, name, length) &&
		    (!symbol->name[length] || symbol->name[length] == '@'))
			return true;
	return false;
}

/* Lower is better. An indirect function's symbol lies on its resolver. */
static int alias_rank(const struct symbol *symbol)
{
	int underscores = (int)strspn(symbol->name, "_");

	return (symbol->type != STT_FUNC) << 8 |
	       !!strpbrk(symbol->name, ".@") << 7 | min(underscores, 3) << 2 |
	       (symbol->binding == STB_LOCAL) << 1 |
	       (symbol->binding == STB_WEAK);
}

bool alias_is_plainer(const struct symbol *symbol, const struct symbol *rival)
{
	return (cmp_int(alias_rank(symbol), alias_rank(rival)) ?:
			strcmp(symbol->name, rival->name)) < 0;
}

bool alias_is_no_smaller(const struct symbol *symbol,
			 const struct symbol *rival)
{
	return symbol->size >= rival->size;
}

int function_index(const struct image_function *functions, size_t count,
		   u64 address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == count || functions[low].address != address)
		return -ENOENT;
	return (int)low;
}

static bool names_code(const struct symbol *symbol)
{
	return symbol->defined && symbol->name[0] &&
	       (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC);
}

void symbols_name_functions(const struct symbols *symbols, alias_rule_t *better,
			    struct image_function *functions, size_t count)
{
	/* For each function, the index of the symbol that we gave it. */
	int *chosen = xcalloc(count, sizeof(*chosen));
	struct symbol symbol, rival;

	for (int i = 1; symbols_get(symbols, i, &symbol); i++) {
		int at;

		if (!names_code(&symbol))
			continue;
		at = function_index(functions, count, symbol.address);
		if (at < 0)
			continue;
		if (!functions[at].symbol ||
		    (chosen[at] && symbols_get(symbols, chosen[at], &rival) &&
		     better(&symbol, &rival))) {
			functions[at].symbol = symbol.name;
			functions[at].is_global = symbol.binding != STB_LOCAL;
			functions[at].is_weak = symbol.binding == STB_WEAK;
			chosen[at] = i;
		}
	}
	free(chosen);
}
