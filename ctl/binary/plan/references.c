// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways in which a file's data and symbols refer to its code. */
#include "ctl/binary/elf/symbols.h"
#include "ctl/binary/plan/planner.h"

/* The kernel's struct rseq_cs, as 64-bit words. */
enum {
	RSEQ_VERSION_AND_FLAGS,
	RSEQ_START,
	RSEQ_LENGTH,
	RSEQ_ABORT,
	RSEQ_WORDS
};

#define RSEQ_ALIGN	32
#define RSEQ_FLAGS	(7ULL << 32)
#define RSEQ_MAX_LENGTH 4096

/* Every symbol could have the same endless name. */
#define NAME_LIMIT 8192

#define XRAY_ENTRY_SIZE 32
#define NT_STAPSDT	3

static int compare_imports(const void *a, const void *b)
{
	const struct import *left = a, *right = b;

	return cmp_int(left->slot, right->slot);
}

static bool fills_slot(const struct planner *planner, u32 type)
{
	if (planner->isa->machine == EM_X86_64)
		return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}

/* Some linkers leave a relocated word zero, so store its value in our copy. */
static void apply_relocation(void *context,
			     const struct elf_relocation *relocation)
{
	struct planner *planner = context;

	if (relocation->symbol && fills_slot(planner, relocation->type))
		vec_push(&planner->imports,
			 (struct import){ relocation->address,
					  relocation->symbol });
	if (!text_spans(&planner->text, relocation->value))
		return;
	text_mark(&planner->text, relocation->value, MARK_POINTED);

	vec_for_each(segment, &planner->text.segments) {
		u64 offset = relocation->address - segment->address;

		if (!(segment->flags & PF_X) && offset < segment->size &&
		    segment->size - offset >= sizeof(relocation->value))
			memcpy(segment->bytes + offset, &relocation->value,
			       sizeof(relocation->value));
	}
}

/* glibc's, on x86-64 and on AArch64. */
static bool has_rseq_signature(const struct text *text, u64 handler)
{
	size_t size;
	const u8 *bytes = text_at(text, handler - 4, &size);
	u32 word = xtrace_code_word(bytes, size, 0);

	return word == 0x53053053 || word == 0xd428bc00;
}

/* Find a descriptor by its shape: libraries keep them in sections of any name. */
static void mark_rseq(const struct planner *planner, u64 address)
{
	const struct text *text = &planner->text;
	const struct fde *handler;
	size_t size;
	const u8 *bytes = text_at(text, address, &size);
	u64 words[RSEQ_WORDS];

	if (size < sizeof(words))
		return;
	memcpy(words, bytes, sizeof(words));
	if (words[RSEQ_VERSION_AND_FLAGS] & ~RSEQ_FLAGS ||
	    !words[RSEQ_LENGTH] || words[RSEQ_LENGTH] > RSEQ_MAX_LENGTH ||
	    !text_spans(text, words[RSEQ_ABORT]))
		return;
	/* A table of callbacks can look the same, but it points at functions. */
	handler = unwind_fde_at(&planner->unwind, words[RSEQ_ABORT]);
	if (handler && handler->address == words[RSEQ_ABORT] &&
	    !has_rseq_signature(text, handler->address))
		return;
	text_mark(text, words[RSEQ_START], MARK_RSEQ);
	text_mark(text, words[RSEQ_ABORT], MARK_RSEQ);
}

/* Any aligned word may be a pointer. A wrong guess only costs coverage. */
static void mark_pointers(const struct planner *planner,
			  const struct segment *segment)
{
	const struct text *text = &planner->text;

	for (u64 at = -segment->address % 8; at + 8 <= segment->size; at += 8) {
		u64 address = segment->address + at, word;

		memcpy(&word, segment->bytes + at, sizeof(word));
		if (!text_spans(text, word) || text_section_at(text, address))
			continue;
		text_mark(text, word, MARK_POINTED);
		if (address % RSEQ_ALIGN == 8 * RSEQ_START)
			mark_rseq(planner, address - 8 * RSEQ_START);
	}
}

