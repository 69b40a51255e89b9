// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * llvm-xray takes names only from an ELF file, and from only one. This one has
 * a function for each of the trace's: a symbol, some code and an entry sled.
 */
#include <elf.h>
#include <endian.h>

#include "ctl/util/text.h"
#include "ctl/xray/xray.h"

#define BASE_ADDRESS	   0x400000
#define SLED_TABLE_VERSION 2

/* The entry sled and a return, padded with breakpoints. */
static const u8 function_code[16] = {
	0xeb, 0x09, 0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00,
	0x02, 0x00, 0x00, 0xc3, 0xcc, 0xcc, 0xcc, 0xcc,
};

/* Each address is relative to its own field. */
struct sled_entry {
	u64 address;
	u64 function;
	u8 kind;
	u8 always_instrument;
	u8 version;
	u8 padding[13];
};

enum section {
	NONE,
	TEXT,
	SLEDS,
	SYMBOLS,
	STRINGS,
	NR_SECTIONS
};

static const char *const section_names[NR_SECTIONS] = {
	"", ".text", "xray_instr_map", ".symtab", ".strtab",
};

/* The sections follow in their order. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	Elf64_Shdr sections[NR_SECTIONS];
	u8 padding[8];
};

/* llvm-xray prints symbols to terminals as they are. */
static char *symbol_of(const struct catalog_function *function)
{
	return text_escape(function->symbol ?: function->name);
}

static size_t symbol_size(const struct catalog_function *function)
{
	char *symbol __free = symbol_of(function);

	return strlen(symbol) + 1;
}

/* Returns where the symbols' names start, after those of the sections. */
static size_t lay_out_sections(Elf64_Shdr *sections,
			       const struct catalog *catalog)
{
	size_t count = catalog->functions.count, names = 1;
	u64 offset = sizeof(struct headers);

	sections[TEXT] = (Elf64_Shdr){
		.sh_type = SHT_PROGBITS,
		.sh_flags = SHF_ALLOC | SHF_EXECINSTR,
		.sh_size = count * sizeof(function_code),
	};
	sections[SLEDS] = (Elf64_Shdr){
		.sh_type = SHT_PROGBITS,
		.sh_flags = SHF_ALLOC,
		.sh_size = count * sizeof(struct sled_entry),
	};
	sections[SYMBOLS] = (Elf64_Shdr){
		.sh_type = SHT_SYMTAB,
		.sh_size = (count + 1) * sizeof(Elf64_Sym),
		.sh_link = STRINGS,
		.sh_info = 1,
		.sh_entsize = sizeof(Elf64_Sym),
	};
	sections[STRINGS].sh_type = SHT_STRTAB;

	for (size_t i = TEXT; i < NR_SECTIONS; i++) {
		sections[i].sh_name = names;
		sections[i].sh_offset = offset;
		sections[i].sh_addralign = i == STRINGS ? 1 : 8;
		if (sections[i].sh_flags & SHF_ALLOC)
			sections[i].sh_addr = BASE_ADDRESS + offset;
		names += strlen(section_names[i]) + 1;
		offset += sections[i].sh_size;
	}
	sections[STRINGS].sh_size = names;
	vec_for_each(function, &catalog->functions)
		sections[STRINGS].sh_size += symbol_size(function);
	return names;
}

static void describe_file(struct headers *headers)
{
	u64 loaded = headers->sections[SYMBOLS].sh_offset;

	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			     BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB :
							   ELFDATA2MSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct headers, segment),
		.e_shoff = offsetof(struct headers, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = NR_SECTIONS,
		.e_shstrndx = STRINGS,
	};
	headers->segment = (Elf64_Phdr){
		.p_type = PT_LOAD,
		.p_flags = PF_R | PF_X,
		.p_vaddr = BASE_ADDRESS,
		.p_paddr = BASE_ADDRESS,
		.p_filesz = loaded,
		.p_memsz = loaded,
		.p_align = 4096,
	};
}

static u64 function_address(const Elf64_Shdr *sections, size_t function)
{
	return sections[TEXT].sh_addr + function * sizeof(function_code);
}

static void put_sleds(FILE *out, const Elf64_Shdr *sections, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		u64 at =
			sections[SLEDS].sh_addr + i * sizeof(struct sled_entry);
		struct sled_entry entry = {
			.address = function_address(sections, i) - at,
			.function = function_address(sections, i) - at -
				    offsetof(struct sled_entry, function),
			.version = SLED_TABLE_VERSION,
		};

		fwrite(&entry, sizeof(entry), 1, out);
	}
}

static void put_symbols(FILE *out, const Elf64_Shdr *sections,
			const struct catalog *catalog, size_t name)
{
	fwrite(&(Elf64_Sym){}, sizeof(Elf64_Sym), 1, out);
	for (size_t i = 0; i < catalog->functions.count; i++) {
		Elf64_Sym symbol = {
			.st_name = name,
			.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			.st_shndx = TEXT,
			.st_value = function_address(sections, i),
			.st_size = sizeof(function_code),
		};

		fwrite(&symbol, sizeof(symbol), 1, out);
		name += symbol_size(&catalog->functions.items[i]);
	}
}

static void put_strings(FILE *out, const struct catalog *catalog)
{
	for (size_t i = 0; i < NR_SECTIONS; i++)
		fwrite(section_names[i], strlen(section_names[i]) + 1, 1, out);
	vec_for_each(function, &catalog->functions) {
		char *symbol __free = symbol_of(function);

		fwrite(symbol, strlen(symbol) + 1, 1, out);
	}
}

void xray_write_symbols(const struct catalog *catalog, FILE *out)
{
	struct headers headers = {};
	size_t first_name = lay_out_sections(headers.sections, catalog);

	describe_file(&headers);
	fwrite(&headers, sizeof(headers), 1, out);
	for (size_t i = 0; i < catalog->functions.count; i++)
		fwrite(function_code, sizeof(function_code), 1, out);
	put_sleds(out, headers.sections, catalog->functions.count);
	put_symbols(out, headers.sections, catalog, first_name);
	put_strings(out, catalog);
}
