// SPDX-License-Identifier: GPL-2.0-only
/* Whatever a file's tables say, its sleds are in order and lie in its code. */
#include <fcntl.h>

#include "ctl/binary/image_private.h"
#include "ctl/binary/risks.h"
#include "selftests/fuzz/fuzz.h"
#include "selftests/lib/samples.h"

#define NOP9  "\x66\x0f\x1f\x84\0\0\2\0\0"
#define NAMES "\0f\0" SLED_TABLE_SECTION "\0" PAD_SECTION

/* A whole program, small enough for mutations to find every field. */
struct program {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	Elf64_Shdr sections[6];
	Elf64_Sym symbols[3];
	Elf64_Rela relocation;
	struct table_entry table[3];
	u64 pads[1];
	u32 unwind[5];
	char names[sizeof(NAMES)];
	char entry[11], tail[17], exit[11], pad[9];
};

#define AT(member) offsetof(struct program, member)

#define SECTION(member, type, name, link)                            \
	{                                                            \
		.sh_name = (name),                                   \
		.sh_type = (type),                                   \
		.sh_flags = SHF_ALLOC,                               \
		.sh_addr = AT(member),                               \
		.sh_offset = AT(member),                             \
		.sh_link = (link),                                   \
		.sh_size = sizeof(((struct program *)NULL)->member), \
	}

#define SLED(index, member, sled_kind)                             \
	{                                                          \
		.sled = AT(member) - AT(table[index].sled),        \
		.function = AT(entry) - AT(table[index].function), \
		.kind = (sled_kind),                               \
		.version = 2,                                      \
	}

#define FUNCTION(address) { 1, STT_FUNC, .st_shndx = 1, .st_value = (address) }

static const struct program seed = {
	.header = {
		.e_ident = ELFMAG "\2\1\1",
		.e_type = ET_DYN,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = AT(segments),
		.e_shoff = AT(sections),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = ARRAY_SIZE(seed.segments),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(seed.sections),
		.e_shstrndx = 1,
	},
	.segments = {
		{ PT_LOAD, PF_R | PF_X, .p_filesz = sizeof(seed) },
		{ PT_GNU_EH_FRAME, .p_vaddr = AT(unwind) },
	},
	.sections = {
		{},
		SECTION(names, SHT_STRTAB, 0, 0),
		SECTION(symbols, SHT_SYMTAB, 0, 1),
		SECTION(relocation, SHT_RELA, 0, 2),
		SECTION(table, SHT_PROGBITS, 3, 0),
		SECTION(pads, SHT_PROGBITS, 3 + sizeof(SLED_TABLE_SECTION), 0),
	},
	.symbols = { {}, FUNCTION(AT(entry)), FUNCTION(AT(pad[6])) },
	.relocation.r_info = ELF64_R_INFO(1, R_X86_64_JUMP_SLOT),
	.table = {
		SLED(0, entry, SLED_ENTRY),
		SLED(1, tail, SLED_TAIL),
		SLED(2, exit, SLED_EXIT),
	},
	.pads = { AT(pad) },
	.unwind = { 0x3b031b01, 0, 1, AT(pad[6]) - AT(unwind) },
	.names = NAMES,
	.entry = "\xeb\x09" NOP9,
	.tail = "\xeb\x09" NOP9 "\xff\x25",
	.exit = "\xc3\x2e" NOP9,
	.pad = "\x90\x90\x90\x90\x90\x90\x90\x90\xc3",
};

static struct image *open_image(const void *data, size_t size)
{
	struct image *image;

	image_open(open(fuzz_file(data, size), O_RDONLY), "input", NULL,
		   &image);
	return image;
}

void fuzz_set_up(void)
{
	struct image *image = open_image(&seed, sizeof(seed));

	assert(image && image->nr_sleds == 4 && image->nr_functions == 2);
	image_close(image);
	fuzz_add_seed(&seed, sizeof(seed));
}

static void check_sled(struct image *image, u32 index)
{
	const struct image_sled *sled = &image->sleds[index];
	const char *symbol;
	u64 target;

	assert(!index || sled[-1].address < sled->address);
	assert(sled->function < image->nr_functions);
	assert(elf_file_has_code(&image_private(image)->file, sled->address,
				 1));
	image_tail_target(image, index, &target, &symbol);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct image *image = open_image(data, size);
	u64 bias;

	if (!image)
		return 0;
	for (u32 i = 0; i < image->nr_sleds; i++)
		check_sled(image, i);
	for (u32 i = 0; i < image->nr_functions; i++) {
		assert(image_function_at(image, image->functions[i].address) ==
		       (int)i);
		assert(image_function_name(image, i)[0]);
		image_entry_sled_end(image, i);
	}
	image_has_sled_code(image);
	image_risks(image, true);
	image_event_type_mask(image);
	image_load_bias(image, 0, 0, &bias);
	image_name_functions_as_llvm(image);
	image_close(image);
	return 0;
}
