// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "ctl/binary/dwarf/sections.h"
#include "ctl/util/error.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* No real section shrinks by more than zlib can make it, unless it is small. */
#define RATIO_LIMIT 1032
#define SMALL_SIZE  (64U << 20)

/* What starts a ".zdebug" section, before its size. */
#define GNU_MAGIC "ZLIB"

#define NAME(name) { name, name ".dwo" }

/* By section, and by whether it is split. */
static const char names[NR_DWARF_SECTIONS][2][24] = {
	[DEBUG_INFO] = NAME(".debug_info"),
	[DEBUG_TYPES] = NAME(".debug_types"),
	[DEBUG_ABBREV] = NAME(".debug_abbrev"),
	[DEBUG_ADDR] = NAME(".debug_addr"),
	[DEBUG_LINE] = NAME(".debug_line"),
	[DEBUG_LINE_STR] = NAME(".debug_line_str"),
	[DEBUG_LOC] = NAME(".debug_loc"),
	[DEBUG_LOCLISTS] = NAME(".debug_loclists"),
	[DEBUG_RANGES] = NAME(".debug_ranges"),
	[DEBUG_RNGLISTS] = NAME(".debug_rnglists"),
	[DEBUG_STR] = NAME(".debug_str"),
	[DEBUG_STR_OFFSETS] = NAME(".debug_str_offsets"),
	[DEBUG_CU_INDEX] = { ".debug_cu_index", ".debug_cu_index" },
	[DEBUG_ALTLINK] = NAME(".gnu_debugaltlink"),
};

/* A section as the file stores it. */
struct stored {
	const char *name;
	const u8 *bytes;
	size_t size;
	/* An ELFCOMPRESS_*, or 0. */
	u32 compression;
	u64 full_size;
};

static bool is_gnu_compressed(const char *name)
{
	return !strncmp(name, ".zdebug", strlen(".zdebug"));
}

static int section_named(const char *name, bool is_split)
{
	const char *stem = name + (is_gnu_compressed(name) ? 2 : 1);

	for (int i = 0; name[0] == '.' && i < NR_DWARF_SECTIONS; i++)
		if (!strcmp(stem, names[i][is_split] + 1))
			return i;
	return -ENOENT;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	return (elf_file_section(file, ".debug_info", &header) ||
		elf_file_section(file, ".zdebug_info", &header)) &&
	       header.sh_type != SHT_NOBITS;
}

static bool take_header(struct stored *stored, void *header, size_t size)
{
	if (stored->size < size)
		return false;
	memcpy(header, stored->bytes, size);
	stored->bytes += size;
	stored->size -= size;
	return true;
}

static bool read_compression(struct stored *stored, const struct elf_file *file)
{
	char magic[sizeof(GNU_MAGIC) - 1];
	Elf64_Chdr wide;
	Elf32_Chdr narrow;

	if (is_gnu_compressed(stored->name)) {
		if (!take_header(stored, magic, sizeof(magic)) ||
		    !take_header(stored, &wide.ch_size, sizeof(wide.ch_size)))
			return false;
		wide.ch_type = ELFCOMPRESS_ZLIB;
		wide.ch_size = be64toh(wide.ch_size);
	} else if (elf_file_is_64bit(file)) {
		if (!take_header(stored, &wide, sizeof(wide)))
			return false;
	} else {
		if (!take_header(stored, &narrow, sizeof(narrow)))
			return false;
		wide.ch_type = narrow.ch_type;
		wide.ch_size = narrow.ch_size;
	}
	stored->compression = wide.ch_type;
	stored->full_size = wide.ch_size;
	return wide.ch_type &&
	       wide.ch_size <= SMALL_SIZE + (u64)stored->size * RATIO_LIMIT;
}

static int unpack(const struct stored *stored, u8 *to)
{
	unsigned long size = stored->full_size;

	switch (stored->compression) {
	case 0:
		memcpy(to, stored->bytes, size);
		return 0;
	case ELFCOMPRESS_ZLIB:
		if (uncompress(to, &size, stored->bytes, stored->size) != Z_OK)
			size = ULONG_MAX;
		break;
	case ELFCOMPRESS_ZSTD:
		size = ZSTD_decompress(to, size, stored->bytes, stored->size);
		break;
	default:
		return fail(-EBADMSG, "%s is compressed in an unknown way (%u)",
			    stored->name, stored->compression);
	}
	if (size != stored->full_size)
		return fail(-EBADMSG, "%s does not uncompress", stored->name);
	return 0;
}

