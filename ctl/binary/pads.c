// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pads of -fpatchable-function-entry. Their table does not say where among
 * the NOPs a function starts, and a jump over NOPs that threads run would kill
 * them. So a pad counts only if a symbol or the unwind table starts a function
 * just after its sixth NOP.
 *
 * Nor is the table complete: GCC 12 ties a file's entries to its first function,
 * and the linker drops them all if that is a repeated inline one. So the table only
 * says that there are pads, and every function is examined.
 */
#include "ctl/binary/image_private.h"
#include "trampolines/x86_64/jump.h"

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
	GElf_Shdr header;
	size_t count;

	if (!image->isa || !image->isa->has_gcc_sleds ||
	    !elf_file_section(file, PAD_SECTION, &header))
		return;
	starts = image_function_starts(image, &count);
	for (size_t i = 0; i < count && table->entries.count < SLED_TABLE_LIMIT;
	     i++)
		add_if_safe(file, starts[i].address, table);
}
