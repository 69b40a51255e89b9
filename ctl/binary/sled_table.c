// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/sled_table.h"
#include "ctl/util/map.h"

/* From this version on, an address is relative to its own field. */
#define RELATIVE_VERSION 2
#define NEWEST_VERSION	 2

/* An entry is four words: two addresses, then these bytes and padding. */
enum {
	KIND_BYTE,
	ALWAYS_INSTRUMENT_BYTE,
	VERSION_BYTE
};

static u64 load_word(const u8 *bytes, size_t size)
{
	u64 word = 0;

	memcpy(&word, bytes, size);
	return word;
}

/* Returns false for an entry whose code the linker dropped. */
static bool decode(const u8 *bytes, u64 address, size_t word,
		   struct sled_entry *entry)
{
	u64 sled = load_word(bytes, word);
	u64 function = load_word(bytes + word, word);
	u64 mask = word == 8 ? UINT64_MAX : UINT32_MAX;

	*entry = (struct sled_entry){
		.address = sled,
		.function = function,
		.kind = bytes[2 * word + KIND_BYTE],
		.always_instrument = bytes[2 * word + ALWAYS_INSTRUMENT_BYTE],
		.version = bytes[2 * word + VERSION_BYTE],
	};
	if (entry->version >= RELATIVE_VERSION) {
		entry->address = (sled + address) & mask;
		entry->function = (function + address + word) & mask;
	}
	/* Linkers zero either the field or the address that it leads to. */
	return sled && function && entry->function;
}

static int check_size(u64 size, size_t entry_size, const char *path)
{
	if (size % entry_size)
		return fail_damaged(path, "it ends within an entry");
	if (size / entry_size > SLED_TABLE_LIMIT)
		return fail(
			-E2BIG,
			"%s has %" PRIu64
			" sleds, and the limit is %u; instrument fewer functions",
			path, size / entry_size, SLED_TABLE_LIMIT);
	return 0;
}

int sled_table_parse(struct sled_table *table, const u8 *bytes, size_t size,
		     u64 address, bool is_64bit, const char *path)
{
	size_t word = is_64bit ? 8 : 4, entry_size = 4 * word;
	int err = check_size(size, entry_size, path);
	u64 function = 0;
	u32 id = 1;

	if (err)
		return err;
	vec_reserve(&table->entries, table->entries.count + size / entry_size);

	for (size_t at = 0; at < size; at += entry_size) {
		struct sled_entry entry;
		bool kept = decode(bytes + at, address + at, word, &entry);

		/* XRay numbers the dropped functions too. */
		id += function && entry.function != function;
		function = entry.function;
		entry.xray_id = id;
		if (!kept)
			continue;
		if (entry.version > NEWEST_VERSION ||
		    entry.kind > SLED_TYPED_EVENT)
			return fail(
				-EBADMSG,
				"%s: sled %zu is of unknown kind %u, version %u; the file is damaged, or its compiler is too new",
				path, at / entry_size, entry.kind,
				entry.version);
		vec_push(&table->entries, entry);
	}
	return 0;
}

static int check_addresses(const struct sled_table *table,
			   const struct elf_file *file, const char *path)
{
	vec_for_each(entry, &table->entries) {
		bool sled_is_code = elf_file_has_code(file, entry->address, 1);

		if (!sled_is_code ||
		    !elf_file_has_code(file, entry->function, 1))
			return fail_damaged(
				path,
				"its %s at 0x%" PRIx64
				" is outside the executable segments",
				sled_is_code ? "function" : "sled",
				sled_is_code ? entry->function :
					       entry->address);
	}
	return 0;
}

int sled_table_read(struct sled_table *table, const struct elf_file *file,
		    const char *path)
{
	size_t word = elf_file_is_64bit(file) ? 8 : 4;
	GElf_Shdr header;
	u8 *bytes __free = NULL;
	int err;

	if (!elf_file_section(file, SLED_TABLE_SECTION, &header) ||
	    header.sh_type == SHT_NOBITS || !header.sh_size)
		return 0;
	err = check_size(header.sh_size, 4 * word, path);
	if (err)
		return err;
	bytes = elf_file_load(file, &header);
	if (!bytes)
		return fail_damaged(path, "it runs past the end of the file");

	if (header.sh_flags & SHF_WRITE)
		elf_file_relocate(file, &header, bytes);
	err = sled_table_parse(table, bytes, header.sh_size, header.sh_addr,
			       word == 8, path);
	return err ?: check_addresses(table, file, path);
}

/* Of identical functions that were folded, XRay's last id is the one in use. */
static int compare_by_function(const void *a, const void *b)
{
	const struct sled_entry *left = a, *right = b;

	return cmp_int(left->function, right->function) ?:
		       cmp_int(right->xray_id, left->xray_id);
}

static int compare_sleds(const void *a, const void *b)
{
	const struct image_sled *left = a, *right = b;

	return cmp_int(left->address, right->address) ?:
		       cmp_int(map_key(left->function, left->kind),
			       map_key(right->function, right->kind));
}

/* Linkers mostly leave a table in order. */
static void sort(void *items, size_t count, size_t size,
		 int (*compare)(const void *, const void *))
{
	for (size_t i = 1; i < count; i++) {
		const u8 *item = (const u8 *)items + i * size;

		if (compare(item - size, item) > 0) {
			qsort(items, count, size, compare);
			return;
		}
	}
}

void sled_table_index(struct sled_table *table, struct image *image)
{
	size_t count = table->entries.count;
	struct image_function *function = NULL;
	struct image_sled *sleds;
	u32 nr_sleds = 0;

	sort(table->entries.items, count, sizeof(struct sled_entry),
	     compare_by_function);
	image->sleds = sleds = xcalloc(count, sizeof(*sleds));
	image->functions = xcalloc(count, sizeof(*function));
	image->nr_functions = image->nr_sleds = 0;

	vec_for_each(entry, &table->entries) {
		if (!function || function->address != entry->function) {
			function = &image->functions[image->nr_functions++];
			function->address = entry->function;
			function->xray_id = entry->xray_id;
		}
		/* A pad beside real sleds would count each call twice. */
		if (entry->xray_id || !function->xray_id)
			sleds[nr_sleds++] = (struct image_sled){
				.address = entry->address,
				.function = image->nr_functions - 1,
				.kind = entry->kind,
			};
	}
	image->functions = xreallocarray(image->functions, image->nr_functions,
					 sizeof(*function));

	sort(sleds, nr_sleds, sizeof(*sleds), compare_sleds);
	for (u32 i = 0; i < nr_sleds; i++)
		if (!i || sleds[i].address != sleds[i - 1].address)
			sleds[image->nr_sleds++] = sleds[i];
}
