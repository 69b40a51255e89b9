// SPDX-License-Identifier: GPL-2.0-or-later
/* What the code around an image's sleds says about them. */
#include "ctl/target/image_private.h"
#include "trampolines/x86_64/jump.h"

#define X86_RETURN     0xc3
#define X86_SHORT_JUMP 0xeb

struct code {
	u8 bytes[X86_DECODE_SIZE];
	size_t size;
};

static struct code read_code(struct image *image, u64 address)
{
	struct code code;

	code.size = elf_file_read(&image_private(image)->file, address,
				  code.bytes, sizeof(code.bytes));
	return code;
}

bool image_has_sled_code(struct image *image)
{
	if (image->machine != EM_X86_64)
		return true;
	for (u32 i = 0; i < image->nr_sleds; i++) {
		const struct image_sled *sled = &image->sleds[i];
		struct code code = read_code(image, sled->address);
		u8 gate = sled->kind == SLED_EXIT ? X86_RETURN : X86_SHORT_JUMP;

		if (sled->kind >= SLED_PAD ||
		    (code.size && code.bytes[0] == gate))
			return true;
	}
	return false;
}

void image_correct_stacks(struct image *image)
{
	if (image->machine != EM_X86_64)
		return;
	for (u32 i = 0; i < image->nr_sleds; i++) {
		struct image_sled *sled = &image->sleds[i];
		u64 start = image->functions[sled->function].address;
		struct code code;

		/* Spare most reads: alignment and endbr64 add 1 and 4. */
		if (sled->kind != SLED_ENTRY || !((sled->address - start) & 2))
			continue;
		code = read_code(image, start);
		sled->stack_correction =
			(s8)x86_pushed_at_entry(code.bytes, code.size);
	}
}

u64 image_entry_sled_end(const struct image *image, u32 function)
{
	u64 start = image->functions[function].address;
	u32 low = 0, high = image->nr_sleds;
	const struct image_sled *sled;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (image->sleds[middle].address < start)
			low = middle + 1;
		else
			high = middle;
	}
	sled = &image->sleds[low];
	/* A pad starts before its function, which begins with two NOPs. */
	if (low == image->nr_sleds || sled->function != function)
		return start + 2;
	return sled->address + X86_SLED_SIZE;
}

static void note_slot(void *context, const struct elf_relocation *relocation)
{
	struct image_private *self = context;

	/* Other relocations fill variables, which the program may change. */
	if (relocation->symbol && (relocation->type == R_X86_64_JUMP_SLOT ||
				   relocation->type == R_X86_64_GLOB_DAT))
		vec_push(&self->got, (struct got_slot){ relocation->address,
							relocation->symbol });
}

static int compare_slots(const void *a, const void *b)
{
	const struct got_slot *left = a, *right = b;

	return cmp_int(left->address, right->address);
}

static const char *slot_symbol(struct image *image, u64 address)
{
	struct image_private *self = image_private(image);
	struct got_slot key = { .address = address }, *slot;

	if (!self->read_got) {
		elf_file_relocations(&self->file, note_slot, self);
		if (self->got.count)
			qsort(self->got.items, self->got.count, sizeof(key),
			      compare_slots);
		self->read_got = true;
	}
	if (!self->got.count)
		return NULL;
	slot = bsearch(&key, self->got.items, self->got.count, sizeof(key),
		       compare_slots);
	return slot ? slot->symbol : NULL;
}

static const char *plt_symbol(struct image *image, u64 address)
{
	struct code code = read_code(image, address);
	__u64 slot;

	if (!x86_decode_plt(code.bytes, code.size, address, &slot))
		return NULL;
	return slot_symbol(image, slot);
}

bool image_tail_target(struct image *image, u32 sled, u64 *address,
		       const char **symbol)
{
	u64 jump = image->sleds[sled].address + X86_SLED_SIZE;
	__u64 target;
	struct code code;

	*symbol = NULL;
	if (image->machine != EM_X86_64 || image->sleds[sled].kind != SLED_TAIL)
		return false;
	code = read_code(image, jump);

	switch (x86_decode_jump(code.bytes, code.size, jump, &target)) {
	case X86_JUMP_DIRECT:
		*address = target;
		if (image_function_at(image, *address) < 0)
			*symbol = plt_symbol(image, *address);
		return true;
	case X86_JUMP_THROUGH_SLOT:
		*symbol = slot_symbol(image, target);
		return *symbol;
	default:
		return false;
	}
}
