// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/sled_table.h"
#include "ctl/util/demangle.h"
#include "ctl/util/text.h"
#include "ctl/xray/xray.h"

struct object {
	u32 id;
	struct image *image;
	struct sled_table table;
};

struct extraction {
	const struct xray_extract_options *options;
	FILE *out;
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
	if (extraction->options->mangled)
		return xstrdup(function->symbol);

	/* LLVM puts no space between the ends of nested templates. */
	to = name = demangle(function->symbol);
	for (const char *from = name; *from; from++)
		if (to == name || to[-1] != '>' || strncmp(from, " >", 2) != 0)
			*to++ = *from;
	*to = '\0';
	return name;
}

static void print_yaml(FILE *out, const struct sled_entry *entry, s32 id,
		       const char *name)
{
	fprintf(out,
		"- { id: %d, address: 0x%" PRIX64 ", function: 0x%" PRIX64
		", kind: %s, always-instrument: %s, function-name: ",
		id, entry->address, entry->function, kind_names[entry->kind],
		entry->always_instrument ? "true" : "false");
	yaml_print_scalar(out, name);
	if (entry->version)
		fprintf(out, ", version: %u", entry->version);
	fputs(" }\n", out);
}

static void print_json(FILE *out, const struct sled_entry *entry, s32 id,
		       const char *name, const char *path)
{
	json_print(out, json_pack("{sisososssbsosiso}", "id", id, "address",
				  json_hex(entry->address), "function",
				  json_hex(entry->function), "kind",
				  kind_names[entry->kind], "always_instrument",
				  entry->always_instrument, "name",
				  json_text(name), "version", entry->version,
				  "object", json_text(path)));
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
		if (extraction->options->json) {
			fputs(extraction->nr_printed ? "," : "",
			      extraction->out);
			print_json(extraction->out, entry, id, name,
				   image->path);
		} else {
			print_yaml(extraction->out, entry, id, name);
		}
		extraction->nr_printed++;
		free(name);
	}
}

static void print_objects(struct extraction *extraction)
{
	bool json = extraction->options->json;

	fputs(json ? "{\"sleds\":[\n" : "---\n", extraction->out);
	vec_for_each(object, &extraction->objects)
		print_object(extraction, object);
	if (!json && !extraction->nr_printed)
		fputs("[]\n", extraction->out);
	fputs(json ? "]}\n" : "...\n", extraction->out);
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
		return image_fail_no_sleds(image, NULL);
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

/* Goes on after a failure, to name every bad object. The last is the error. */
static int add_mapping(struct extraction *extraction, const char *path)
{
	struct xray_mapping mapping;
	struct error last = error_take(xray_mapping_read(path, &mapping));

	extraction->object_bits = mapping.object_bits;
	vec_for_each(object, &mapping.objects) {
		struct image *image;
		int err = xray_object_open(object, &image);

		if (image)
			err = add_object(extraction, object->id, image);
		if (err) {
			error_print(&last);
			last = error_take(err);
		}
	}
	xray_mapping_release(&mapping);
	return error_raise(&last);
}

int xray_extract(const struct xray_extract_options *options, FILE *out)
{
	struct extraction extraction = { .options = options, .out = out };
	int err = options->is_mapping ?
			  add_mapping(&extraction, options->path) :
			  add_file(&extraction, options->path);

	if (!err)
		print_objects(&extraction);
	vec_for_each(object, &extraction.objects) {
		vec_free(&object->table.entries);
		image_close(object->image);
	}
	vec_free(&extraction.objects);
	return err;
}