/* Compilers call cold parts NAME.cold, or NAME.cold.N. */
static bool names_function(const struct symbol *symbol)
{
	return symbol->defined &&
	       (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) &&
	       !memmem(symbol->name, strnlen(symbol->name, NAME_LIMIT), ".cold",
		       5);
}

static void mark_symbols(const struct text *text, const struct elf_file *file,
			 u32 type)
{
	struct symbols symbols;
	struct symbol symbol;

	if (!symbols_load(&symbols, file, type))
		return;
	for (int i = 0; symbols_get(&symbols, i, &symbol); i++)
		if (names_function(&symbol))
			text_mark(text, symbol.address, MARK_ENTERED);
}

/* An entry starts with its sled's address: absolute, or else relative to itself. */
static void mark_sleds(const struct text *text, const struct elf_file *file)
{
	GElf_Shdr header;
	const u8 *bytes;
	size_t size;

	if (!elf_file_section(file, "xray_instr_map", &header) ||
	    elf_file_is_bolted(file))
		return;
	bytes = text_at(text, header.sh_addr, &size);
	size = min(size, header.sh_size);
	for (size_t at = 0; at + XRAY_ENTRY_SIZE <= size;
	     at += XRAY_ENTRY_SIZE) {
		u64 word;

		memcpy(&word, bytes + at, sizeof(word));
		text_mark(text, word, MARK_SLED);
		text_mark(text, header.sh_addr + at + word, MARK_SLED);
	}
}

static void mark_probes(const struct text *text, const struct elf_file *file)
{
	size_t at = 0, name, description;
	GElf_Shdr header;
	Elf_Data *notes;
	GElf_Nhdr note;
	Elf_Scn *section = elf_file_section(file, ".note.stapsdt", &header);

	if (!section || header.sh_size > ELF_SECTION_LIMIT)
		return;
	notes = elf_getdata(section, NULL);
	while (notes &&
	       (at = gelf_getnote(notes, at, &note, &name, &description))) {
		u64 address;

		if (note.n_type != NT_STAPSDT ||
		    note.n_descsz < sizeof(address))
			continue;
		memcpy(&address, (u8 *)notes->d_buf + description,
		       sizeof(address));
		text_mark(text, address, MARK_PROBE);
	}
}

void mark_references(struct planner *planner, const struct elf_file *file)
{
	const struct text *text = &planner->text;

	elf_file_relocations(file, apply_relocation, planner);
	if (planner->imports.count)
		qsort(planner->imports.items, planner->imports.count,
		      sizeof(struct import), compare_imports);

	/* A file that can move has its pointers where the loader can write. */
	vec_for_each(segment, &text->segments)
		if (text->is_fixed || segment->flags & PF_W)
			mark_pointers(planner, segment);
	mark_symbols(text, file, SHT_DYNSYM);
	mark_symbols(text, file, SHT_SYMTAB);
	mark_sleds(text, file);
	mark_probes(text, file);
}

const char *import_in_slot(const struct planner *planner, u64 slot)
{
	const struct import key = { .slot = slot }, *import;

	if (!planner->imports.count)
		return NULL;
	import = bsearch(&key, planner->imports.items, planner->imports.count,
			 sizeof(key), compare_imports);
	return import ? import->symbol : NULL;
}

const char *import_by_plt(const struct planner *planner, u64 address)
{
	const struct code_section *plt =
		text_section_at(&planner->text, address);
	__u64 slot;
	u64 offset;

	if (!plt || !plt->is_plt)
		return NULL;
	offset = address - plt->address;
	if (planner->isa->decode_plt(plt->bytes + offset, plt->size - offset,
				     address,
				     &slot) != XTRACE_JUMP_THROUGH_SLOT)
		return NULL;
	return import_in_slot(planner, slot);
}
