// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/sled_table.h"
#include "ctl/commands/command.h"
#include "ctl/util/demangle.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"
#include "ctl/xray/mapping.h"
#include "ctl/xray/yaml_text.h"

struct object {
	u32 id;
	struct image *image;
	struct sled_table table;
};

struct extraction {
	bool json;
	bool mangled;
	u32 object_bits;
	/* All are read before any is printed, so a failure prints nothing. */
	VEC(struct object) objects;
	size_t nr_printed;
};

static const char *const kind_names[] = {
	[SLED_ENTRY] = "function-enter",
	[SLED_EXIT] = "function-exit",
	[SLED_TAIL] = "tail-exit",
	[SLED_ENTRY_LOG_ARG] = "log-args-enter",
	[SLED_CUSTOM_EVENT] = "custom-event",
	[SLED_TYPED_EVENT] = "typed-event",
};

static char *llvm_name(const struct extraction *extraction,
		       const struct image_function *function)
{
	char *name, *to;

	if (!function->symbol)
		return format("@(%" PRIx64 ")", function->address);
	if (extraction->mangled)
		return xstrdup(function->symbol);

	/* LLVM puts no space between the ends of nested templates. */
	to = name = demangle(function->symbol);
	for (const char *from = name; *from; from++)
		if (to == name || to[-1] != '>' || strncmp(from, " >", 2) != 0)
			*to++ = *from;
	*to = '\0';
	return name;
}

static void print_yaml(const struct sled_entry *entry, s32 id, const char *name)
{
	printf("- { id: %d, address: 0x%" PRIX64 ", function: 0x%" PRIX64
	       ", kind: %s, always-instrument: %s, function-name: ",
	       id, entry->address, entry->function, kind_names[entry->kind],
	       entry->always_instrument ? "true" : "false");
	yaml_print_scalar(stdout, name);
	if (entry->version)
		printf(", version: %u", entry->version);
	puts(" }");
}

static void print_json(const struct sled_entry *entry, s32 id, const char *name,
		       const char *path)
{
	json_print(stdout,
		   json_pack("{sisososssbsosiso}", "id", id, "address",
			     json_hex(entry->address), "function",
			     json_hex(entry->function), "kind",
			     kind_names[entry->kind], "always_instrument",
			     entry->always_instrument, "name", json_text(name),
			     "version", entry->version, "object",
			     json_text(path)));
}

static void print_object(struct extraction *extraction,
			 const struct object *object)
{
	struct image *image = object->image;

	image_name_functions_as_llvm(image);
	vec_for_each(entry, &object->table.entries) {
		int index = image_function_at(image, entry->function);
		char *name;
		s32 id;

		/* The file was rewritten between the two readings. */
		if (index < 0)
			continue;
		name = llvm_name(extraction, &image->functions[index]);
		id = (s32)xray_pack_id(extraction->object_bits, object->id,
				       image->functions[index].xray_id);
		if (extraction->json) {
			fputs(extraction->nr_printed ? "," : "", stdout);
			print_json(entry, id, name, image->path);
		} else {
			print_yaml(entry, id, name);
		}
		extraction->nr_printed++;
		free(name);
	}
}

static void print_objects(struct extraction *extraction)
{
	puts(extraction->json ? "{\"sleds\":[" : "---");
	vec_for_each(object, &extraction->objects)
		print_object(extraction, object);
	if (!extraction->json && !extraction->nr_printed)
		puts("[]");
	puts(extraction->json ? "]}" : "...");
}

/* Takes over @image. */
static int add_object(struct extraction *extraction, u32 id,
		      struct image *image)
{
	struct object object = { .id = id, .image = image };
	int err = image_read_sled_table(image, &object.table);
	size_t count = object.table.entries.count;

	vec_push(&extraction->objects, object);
	if (err)
		return err;
	if (!count && image->nr_sleds)
		return fail(
			-ENODATA,
			"%s has only entry pads, which XRay's map cannot hold; see them with 'xtracectl list'",
			image->path);
	if (!count)
		return image_fail_no_sleds(image);
	if (object.table.entries.items[count - 1].xray_id > UINT32_MAX >>
	    extraction->object_bits)
		pr_warn("%s has more functions than %u bits can number, so some share an id",
			image->path, 32 - extraction->object_bits);
	return 0;
}

static int add_file(struct extraction *extraction, const char *path)
{
	struct image *image;

	return image_open_path(path, &image) ?:
					       add_object(extraction, 0, image);
}

/* Goes on after a failure, to name every object that is missing. */
static int add_mapping(struct extraction *extraction, const char *path)
{
	struct xray_mapping mapping;
	int err = xray_mapping_read(path, &mapping);

	extraction->object_bits = mapping.object_bits;
	vec_for_each(object, &mapping.objects) {
		struct image *image;

		err = xray_object_open(object, &image) ?: err;
		if (image)
			err = add_object(extraction, object->id, image) ?: err;
	}
	xray_mapping_release(&mapping);
	return err;
}

static int run_extract(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mapping", required_argument, NULL, 'm' },
		{ "no-demangle", no_argument, NULL, 'n' },
		{ "symbolize", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	struct extraction extraction = {};
	const char *mapping = NULL;
	int option, err;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'm')
			mapping = optarg;
		extraction.mangled |= option == 'n';
		extraction.json |= option == 'j';
	}
	if (argc - optind != !mapping)
		return usage_error(
			"give either one ELF file or --mapping FILE");

	err = mapping ? add_mapping(&extraction, mapping) :
			add_file(&extraction, argv[optind]);
	if (!err)
		print_objects(&extraction);

	vec_for_each(object, &extraction.objects) {
		vec_free(&object->table.entries);
		image_close(object->image);
	}
	vec_free(&extraction.objects);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command extract_command = {
	.name = "extract",
	.summary = "Print XRay's instrumentation map",
	.help = "Usage: xtracectl extract [OPTION...] ELF\n"
		"       xtracectl extract [OPTION...] --mapping FILE\n"
		"\n"
		"Print a file's sleds as 'llvm-xray extract --symbolize' does, in YAML.\n"
		"\n"
		"      --mapping FILE  print one map, with packed ids, for all the objects\n"
		"                      in an object mapping (LOG.map.yaml)\n"
		"      --no-demangle   keep the symbols' raw names\n"
		"      --symbolize     accepted for llvm-xray's sake; names are always given\n"
		"      --json          print JSON\n",
	.run = run_extract,
};
