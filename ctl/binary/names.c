// SPDX-License-Identifier: GPL-2.0-or-later
/* Naming an image's functions, and finding them by any of their names. */
#include "ctl/binary/image_private.h"
#include "ctl/util/demangle.h"
#include "ctl/util/map.h"
#include "ctl/util/qualifier.h"

/* A linker may fold thousands of functions into one: seek repeats in this many. */
#define ALIASES_COMPARED 16

int compare_functions(const void *left, const void *right)
{
	const struct image_function *a = left, *b = right;

	return cmp_int(a->address, b->address);
}

int function_index(const struct image_function *functions, size_t count,
		   u64 address)
{
	const struct image_function key = { .address = address }, *found = NULL;

	if (count)
		found = bsearch(&key, functions, count, sizeof(key),
				compare_functions);
	return found ? (int)(found - functions) : -ENOENT;
}

size_t image_symbol_tables(struct image *image,
			   struct symbols tables[MAX_SYMBOL_TABLES])
{
	struct image_private *self = image_private(image);
	size_t count = symbols_load(tables, &self->file, SHT_DYNSYM);
	const struct elf_file *debug;

	if (symbols_load(&tables[count], &self->file, SHT_SYMTAB))
		return count + 1;
	count += symbols_load(&tables[count], image_mini_debug(image),
			      SHT_SYMTAB);
	debug = image_debug_file(image);
	return count +
	       (debug && symbols_load(&tables[count], debug, SHT_SYMTAB));
}

/* Callers know a function by a current, exported name without underscores. */
u16 symbol_rank(const struct symbols *table, const struct symbol *symbol)
{
	bool is_odd = symbol->is_old_version || strpbrk(symbol->name, ".@");
	int underscores = (int)strspn(symbol->name, "_");

	return 1 + (is_odd << 5 | !table->is_dynamic << 4 |
		    min(underscores, 3) << 2 |
		    (symbol->binding == STB_LOCAL) << 1 |
		    (symbol->binding == STB_WEAK));
}

static bool is_better(const struct image_function *function, const char *symbol,
		      u16 rank)
{
	int order = cmp_int(rank, function->rank) ?:
			    cmp_int(strlen(symbol), strlen(function->symbol));

	return (order ?: strcmp(symbol, function->symbol)) < 0;
}

static void *own(struct image *image, void *memory)
{
	vec_push(&image_private(image)->owned, memory);
	return memory;
}

static void add_alias(struct image *image, struct image_function *function,
		      const char *symbol)
{
	struct alias *alias = function->aliases;

	if (!strcmp(symbol, function->symbol))
		return;
	for (int i = 0; alias && i < ALIASES_COMPARED; alias = alias->next, i++)
		if (!strcmp(symbol, alias->symbol))
			return;
	alias = own(image, xmalloc(sizeof(*alias)));
	*alias = (struct alias){ function->aliases, symbol };
	function->aliases = alias;
}

bool image_offer_name(struct image *image, struct image_function *function,
		      const char *symbol, u16 rank)
{
	const char *old = function->symbol;

	if (old && !is_better(function, symbol, rank)) {
		add_alias(image, function, symbol);
		return false;
	}
	function->symbol = symbol;
	function->rank = rank;
	if (old)
		add_alias(image, function, old);
	return true;
}

/* The one of @functions that @symbol names, or NULL. */
static struct image_function *function_of(const struct symbol *symbol,
					  struct image_function *functions,
					  size_t count)
{
	int index;

	if (!symbol->defined || !symbol->name[0] ||
	    (symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC))
		return NULL;
	index = function_index(functions, count, symbol->address);
	return index < 0 ? NULL : &functions[index];
}

/* @seen counts the units so far, by the hash of their name. */
static const char *unit_name(struct image *image, struct map *seen,
			     const char *file)
{
	u32 earlier = map_get_index(seen, hash_text(file)) + 1;

	map_put_index(seen, hash_text(file), earlier);
	if (!*file)
		return NULL;
	return earlier ? own(image, format("%s#%u", file, earlier + 1)) : file;
}

