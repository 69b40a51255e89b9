// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/binary/filter.h"
#include "ctl/commands/input.h"
#include "ctl/process/maps.h"
#include "ctl/record/source/dotnet/dotnet.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"

struct listing {
	struct input input;
	/* Only those with sleds. */
	VEC(struct image *) images;
	size_t nr_printed;
	/* The names in those images that are .NET assemblies. */
	VEC(char *) method_lists;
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
			json_array_append_new(sleds,
					      json_string(kind_names[kind]));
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
	u32 *kinds = collect_kinds(image);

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
	free(kinds);
}

static int print_listing(struct listing *listing)
{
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

static int add_file(struct listing *listing, const char *path)
{
	struct image *image;
	int err = image_open_path(path, &image);

	if (err)
		return err;
	vec_push(&listing->images, image);
	return image->nr_sleds ? 0 : image_fail_no_sleds(image);
}

static bool is_first_code_of_file(const struct maps *maps,
				  const struct mapping *mapping)
{
	if (!mapping->executable || mapping->shared || !mapping->inode ||
	    mapping->path[0] != '/')
		return false;
	for (const struct mapping *other = maps->mappings.items;
	     other < mapping; other++)
		if (other->executable && !other->shared &&
		    other->inode == mapping->inode &&
		    other->device == mapping->device)
			return false;
	return true;
}

/* NULL for what is not ELF, and after a message for what cannot be read. */
static struct image *open_mapped(const struct process *process,
				 const struct mapping *mapping)
{
	int fd = mapping_open(process, mapping);
	struct image *image = NULL;
	char root[32];

	snprintf(root, sizeof(root), "/proc/%d/root", process->pid);
	if (fd >= 0) {
		int err = image_open(fd, mapping->path, root, &image);

		if (err != -ENOEXEC)
			error_report(err);
	} else if (fd != -ENOEXEC) {
		pr_warn("cannot read %s as process %d has it mapped: %s",
			mapping->path, process->pid,
			mapping->deleted ?
				"it was deleted or replaced; run as root" :
				strerror(-fd));
	}
	return image;
}

static int add_methods(struct listing *listing, pid_t pid)
{
	struct binaries binaries = {};
	int err = dotnet_list(pid, &listing->input.scope.filter, &binaries);

	vec_for_each(item, &binaries.files) {
		struct binary *binary = *item;

		if (!binary->listing)
			continue;
		vec_push(&listing->images, binary->image);
		vec_push(&listing->method_lists, binary->listing);
		binary->image = NULL;
		binary->listing = NULL;
	}
	binaries_release(&binaries);
	return err;
}

static int add_mapped(struct listing *listing, const struct process *process,
		      const struct maps *maps)
{
	struct image *program = NULL;
	int err = 0;

	vec_for_each(mapping, &maps->mappings) {
		struct image *image = is_first_code_of_file(maps, mapping) ?
					      open_mapped(process, mapping) :
					      NULL;

		if (image && profiler_mailbox(image)) {
			err = add_methods(listing, process->pid);
			image_close(image);
			if (err)
				break;
		} else if (image && image->nr_sleds) {
			vec_push(&listing->images, image);
		} else if (image && !program &&
			   mapping_is_program(process, mapping)) {
			program = image;
		} else {
			image_close(image);
		}
	}
	if (!err && !listing->images.count && maps_have_dotnet(maps))
		err = dotnet_fail_no_profiler(process->pid);
	if (!err && !listing->images.count)
		err = program ?
			      image_fail_no_sleds(program) :
			      fail(-ENODATA,
				   "process %d (%s) has no sleds that can be read",
				   process->pid, process->comm);
	image_close(program);
	return err;
}

static int add_process(struct listing *listing, pid_t pid)
{
	struct process process;
	struct maps maps;
	int err = process_inspect(pid, &process);

	if (err)
		return err;
	err = maps_read(&process, &maps);
	if (err == -ESRCH)
		fail(err, "process %d has exited", pid);
	if (!err)
		err = add_mapped(listing, &process, &maps);
	maps_release(&maps);
	process_close(&process);
	return err;
}

static int add_operand(struct listing *listing, const char *operand)
{
	long long pid = strtoll(operand, NULL, 10);

	if (!operand[0] || operand[strspn(operand, "0123456789")])
		return add_file(listing, operand);
	if (pid > INT32_MAX)
		return fail(-ESRCH, "no such process: %s", operand);
	return add_process(listing, (pid_t)pid);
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
	else if (add_operand(&listing, argv[optind]) || print_listing(&listing))
		status = EXIT_FAILURE;

	vec_for_each(image, &listing.images)
		image_close(*image);
	vec_free(&listing.images);
	free_texts(listing.method_lists.items, listing.method_lists.count);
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
