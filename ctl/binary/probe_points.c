// SPDX-License-Identifier: GPL-2.0-or-later
#include <fnmatch.h>

#include "ctl/binary/image_private.h"
#include "ctl/binary/probe_points.h"
#include "ctl/util/map.h"
#include "uprobe.h"

#define USDT_SECTION ".note.stapsdt"
#define USDT_NOTE    3
/* The probe's, the base's and the semaphore's come before the names. */
#define USDT_ADDRESSES_SIZE (3 * sizeof(u64))

struct candidates {
	VEC(struct image_function) list;
	/* The addresses that are in the list, or must stay out of it. */
	struct map taken;
};

/* An indirect function's symbol is on its resolver, which runs only once. */
static void bar_resolvers(struct candidates *found,
			  const struct symbols *symbols)
{
	struct symbol symbol;

	for (int i = 1; symbols_get(symbols, i, &symbol); i++)
		if (symbol.defined && symbol.type == STT_GNU_IFUNC)
			map_put(&found->taken, symbol.address, found);
}

/* The cold part of a function has a symbol, but nothing calls it. */
static void add_functions(struct candidates *found, const struct elf_file *file,
			  const struct symbols *symbols)
{
	struct symbol symbol;

	for (int i = 1; symbols_get(symbols, i, &symbol); i++) {
		if (!symbol.defined || symbol.type != STT_FUNC ||
		    !symbol.name[0] || strstr(symbol.name, ".cold") ||
		    map_get(&found->taken, symbol.address) ||
		    !elf_file_has_code(file, symbol.address, 1))
			continue;
		map_put(&found->taken, symbol.address, found);
		vec_push(&found->list,
			 (struct image_function){ .address = symbol.address });
	}
}

static void find_functions(struct image *image, struct candidates *found)
{
	const struct elf_file *file = &image_private(image)->file;
	struct symbols tables[MAX_SYMBOL_TABLES];
	size_t count = image_symbol_tables(image, tables);

	for (u32 i = 0; i < image->nr_functions; i++)
		map_put(&found->taken, image->functions[i].address, found);
	for (size_t i = 0; i < count; i++)
		bar_resolvers(found, &tables[i]);
	for (size_t i = 0; i < count; i++)
		add_functions(found, file, &tables[i]);
	if (!found->list.count)
		return;

	vec_sort(&found->list, compare_functions);
	image_name_functions(image, found->list.items, found->list.count);
}

static void add_usdt(struct candidates *found, size_t first, const char *note,
		     size_t size)
{
	const char *provider = note + USDT_ADDRESSES_SIZE, *end = note + size;
	struct image_function probe = {};
	const char *name;
	char *symbol;

	if (size <= USDT_ADDRESSES_SIZE || end[-1])
		return;
	name = provider + strlen(provider) + 1;
	if (name == end || strchr(provider, ':'))
		return;
	symbol = format("%s:%s", provider, name);
	for (size_t i = first; i < found->list.count; i++) {
		if (!strcmp(found->list.items[i].symbol, symbol)) {
			free(symbol);
			return;
		}
	}
	memcpy(&probe.address, note, sizeof(probe.address));
	probe.symbol = symbol;
	vec_push(&found->list, probe);
}

static void find_usdt(const struct elf_file *file, struct candidates *found)
{
	size_t first = found->list.count, at = 0, owner, body;
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, USDT_SECTION, &header);
	Elf_Data *notes;
	GElf_Nhdr note;

	if (!section || header.sh_size > ELF_SECTION_LIMIT)
		return;
	notes = elf_getdata(section, NULL);
	while (notes && (at = gelf_getnote(notes, at, &note, &owner, &body)))
		if (note.n_type == USDT_NOTE)
			add_usdt(found, first, (char *)notes->d_buf + body,
				 note.n_descsz);
}

