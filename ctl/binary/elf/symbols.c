// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/elf/symbols.h"

#define VERSION_HIDDEN 0x8000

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
	symbols->is_dynamic = type == SHT_DYNSYM;
	if (symbols->is_dynamic)
		symbols->versions = elf_getdata(
			elf_file_next_section(file, NULL, SHT_GNU_versym,
					      &header),
			NULL);
	symbols->names = names->d_buf;
	symbols->names_size = last + 1 - symbols->names;
	return symbols->entries;
}

bool symbols_get(const struct symbols *symbols, int index,
		 struct symbol *symbol)
{
	GElf_Versym version;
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
		.is_old_version =
			gelf_getversym(symbols->versions, index, &version) &&
			version & VERSION_HIDDEN,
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
