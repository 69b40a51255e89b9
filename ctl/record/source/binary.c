// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/binary/probe_points.h"
#include "ctl/record/source/binary.h"
#include "ctl/record/source/dotnet/dotnet.h"
#include "ctl/trace/event.h"

#define DESCRIBED_SOURCE    BIT(0)
#define DESCRIBED_SIGNATURE BIT(1)

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev &&
	       a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static u64 make_cookie(const struct binary *binary)
{
	const struct timespec *changed = &binary->status.st_mtim;
	const char *id = binary->image->build_id;
	u64 cookie = binary->status.st_ino;

	if (!*id)
		return cookie ^
		       (changed->tv_sec * NSEC_PER_SEC + changed->tv_nsec) << 1;
	for (; *id; id++)
		cookie = cookie * 131 + *id;
	return cookie;
}

static bool shares_memory(struct image *image)
{
	static const char *const calls[] = { "vfork", "__vfork", "clone",
					     "__clone" };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (image_imports(image, calls[i]))
			return true;
	return false;
}

static struct image *open_image(const char *path, int fd, pid_t pid)
{
	char *root = format("/proc/%d/root", pid);
	struct image *image;
	int err = image_open(fd, path, root, &image);

	free(root);
	return err ? NULL : image;
}

static void take_image(struct binary *binary, struct image *image)
{
	binary->image = image;
	binary->functions = xcalloc(image->nr_functions, sizeof(u32));
	binary->described = xcalloc(image->nr_functions, sizeof(u8));
}

static void read_image(struct binary *binary, int fd, pid_t pid)
{
	struct image *image = open_image(binary->path, fd, pid);

	if (!image)
		return;
	binary->risks = image_risks(image, binary->is_program);
	if (!image->nr_sleds && !binary->is_program) {
		image_close(image);
		return;
	}
	take_image(binary, image);
	binary->cookie = make_cookie(binary);
	binary->shares_memory = image->nr_sleds && shares_memory(image);
	binary->mailbox = profiler_mailbox(image);
}

struct binary *binaries_get(struct binaries *binaries,
			    const struct process *process,
			    const struct mapping *mapping)
{
	int fd = mapping_open(process, mapping);
	struct binary *binary;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status)) {
		close(fd);
		return NULL;
	}
	vec_for_each(known, &binaries->files) {
		if (is_same_file(&(*known)->status, &status) &&
		    !strcmp((*known)->path, mapping->path)) {
			close(fd);
			return *known;
		}
	}

	binary = xcalloc(1, sizeof(*binary));
	binary->path = xstrdup(mapping->path);
	binary->status = status;
	binary->is_program = mapping_is_program(process, mapping);
	binary->catalog = binaries->catalog;
	read_image(binary, fd, process->pid);
	vec_push(&binaries->files, binary);
	return binary;
}

struct binary *binaries_get_probed(struct binaries *binaries,
				   const struct process *process,
				   const struct mapping *mapping)
{
	struct binary *plain = binaries_get(binaries, process, mapping),
		      *probed;
	struct image *image;

	if (!plain || plain->sought_probes)
		return plain ? plain->probed : NULL;
	plain->sought_probes = true;
	image = open_image(plain->path, mapping_open(process, mapping),
			   process->pid);
	if (!image)
		return NULL;

	probed = plain->probed = xcalloc(1, sizeof(*probed));
	probed->path = xstrdup(plain->path);
	probed->is_program = plain->is_program;
	probed->catalog = plain->catalog;
	probed->object = binary_has_sleds(plain) ? binary_object(plain) + 1 : 0;
	probed->first_usdt = image_turn_to_probes(image);
	take_image(probed, image);
	vec_push(&binaries->files, probed);
	return probed;
}

void binaries_release(struct binaries *binaries)
{
	vec_for_each(item, &binaries->files) {
		struct binary *binary = *item;

		if (binary->image)
			image_close(binary->image);
		free(binary->listing);
		free(binary->described);
		free(binary->functions);
		free(binary->path);
		free(binary);
	}
	vec_free(&binaries->files);
}

u32 binary_object(struct binary *binary)
{
	if (!binary->object)
		binary->object = 1 + catalog_add_object(binary->catalog,
							binary->path,
							binary->image->build_id,
							binary->is_program);
	return binary->object - 1;
}

u32 binary_known_function(const struct binary *binary, u32 function)
{
	return binary->functions[function] ? binary->functions[function] - 1 :
					     NO_FUNCTION;
}

u32 binary_function(struct binary *binary, u32 function)
{
	const struct image_function *about =
		&binary->image->functions[function];

	if (!binary->functions[function])
		binary->functions[function] =
			1 + catalog_add_function(binary->catalog,
						 binary_object(binary),
						 about->xray_id, about->address,
						 about->symbol);
	return binary->functions[function] - 1;
}

static bool first_lookup(struct binary *binary, u32 function, u8 detail)
{
	bool first = !(binary->described[function] & detail);

	binary->described[function] |= detail;
	return first;
}

void binary_describe_signature(struct binary *binary, u32 function)
{
	const char *symbol = binary->image->functions[function].symbol;
	char *signature;

	if (!first_lookup(binary, function, DESCRIBED_SIGNATURE))
		return;
	signature = binary->listing ?
			    xstrdup(symbol + strlen(symbol) + 1) :
			    image_function_signature(binary->image, function);
	if (signature)
		catalog_describe_function(binary->catalog,
					  binary_function(binary, function),
					  NULL, 0, signature);
	free(signature);
}

static void describe_sources(struct binary *binary)
{
	for (u32 i = 0; i < binary->image->nr_functions; i++) {
		const char *file;
		u32 line;

		if (!binary->functions[i] ||
		    !first_lookup(binary, i, DESCRIBED_SOURCE))
			continue;
		file = image_function_source(binary->image, i, &line);
		if (file)
			catalog_describe_function(binary->catalog,
						  binary_function(binary, i),
						  file, line, NULL);
	}
}

void binaries_describe(struct binaries *binaries)
{
	vec_for_each(binary, &binaries->files)
		if ((*binary)->object && !(*binary)->listing)
			describe_sources(*binary);
}