u32 image_turn_to_probes(struct image *image)
{
	struct image_private *self = image_private(image);
	struct candidates found = {};
	u32 first_usdt;

	find_functions(image, &found);
	first_usdt = found.list.count;
	find_usdt(&self->file, &found);
	map_release(&found.taken, NULL);

	free_texts(self->names, image->nr_functions);
	free(image->functions);
	image->functions = found.list.items;
	image->nr_functions = found.list.count;
	image->nr_sleds = 0;
	self->names = xcalloc(image->nr_functions, sizeof(char *));
	for (u32 i = first_usdt; i < image->nr_functions; i++)
		self->names[i] = (char *)image->functions[i].symbol;
	return first_usdt;
}

/* These look at their return address, keep it, or leave on another stack. */
static bool minds_its_return(const char *symbol)
{
	static const char *const patterns[] = {
		"*setjmp",     "*longjmp*",   "[gs]etcontext",
		"swapcontext", "*_fcontext",  "vfork",
		"clone",       "clone3",      "syscall",
		"dl*open",     "dl*sym",      "dl_iterate_phdr",
		"backtrace",   "Unwind_*",    "mcount",
		"fentry__",    "x86.get_pc*", "x86_*_thunk*",
	};

	symbol += strspn(symbol, "_");
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], symbol, 0))
			return true;
	return false;
}

static bool is_plain_entry(Dwarf_Frame *frame)
{
	Dwarf_Op room[3], *ops;
	bool is_signal;
	size_t count;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	if (column < 0 || is_signal || dwarf_frame_cfa(frame, &ops, &count) ||
	    count != 1 || ops->atom != DW_OP_bregx ||
	    ops->number != UPROBE_DWARF_SP || ops->number2 != UPROBE_ENTRY_CFA)
		return false;
	if (dwarf_frame_register(frame, column, room, &ops, &count))
		return false;
	/* In its register, as opposed to undefined. */
	if (!UPROBE_ENTRY_CFA)
		return !count && !ops;
	return count == 2 && ops[1].atom == DW_OP_plus_uconst &&
	       ops[1].number == -(Dwarf_Word)UPROBE_ENTRY_CFA;
}

/* A return probe overwrites the return address's place, whatever it holds. */
static bool has_return_address(struct image_private *self, u64 address)
{
	Dwarf_Frame *frame;
	bool has;

	if (!self->unwind_table)
		self->unwind_table = dwarf_getcfi_elf(self->file.elf);
	if (dwarf_cfi_addrframe(self->unwind_table, address, &frame))
		return false;
	has = is_plain_entry(frame);
	free(frame);
	return has;
}

enum probe_kind image_probe_point(struct image *image, u32 function,
				  u64 *offset)
{
	const struct image_function *about = &image->functions[function];
	struct image_private *self = image_private(image);
	u32 code = 0;

	if (!elf_file_read(&self->file, about->address, &code, sizeof(code)) ||
	    !uprobe_can_step(code))
		return PROBE_NONE;
	vec_for_each(segment, &self->file.segments)
		if (segment->p_type == PT_LOAD &&
		    about->address - segment->p_vaddr < segment->p_filesz)
			*offset = about->address - segment->p_vaddr +
				  segment->p_offset;
	if (minds_its_return(about->symbol) ||
	    !has_return_address(self, about->address))
		return PROBE_ENTRY_ONLY;
	return PROBE_PAIRED;
}

int image_descriptor(struct image *image)
{
	return image_private(image)->file.fd;
}

enum return_hazard image_return_hazard(struct image *image, bool is_program)
{
	u64 address, size;

	if (!image_find_section(image, ".go.buildinfo", &address, &size) ||
	    !image_find_section(image, ".note.go.buildid", &address, &size))
		return HAZARD_GO;
	if (image_uses(image, is_program, "swapcontext") ||
	    image_uses(image, is_program, "makecontext") ||
	    image_uses(image, is_program, "jump_fcontext"))
		return HAZARD_FIBERS;
	if (image_imports(image, "_Unwind_RaiseException") ||
	    image_uses(image, is_program, "__cxa_throw") ||
	    image_uses(image, is_program, "rust_eh_personality"))
		return HAZARD_EXCEPTIONS;
	return HAZARD_NONE;
}
