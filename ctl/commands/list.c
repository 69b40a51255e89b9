// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/input.h"
#include "ctl/record/recorder.h"
#include "ctl/util/text.h"

struct listing {
	struct input input;
	VEC(struct image *) images;
	size_t nr_printed;
};

static const char *const kind_names[] = {
	[SLED_ENTRY] = "entry",
	[SLED_EXIT] = "exit",
	[SLED_TAIL] = "tail",
	[SLED_ENTRY_LOG_ARG] = "first-arg",
	[SLED_CUSTOM_EVENT] = "event",
	[SLED_TYPED_EVENT] = "typed-event",
	[SLED_PAD] = "pad",
};

/* For each function, a bit for each kind of sled that it has. */
static u32 *collect_kinds(const struct image *image)
{
	u32 *kinds = xcalloc(image->nr_functions, sizeof(*kinds));

	for (u32 i = 0; i < image->nr_sleds; i++) {
		const struct image_sled *sled = &image->sleds[i];

		kinds[sled->function] |= BIT(min(sled->kind, SLED_PAD));
		if (sled->kind == SLED_ENTRY_LOG_ARG)
			kinds[sled->function] |= BIT(SLED_ENTRY);
	}
	return kinds;
}

static void print_json(struct listing *listing, struct image *image,
		       u32 function, u32 kinds)
{
	const struct image_function *entry = &image->functions[function];
	json_t *sleds = json_array();

	for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
		if (kinds & BIT(kind))
			json_append(sleds, json_string(kind_names[kind]));
	fputs(listing->nr_printed ? "," : "{\"functions\":[\n", stdout);
	json_print(stdout,
		   json_pack("{sosososososo}", "name",
			     json_text(image_function_name(image, function)),
			     "symbol", json_text(entry->symbol), "object",
			     json_text(image->path), "address",
			     json_hex(entry->address), "id",
			     entry->xray_id ? json_integer(entry->xray_id) :
					      json_null(),
			     "sleds", sleds));
}

static void print_row(struct listing *listing, struct image *image,
		      u32 function, u32 kinds)
{
	int width = 0;

	if (!listing->nr_printed)
		printf("%10s  %-16s %s\n", "ADDRESS", "SLEDS",
		       listing->images.count > 1 ? "OBJECT: FUNCTION" :
						   "FUNCTION");
	printf("%#10" PRIx64 "  ", image->functions[function].address);
	for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
		if (kinds & BIT(kind))
			width += printf("%s%s", width ? "," : "",
					kind_names[kind]);
	printf("%*s ", max(16 - width, 0), "");
	if (listing->images.count > 1)
		text_printf("%s: ", basename(image->path));
	text_printf("%s\n", image_function_name(image, function));
}

static void print_image(struct listing *listing, struct image *image)
{
	u32 *kinds __free = collect_kinds(image);

	for (u32 i = 0; i < image->nr_functions; i++) {
		if (!filter_takes_function(&listing->input.scope.filter, image,
					   i))
			continue;
		if (listing->input.json)
			print_json(listing, image, i, kinds[i]);
		else
			print_row(listing, image, i, kinds[i]);
		listing->nr_printed++;
	}
}

static int print_listing(void *context, const struct listed_image *images,
			 size_t count)
{
	struct listing *listing = context;

	for (size_t i = 0; i < count; i++)
		vec_push(&listing->images, images[i].image);
	vec_for_each(image, &listing->images)
		if (filter_takes_object(&listing->input.scope.filter,
					(*image)->path))
			print_image(listing, *image);
	if (!listing->nr_printed)
		return filter_fail_no_match(&listing->input.scope.filter,
					    listing->images.items,
					    listing->images.count);
	if (listing->input.json)
		puts("]}");
	return 0;
}

static int list(struct listing *listing, const char *operand)
{
	bool is_number = operand[0] && !operand[strspn(operand, "0123456789")];
	long long pid = is_number ? strtoll(operand, NULL, 10) : 0;

	if (is_number && (!pid || pid > INT32_MAX))
		return fail(-ESRCH, "no such process: %s", operand);
	return recorder_list((pid_t)pid, operand, &listing->input.scope.filter,
			     print_listing, listing);
}

static int run_list(int argc, char **argv)
{
	static const struct option options[] = {
		FUNCTION_OPTION, EXCLUDE_OPTION, OBJECT_OPTION, JSON_OPTION, {}
	};
	static const struct input_ops ops = { "f:x:", .options = options };
	struct listing listing = {};
	int status = input_parse(&listing.input, &ops, argc, argv);

	if (argc - optind != 1)
		status = usage_error("give one process id or one ELF file");
	else if (list(&listing, argv[optind]))
		status = EXIT_FAILURE;

	vec_free(&listing.images);
	scope_release(&listing.input.scope);
	return status;
}

const struct command list_command = {
	.name = "list",
	.summary = "List the functions that can be traced",
	.help = "Usage: xtracectl list [OPTION...] PID|ELF\n"
		"\n"
		"List the functions that have sleds, in a process and its libraries or in one\n"
		"file. The process is not disturbed. Addresses are as linked. Write ./123 for\n"
		"a file whose name is a number.\n"
		"\n"
		"  -f, --function GLOB  only these functions, by demangled or raw name\n"
		"  -x, --exclude GLOB   not these functions\n"
		"      --object GLOB    only these objects, by path or file name\n"
		"      --json           print JSON\n"
		"\n"
		"Each GLOB option may be repeated.\n",
	.run = run_list,
};
