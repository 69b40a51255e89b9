// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pads of -fpatchable-function-entry. Their table does not say where among
 * the NOPs a function starts, and a jump over NOPs that threads run would kill
 * them. So a pad counts only if a symbol or the unwind table starts a function
 * just after its sixth NOP.
 */
#include "ctl/binary/image_private.h"
#include "trampolines/x86_64/jump.h"

/* Where the listed pads' functions would start, in order. NULL for none. */
static struct image_function *read_starts(struct elf_file *file, size_t limit,
					  size_t *count)
{
	struct image_function *starts;
	GElf_Shdr header;
	u64 *pads __free = NULL;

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
	qsort(starts, *count, sizeof(*starts), compare_functions);
	return starts;
}

static void add_if_safe(struct elf_file *file, u64 start,
			struct sled_table *table)
{
	u64 pad = start - X86_PAD_BEFORE;
	u8 code[XTRACE_DECODE_SIZE];
	int kind = x86_pad_kind(code,
				elf_file_read(file, pad, code, sizeof(code)));

	if (kind < 0 || !elf_file_has_code(file, pad, X86_PAD_BEFORE + 1))
		return;
	vec_push(&table->entries, (struct sled_entry){
					  .address = pad,
					  .function = start,
					  .kind = kind,
				  });
}

void image_find_pads(struct image *image, struct sled_table *table)
{
	struct elf_file *file = &image_private(image)->file;
	struct image_function *starts __free = NULL;
	size_t count, nr_unwound;
	u64 *unwound __free = NULL;

	if (!image->isa || !image->isa->has_gcc_sleds)
		return;
	starts = read_starts(file, SLED_TABLE_LIMIT - table->entries.count,
			     &count);
	if (!starts)
		return;
	image_name_functions(image, starts, count);
	unwound = elf_file_unwind_starts(file, &nr_unwound);
	for (size_t i = 0, next = 0; i < count; i++) {
		u64 start = starts[i].address;

		while (next < nr_unwound && unwound[next] < start)
			next++;
		if (starts[i].symbol ||
		    (next < nr_unwound && unwound[next] == start))
			add_if_safe(file, start, table);
	}
}
