// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/image_private.h"

/* Lower is better. An indirect function's symbol lies on its resolver. */
static int alias_rank(const struct symbol *symbol)
{
	int underscores = (int)strspn(symbol->name, "_");

	return (symbol->type != STT_FUNC) << 8 |
	       !!strpbrk(symbol->name, ".@") << 7 | min(underscores, 3) << 2 |
	       (symbol->binding == STB_LOCAL) << 1 |
	       (symbol->binding == STB_WEAK);
}

bool alias_is_plainer(const struct symbol *symbol, const struct symbol *rival)
{
	return (cmp_int(alias_rank(symbol), alias_rank(rival)) ?:
			strcmp(symbol->name, rival->name)) < 0;
}

bool alias_is_no_smaller(const struct symbol *symbol,
			 const struct symbol *rival)
{
	return symbol->size >= rival->size;
}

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

static bool names_code(const struct symbol *symbol)
{
	return symbol->defined && symbol->name[0] &&
	       (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC);
}

void symbols_name_functions(const struct symbols *symbols, alias_rule_t *better,
			    struct image_function *functions, size_t count)
{
	/* For each function, the index of the symbol that we gave it. */
	int *chosen = xcalloc(count, sizeof(*chosen));
	struct symbol symbol, rival;

	for (int i = 1; symbols_get(symbols, i, &symbol); i++) {
		int at;

		if (!names_code(&symbol))
			continue;
		at = function_index(functions, count, symbol.address);
		if (at < 0)
			continue;
		if (!functions[at].symbol ||
		    (chosen[at] && symbols_get(symbols, chosen[at], &rival) &&
		     better(&symbol, &rival))) {
			functions[at].symbol = symbol.name;
			functions[at].is_global = symbol.binding != STB_LOCAL;
			functions[at].is_weak = symbol.binding == STB_WEAK;
			chosen[at] = i;
		}
	}
	free(chosen);
}
