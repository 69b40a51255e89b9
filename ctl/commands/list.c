// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "ctl/commands/input.h"
#include "ctl/process/find.h"
#include "ctl/record/recorder.h"
#include "ctl/util/other_names.h"
#include "ctl/util/text.h"

struct listing {
	struct input input;
	/* Of the images that have something to show: how many, and if all have sleds. */
	size_t nr_shown;
	bool has_only_sleds;
	size_t nr_printed;
	/* The functions to print, in order, for their qualified names. */
	struct catalog catalog;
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
		       u32 function, u32 kinds, struct listed_function how)
{
	const struct image_function *entry = &image->functions[function];
	json_t *sleds = json_array();

	for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
		if (kinds & BIT(kind))
			json_append(sleds, json_string(kind_names[kind]));
	fputs(listing->nr_printed ? "," : "{\"functions\":[\n", stdout);
	json_print(stdout,
		   json_pack("{sososososososs ss* so*}", "name",
			     json_text(catalog_name(&listing->catalog,
						    listing->nr_printed)),
			     "symbol", json_text(entry->symbol), "object",
			     json_text(image->path), "address",
			     json_sprintf("0x%" PRIx64, entry->address), "id",
			     entry->xray_id ? json_integer(entry->xray_id) :
					      json_null(),
			     "sleds", sleds, "method", how.method, "reason",
			     how.reason, "shares_body_with",
			     other_names_json(entry->symbol, entry->aliases)));
}

static void print_row(struct listing *listing, struct image *image,
		      u32 function, u32 kinds, struct listed_function how)
{
	const struct image_function *entry = &image->functions[function];
	char *others __free = other_names_text(entry->symbol, entry->aliases);
	int width = 0;

	if (!listing->nr_printed)
		printf("%10s  %-16s %s\n", "ADDRESS",
		       listing->has_only_sleds ? "SLEDS" : "METHOD",
		       listing->nr_shown > 1 ? "OBJECT: FUNCTION" : "FUNCTION");

	printf("%#10" PRIx64 "  ", entry->address);
	if (!listing->has_only_sleds)
		width = printf("%s%s", how.method, kinds ? " " : "");
	for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
		if (kinds & BIT(kind))
			width += printf("%s%s",
					kinds & (BIT(kind) - 1) ? "," : "",
					kind_names[kind]);
	printf("%*s ", max(16 - width, 0), "");
	if (listing->nr_shown > 1) {
		text_print(stdout, basename(image->path));
		fputs(": ", stdout);
	}
	text_print(stdout,
		   catalog_name(&listing->catalog, listing->nr_printed));
	if (others)
		text_printf("  (shares its body with %s)", others);
	if (how.reason)
		printf("  (no detour: %s)", how.reason);
	putchar('\n');
}

static bool is_shown(const struct listing *listing,
		     const struct listed_image *listed, u32 function)
{
	return (!listed->functions || listed->functions[function].method) &&
	       filter_takes_function(&listing->input.scope.filter,
				     listed->image, function);
}

static void name_image(struct listing *listing,
		       const struct listed_image *listed)
{
	struct catalog *catalog = &listing->catalog;
	const struct image *image = listed->image;
	u32 object = catalog_add_object(catalog, image->path, NULL, false);

	for (u32 i = 0; i < image->nr_functions; i++) {
		const struct image_function *function = &image->functions[i];

		if (is_shown(listing, listed, i))
			catalog_set_unit(catalog,
					 catalog_add_function(catalog, object,
							      0,
							      function->address,
							      function->symbol),
					 function->unit);
	}
}

static void print_image(struct listing *listing,
			const struct listed_image *listed)
{
	struct image *image = listed->image;
	u32 *kinds __free = collect_kinds(image);

	for (u32 i = 0; i < image->nr_functions; i++) {
		struct listed_function how = { "sled", NULL };

		if (listed->functions)
			how = listed->functions[i];
		if (!is_shown(listing, listed, i))
			continue;
		if (listing->input.json)
			print_json(listing, image, i, kinds[i], how);
		else
			print_row(listing, image, i, kinds[i], how);
		listing->nr_printed++;
	}
}

static bool shows_any(const struct listed_image *listed)
{
	for (u32 i = 0; listed->functions && i < listed->image->nr_functions;
	     i++)
		if (listed->functions[i].method)
			return true;
	return !listed->functions;
}

static int print_listing(void *context, const struct listed_image *images,
			 size_t count)
{
	struct listing *listing = context;
	const struct filter *filter = &listing->input.scope.filter;
	VEC(const struct listed_image *) taken __free = {};
	VEC(struct image *) all = {};
	int err = 0;

	listing->has_only_sleds = true;
	for (size_t i = 0; i < count; i++) {
		vec_push(&all, images[i].image);
		if (!shows_any(&images[i]))
			continue;
		listing->nr_shown++;
		listing->has_only_sleds &= !images[i].functions;
	}
	for (size_t i = 0; i < count; i++)
		if (filter_takes_object(filter, images[i].image->path,
					images[i].image->command))
			vec_push(&taken, &images[i]);
	vec_for_each(listed, &taken)
		name_image(listing, *listed);
	catalog_qualify_names(&listing->catalog);
	vec_for_each(listed, &taken)
		print_image(listing, *listed);
	if (!listing->nr_printed)
		err = filter_fail_no_match(filter, all.items, all.count);
	else if (listing->input.json)
		puts("]}");
	catalog_release(&listing->catalog);
	vec_free(&all);
	return err;
}

/* Leaves @pid 0 for a file. */
static int find_operand(const char *operand, pid_t *pid)
{
	long long number = strtoll(operand, NULL, 10);
	struct stat status;
	bool exists;
	int err;

	if (operand[0] && !operand[strspn(operand, "0123456789")]) {
		*pid = (pid_t)number;
		return number && number <= INT32_MAX ?
			       0 :
			       fail(-ESRCH, "no such process: %s", operand);
	}
	exists = !stat(operand, &status);
	if (!operand[0] || strchr(operand, '/') ||
	    (exists && !S_ISDIR(status.st_mode)))
		return 0;
	err = process_find(operand, pid);
	if (err != -ESRCH)
		return err;
	*pid = 0;
	return exists ? 0 :
			error_prefix(err, "cannot open %s: %s, and ", operand,
				     strerror(ENOENT));
}

static int list(struct listing *listing, const char *operand)
{
	pid_t pid = 0;

	return find_operand(operand, &pid) ?:
		       recorder_list(pid, operand, &listing->input.scope.filter,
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
		status = usage_error(
			"give one process name, one process id or one ELF file");
	else if (list(&listing, argv[optind]))
		status = EXIT_FAILURE;

	scope_release(&listing.input.scope);
	return status;
}

const struct command list_command = {
	.name = "list",
	.summary = "List the functions that can be traced",
	.help = "Usage: xtracectl list [OPTION...] PID|NAME|ELF\n"
		"\n"
		"List the functions that 'xtracectl attach' would choose from, in a process and\n"
		"its libraries or in one file, and how each would be traced. The process is not\n"
		"disturbed. Addresses are as linked. Write ./123 for a file whose name is a\n"
		"number. A file wins over a process of the same name.\n"
		"\n"
		"  -f, --function GLOB  only these functions, by any demangled or raw name\n"
		"  -x, --exclude GLOB   not these functions\n"
		"      --object GLOB    only these objects, by path or file name\n"
		"      --json           print JSON\n"
		"\n"
		"Each GLOB option may be repeated.\n",
	.run = run_list,
};