static void name_from(struct image *image, const struct symbols *table,
		      struct image_function *functions, size_t count)
{
	const char *unit = NULL;
	struct map units = {};
	struct symbol symbol;

	for (int i = 1; symbols_get(table, i, &symbol); i++) {
		struct image_function *function =
			function_of(&symbol, functions, count);
		u16 rank;

		/* A unit's local symbols follow its file's. */
		if (symbol.type == STT_FILE)
			unit = unit_name(image, &units, basename(symbol.name));
		if (!function)
			continue;
		rank = symbol_rank(table, &symbol);
		/* An ifunc's symbol lies on its resolver, which callers never reach. */
		if (symbol.type == STT_GNU_IFUNC) {
			symbol.name =
				own(image, format("%s.resolver", symbol.name));
			rank += RANK_RESOLVER;
		}
		if (image_offer_name(image, function, symbol.name, rank)) {
			function->is_global = symbol.binding != STB_LOCAL;
			function->is_weak = symbol.binding == STB_WEAK;
			function->unit = function->is_global ? NULL : unit;
		}
	}
	map_release(&units, NULL);
}

void image_name_functions(struct image *image, struct image_function *functions,
			  size_t count)
{
	struct symbols tables[MAX_SYMBOL_TABLES];
	size_t nr_tables = count ? image_symbol_tables(image, tables) : 0;

	for (size_t i = 0; i < nr_tables; i++)
		name_from(image, &tables[i], functions, count);
}

void image_set_functions(struct image *image, struct image_function *functions,
			 size_t count)
{
	struct image_private *self = image_private(image);

	free_texts(self->names, image->nr_functions);
	self->names = NULL;
	debug_info_close(self->debug_info);
	self->debug_info = NULL;
	free(image->functions);
	image->functions = functions;
	image->nr_functions = count;
	image->nr_sleds = 0;
	image_name_functions(image, functions, count);
}

/* LLVM reads only the fullest table, and takes the last of the largest symbols. */
void image_name_functions_as_llvm(struct image *image)
{
	struct symbols tables[MAX_SYMBOL_TABLES];
	size_t nr_tables = image_symbol_tables(image, tables);
	u64 *sizes = xcalloc(image->nr_functions, sizeof(*sizes));
	struct symbol symbol;

	for (int i = 1;
	     nr_tables && symbols_get(&tables[nr_tables - 1], i, &symbol);
	     i++) {
		struct image_function *function = function_of(
			&symbol, image->functions, image->nr_functions);

		if (function &&
		    symbol.size >= sizes[function - image->functions]) {
			sizes[function - image->functions] = symbol.size;
			function->symbol = symbol.name;
		}
	}
	free(sizes);
}

const char *image_function_name(struct image *image, u32 function)
{
	const struct image_function *entry = &image->functions[function];
	struct image_private *self = image_private(image);

	if (entry->symbol && entry->symbol[0] != '_' &&
	    !strchr(entry->symbol, '.'))
		return entry->symbol;
	if (!self->names)
		self->names = xcalloc(image->nr_functions, sizeof(char *));
	if (!self->names[function])
		self->names[function] = function_name(
			entry->symbol, image->path, entry->address);
	return self->names[function];
}

struct candidate {
	struct image *image;
	u32 function;
};

static bool matches_name(const char *pattern, const void *context)
{
	const struct candidate *candidate = context;
	struct image *image = candidate->image;
	u32 function = candidate->function;
	const struct image_function *entry = &image->functions[function];

	if (glob_matches_alias(pattern, entry->aliases))
		return true;
	if (entry->symbol && glob_rules_out(pattern, entry->symbol))
		return false;
	return glob_matches_function(
		pattern, image_function_name(image, function), entry->symbol);
}

bool image_function_matches(struct image *image, u32 function,
			    const char *pattern)
{
	const struct image_function *entry = &image->functions[function];
	struct function_place place = { image->path, entry->unit, entry->symbol,
					entry->address };

	return qualified_match(pattern, &place, matches_name,
			       &(struct candidate){ image, function });
}
