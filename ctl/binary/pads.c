// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pads of -fpatchable-function-entry. Their table does not say where among
 * the NOPs a function starts, and a jump over NOPs that threads run would kill
 * them. So a pad counts only if a symbol or the unwind table starts a function
 * just after its sixth NOP.
 */
#include <dwarf.h>

#include "ctl/binary/image_private.h"
#include "trampolines/x86_64/jump.h"

/* The start of .eh_frame_hdr as linkers write it. */
struct unwind_header {
	u8 version;
	u8 frames_encoding;
	u8 count_encoding;
	u8 table_encoding;
	s32 frames;
	u32 count;
};

struct unwind_row {
	s32 start;
	s32 description;
};

static bool unwind_table_starts(struct elf_file *file, u64 address)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct unwind_header header;
	u32 low = 0, high;

	if (!segment ||
	    elf_file_read(file, segment->p_vaddr, &header, sizeof(header)) !=
		    sizeof(header) ||
	    header.version != 1 || header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;

	for (high = header.count; low < high;) {
		u32 middle = low + (high - low) / 2;
		struct unwind_row row;
		u64 at = segment->p_vaddr + sizeof(header) +
			 (u64)middle * sizeof(row);

		if (elf_file_read(file, at, &row, sizeof(row)) != sizeof(row))
			return false;
		if (segment->p_vaddr + row.start == address)
			return true;
		if (segment->p_vaddr + row.start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

static int compare_functions(const void *a, const void *b)
{
	const struct image_function *left = a, *right = b;

	return cmp_int(left->address, right->address);
}

/* Where the listed pads' functions would start, in order. NULL for none. */
static struct image_function *read_starts(struct elf_file *file, size_t limit,
					  size_t *count)
{
	struct image_function *starts;
	GElf_Shdr header;
	u64 *pads;

	if (!elf_file_section(file, PAD_SECTION, &header))
		return NULL;
	*count = header.sh_size / sizeof(*pads);
	pads = *count <= limit ? elf_file_load(file, &header) : NULL;
	if (!pads)
		return NULL;
	elf_file_relocate(file, &header, pads);

	starts = xcalloc(*count, sizeof(*starts));
	for (size_t i = 0; i < *count; i++)
		starts[i].address = pads[i] + X86_PAD_BEFORE;
	free(pads);
	qsort(starts, *count, sizeof(*starts), compare_functions);
	return starts;
}

static void add_if_safe(struct elf_file *file,
			const struct image_function *start,
			struct sled_table *table)
{
	u64 pad = start->address - X86_PAD_BEFORE;
	u8 code[XTRACE_DECODE_SIZE];
	int kind = x86_pad_kind(code,
				elf_file_read(file, pad, code, sizeof(code)));

	if (kind < 0 || !elf_file_has_code(file, pad, X86_PAD_BEFORE + 1))
		return;
	if (start->symbol || unwind_table_starts(file, start->address))
		vec_push(&table->entries, (struct sled_entry){
						  .address = pad,
						  .function = start->address,
						  .kind = kind,
					  });
}

void image_find_pads(struct image *image, struct sled_table *table)
{
	struct elf_file *file = &image_private(image)->file;
	struct image_function *starts;
	size_t count;

	if (!image->isa || !image->isa->has_gcc_sleds)
		return;
	starts = read_starts(file, SLED_TABLE_LIMIT - table->entries.count,
			     &count);
	if (!starts)
		return;
	image_name_functions(image, starts, count);
	for (size_t i = 0; i < count; i++)
		add_if_safe(file, &starts[i], table);
	free(starts);
}