/* A .dwo file has a section of the same name for each type unit. */
static int append(struct dwarf_bytes *to, const struct stored *stored)
{
	u8 *start = NULL;

	if (stored->full_size < SIZE_MAX - to->size)
		start = realloc(to->start, to->size + stored->full_size + 1);
	if (!start)
		return fail(-ENOMEM, "%s is too large", stored->name);
	to->start = start;
	to->size += stored->full_size;
	return unpack(stored, start + to->size - stored->full_size);
}

static int load_section(struct dwarf_bytes *to, const struct elf_file *file,
			const GElf_Shdr *header, const char *name)
{
	u8 *bytes __free = elf_file_load_any_size(file, header);
	struct stored stored = { name, bytes, header->sh_size,
				 .full_size = header->sh_size };

	if (!bytes)
		return fail(-EBADMSG, "%s runs past the end of the file", name);
	if (header->sh_flags & SHF_COMPRESSED || is_gnu_compressed(name)) {
		if (!read_compression(&stored, file))
			return fail(-EBADMSG, "%s has a damaged header", name);
	} else if (!to->start) {
		*to = (struct dwarf_bytes){ bytes, stored.size };
		bytes = NULL;
		return 0;
	}
	return append(to, &stored);
}

int dwarf_sections_load(struct dwarf_sections *sections,
			const struct elf_file *file, bool is_split)
{
	Elf_Scn *section = NULL;
	size_t strings = 0;
	int err = 0;

	*sections = (struct dwarf_sections){ .is_split = is_split };
	elf_getshdrstrndx(file->elf, &strings);
	while (!err && (section = elf_nextscn(file->elf, section))) {
		const char *name;
		GElf_Shdr header;
		int index;

		if (!gelf_getshdr(section, &header) ||
		    header.sh_type == SHT_NOBITS || !header.sh_size)
			continue;
		name = elf_strptr(file->elf, strings, header.sh_name);
		index = name ? section_named(name, is_split) : -ENOENT;
		if (index >= 0)
			err = load_section(&sections->all[index], file, &header,
					   name);
	}
	if (err)
		dwarf_sections_release(sections);
	return err;
}

void dwarf_sections_release(struct dwarf_sections *sections)
{
	for (int i = 0; i < NR_DWARF_SECTIONS; i++)
		free(sections->all[i].start);
	*sections = (struct dwarf_sections){};
}

/* Returns the new section's index. */
static size_t add_section(Elf *elf, const char *name, u32 type,
			  const void *bytes, size_t size)
{
	GElf_Shdr header = { .sh_name = name - (const char *)names,
			     .sh_type = type,
			     .sh_size = size };
	Elf_Scn *section = must_alloc(elf_newscn(elf));
	Elf_Data *data = must_alloc(elf_newdata(section));

	data->d_buf = (void *)bytes;
	data->d_size = size;
	gelf_update_shdr(section, &header);
	return elf_ndxscn(section);
}

/* It is an ELF file in memory alone: nothing is ever written to the descriptor. */
static Elf *make_elf(const struct dwarf_sections *sections,
		     const struct elf_file *like)
{
	Elf *elf = must_alloc(elf_begin(like->fd, ELF_C_WRITE, NULL));
	GElf_Ehdr header = { .e_type = ET_DYN,
			     .e_machine = like->header.e_machine,
			     .e_version = EV_CURRENT };

	memcpy(header.e_ident, like->header.e_ident, EI_NIDENT);
	must_alloc(gelf_newehdr(elf, header.e_ident[EI_CLASS]));
	header.e_shstrndx = add_section(elf, strchr(names[0][0], '\0'),
					SHT_STRTAB, names, sizeof(names));
	for (int i = 0; i < NR_DWARF_SECTIONS; i++)
		if (sections->all[i].size && i != DEBUG_CU_INDEX)
			add_section(elf, names[i][sections->is_split],
				    SHT_PROGBITS, sections->all[i].start,
				    sections->all[i].size);
	gelf_update_ehdr(elf, &header);
	return elf;
}

Dwarf *dwarf_sections_begin(const struct dwarf_sections *sections,
			    const struct elf_file *like)
{
	Elf *elf = make_elf(sections, like);
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (!dwarf) {
		fail(-EBADMSG, "%s", dwarf_errmsg(-1));
		elf_end(elf);
	}
	return dwarf;
}

void dwarf_sections_end(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);

	dwarf_end(dwarf);
	elf_end(elf);
}
