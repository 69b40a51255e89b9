// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "trampolines/dotnet/metadata.h"
#include "trampolines/dotnet/profiler.h"

EXPORT struct xtrace_mailbox xtrace_mailbox = {
	.version = XTRACE_MAILBOX_VERSION,
};

/* Callbacks take it, so it is never held across a call to the runtime. */
static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;

struct module *modules_first(void)
{
	return LOAD(modules);
}

static struct module **find_link(clr_id id)
{
	struct module **link = &modules;

	while (*link && (*link)->id != id)
		link = &(*link)->next;
	return link;
}

static char *read_path(clr_id id)
{
	char16_t *wide = calloc(PATH_MAX, sizeof(*wide));
	uint32_t length = 0, flags = 0;
	char *path = NULL;

	if (wide &&
	    com_call(runtime, INFO_GET_MODULE_INFO2, id, NULL, PATH_MAX - 1,
		     &length, wide, NULL, &flags) &&
	    !(flags & MODULE_IS_DYNAMIC))
		path = malloc(3 * (size_t)length + 1);
	if (path)
		utf16_to_utf8(path, wide);
	free(wide);
	return path;
}

struct module *module_add(clr_id id)
{
	char *path = read_path(id);
	struct module *module = path ? calloc(1, sizeof(*module)) : NULL;

	if (!module) {
		free(path);
		return NULL;
	}
	module->id = id;
	module->path = path;
	module->is_framework = xtrace_names_framework(basename(path));

	pthread_mutex_lock(&modules_lock);
	module->next = modules;
	STORE(modules, module);
	pthread_mutex_unlock(&modules_lock);
	return module;
}

/* What the mailbox points at stays: a tracer may be reading it. */
void module_remove(clr_id id)
{
	struct module **link, *module;

	pthread_mutex_lock(&modules_lock);
	link = find_link(id);
	module = *link;
	if (module)
		STORE(*link, module->next);
	pthread_mutex_unlock(&modules_lock);
	if (!module)
		return;

	if (module->assembly) {
		module->assembly->is_unloaded = true;
		RAISE(xtrace_mailbox.changes);
	}
	free(module->rejitted.items);
	free(module->path);
	free(module);
}

static bool has_method(struct com *metadata, uint32_t row)
{
	int (*is_valid)(struct com *, uint32_t) =
		(int (*)(struct com *,
			 uint32_t))metadata->methods[METADATA_IS_VALID_TOKEN];

	return is_valid(metadata, TOKEN_METHOD | row);
}

static struct method *list_methods(FILE *out, struct com *metadata,
				   uint32_t *count)
{
	struct method_def definition;
	struct method *methods;
	uint32_t rows = 0;

	while (has_method(metadata, rows + 1))
		rows++;
	methods = calloc(rows + 1, sizeof(*methods));
	for (uint32_t row = 1; methods && row <= rows; row++) {
		if (!method_def_read(metadata, TOKEN_METHOD | row, &definition))
			continue;
		methods[(*count)++].token = definition.token;
		print_method_name(out, &definition);
		fputc('\0', out);
		print_signature(out, &definition);
		fputc('\0', out);
	}
	return methods;
}

static bool publish(struct module *module, struct com *metadata,
		    struct xtrace_assembly *assembly)
{
	struct method *methods;
	char *listing = NULL;
	uint32_t count = 0;
	uint8_t *modes;
	size_t size;
	FILE *out = open_memstream(&listing, &size);

	if (!out)
		return false;
	fprintf(out, "%s%c", module->path, '\0');
	methods = list_methods(out, metadata, &count);
	modes = calloc(count + 1, sizeof(*modes));
	if (ferror(out) | fclose(out) || !methods || !modes) {
		free(modes);
		free(methods);
		free(listing);
		return false;
	}

	*assembly = (struct xtrace_assembly){
		.listing = (uintptr_t)listing,
		.modes = (uintptr_t)modes,
		.listing_size = size,
		.nr_methods = count,
		.is_framework = module->is_framework,
	};
	module->assembly = assembly;
	module->nr_methods = count;
	STORE(module->methods, methods);
	return true;
}

void module_list(struct module *module)
{
	static const struct guid import2 = { 0xfce5efa0,
					     0x8bba,
					     0x4f8e,
					     { 0xa0, 0x36, 0x8f, 0x20, 0x22,
					       0xb0, 0x84, 0x66 } };
	static struct xtrace_assembly assemblies[XTRACE_MAX_ASSEMBLIES];
	uint32_t index = xtrace_mailbox.nr_assemblies;
	struct com *metadata = NULL;

	module->is_tried = true;
	xtrace_mailbox.assemblies = (uintptr_t)assemblies;
	if (index < XTRACE_MAX_ASSEMBLIES &&
	    com_call(runtime, INFO_GET_MODULE_METADATA, module->id, 0, &import2,
		     &metadata) &&
	    metadata && publish(module, metadata, &assemblies[index])) {
		RAISE(xtrace_mailbox.nr_assemblies);
		RAISE(xtrace_mailbox.changes);
	} else {
		RAISE(xtrace_mailbox.nr_failures);
	}
	if (metadata)
		(void)com_call(metadata, COM_RELEASE);
}

static int compare_token(const void *token, const void *method)
{
	return (int)(*(const uint32_t *)token -
		     ((const struct method *)method)->token);
}

struct method *chosen_method(clr_id function)
{
	struct method *method = NULL;
	struct module *module;
	uint32_t token;
	clr_id id;

	if (!com_call(runtime, INFO_GET_FUNCTION_INFO, function, NULL, &id,
		      &token))
		return NULL;
	pthread_mutex_lock(&modules_lock);
	module = *find_link(id);
	if (module && LOAD(module->methods))
		method = bsearch(&token, module->methods, module->nr_methods,
				 sizeof(*method), compare_token);
	pthread_mutex_unlock(&modules_lock);
	return method && LOAD(method->info[XTRACE_HOOK_ENTER]) ? method : NULL;
}

bool tokens_add(struct tokens *tokens, uint32_t token)
{
	uint32_t count = tokens->count, *items = tokens->items;

	/* Full at each power of two. */
	if (!(count & (count - 1)))
		items = reallocarray(items, count ? 2 * count : 1,
				     sizeof(*items));
	if (!items)
		return false;
	items[tokens->count++] = token;
	tokens->items = items;
	return true;
}

void note_rejit(clr_id id, uint32_t token)
{
	struct module *module;

	pthread_mutex_lock(&modules_lock);
	module = *find_link(id);
	if (module)
		tokens_add(&module->rejitted, token);
	pthread_mutex_unlock(&modules_lock);
}

struct tokens take_rejitted(struct module *module)
{
	struct tokens tokens;

	pthread_mutex_lock(&modules_lock);
	tokens = module->rejitted;
	module->rejitted = (struct tokens){};
	pthread_mutex_unlock(&modules_lock);
	return tokens;
}
