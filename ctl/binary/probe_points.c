// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/image_private.h"
#include "ctl/binary/probe_points.h"

#define USDT_SECTION ".note.stapsdt"
#define USDT_NOTE    3
/* The probe's, the base's and the semaphore's come before the names. */
#define USDT_ADDRESSES_SIZE (3 * sizeof(u64))

struct candidates {
	VEC(struct image_function) list;
};

static void add_usdt(struct candidates *found, const char *note, size_t size)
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
	for (size_t i = 0; i < found->list.count; i++) {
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
	size_t at = 0, owner, body;
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, USDT_SECTION, &header);
	Elf_Data *notes;
	GElf_Nhdr note;

	if (!section || header.sh_size > ELF_SECTION_LIMIT)
		return;
	notes = elf_getdata(section, NULL);
	while (notes && (at = gelf_getnote(notes, at, &note, &owner, &body)))
		if (note.n_type == USDT_NOTE)
			add_usdt(found, (char *)notes->d_buf + body,
				 note.n_descsz);
}

void image_turn_to_usdt(struct image *image)
{
	struct image_private *self = image_private(image);
	struct candidates found = {};

	find_usdt(&self->file, &found);
	free_texts(self->names, image->nr_functions);
	free(image->functions);
	image->functions = found.list.items;
	image->nr_functions = found.list.count;
	image->nr_sleds = 0;
	self->names = xcalloc(image->nr_functions, sizeof(char *));
	for (u32 i = 0; i < image->nr_functions; i++)
		self->names[i] = (char *)image->functions[i].symbol;
}

struct elf_file *image_file(struct image *image)
{
	return &image_private(image)->file;
}
