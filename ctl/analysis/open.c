// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/analysis/open.h"
#include "ctl/trace/format.h"
#include "ctl/util/log.h"
#include "ctl/xray/xray.h"

static int compare_places(const void *left, const void *right, void *context)
{
	const struct catalog_function *functions = context;
	const struct catalog_function *a = &functions[*(const u32 *)left];
	const struct catalog_function *b = &functions[*(const u32 *)right];

	return cmp_int(a->object, b->object) ?: cmp_int(a->address, b->address);
}

/* @indexes are of one object's functions, by address. */
static void name_functions(struct catalog *catalog, const u32 *indexes,
			   size_t count)
{
	const struct catalog_function *entries = catalog->functions.items;
	const struct catalog_object *object =
		&catalog->objects.items[entries[indexes[0]].object];
	struct image_function *functions;
	struct image *image;

	if (image_open_symbols(object->build_id, object->path, &image))
		return;
	functions = xcalloc(count, sizeof(*functions));
	for (size_t i = 0; i < count; i++)
		functions[i].address = entries[indexes[i]].address;
	image_name_functions(image, functions, count);
	for (size_t i = 0; i < count; i++) {
		if (functions[i].symbol)
			catalog_name_function(catalog, indexes[i],
					      functions[i].symbol);
		catalog_add_aliases(catalog, indexes[i], functions[i].aliases);
		catalog_set_unit(catalog, indexes[i], functions[i].unit);
	}
	free(functions);
	image_close(image);
}

/* Name what was traced without symbols, if they can be found by build id now. */
static void symbolize_catalog(struct catalog *catalog)
{
	struct catalog_function *entries = catalog->functions.items;
	u32 *unnamed __free =
		xcalloc(catalog->functions.count, sizeof(*unnamed));
	size_t count = 0;

	for (size_t i = 0; i < catalog->functions.count; i++)
		if (!entries[i].symbol)
			unnamed[count++] = i;
	qsort_r(unnamed, count, sizeof(*unnamed), compare_places, entries);

	for (size_t first = 0, next = 1; first < count; next++) {
		if (next < count && entries[unnamed[next]].object ==
					    entries[unnamed[first]].object)
			continue;
		name_functions(catalog, unnamed + first, next - first);
		first = next;
	}
}

static int fail_to_open(const char *path)
{
	if (errno == ENOENT)
		return fail(
			-ENOENT,
			"cannot open %s: %s; record a trace with 'xtracectl attach PID', or name another file",
			path, strerror(errno));
	if (errno == EACCES)
		return fail(
			-EACCES,
			"cannot open %s: %s; a trace belongs to the user who recorded it",
			path, strerror(errno));
	return fail_errno("cannot open %s", path);
}

/* On success @fd is taken care of. */
static int open_by_content(int fd, const char *path, const char *instr_map,
			   struct trace_reader **reader)
{
	char magic[sizeof(TRACE_MAGIC) - 1];
	struct stat status;
	ssize_t size;
	int err;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return fail(-EINVAL, "%s is not a regular file; name a trace",
			    path);
	size = pread(fd, magic, sizeof(magic), 0);
	if (size < 0)
		return fail_errno("cannot read %s", path);
	if (!size)
		return fail(-ENODATA, "%s is empty; record it again", path);
	if (!memcmp(magic, TRACE_MAGIC, size)) {
		err = file_reader_open(fd, path, status.st_size, reader);
		if (!err)
			symbolize_catalog(&(*reader)->catalog);
		return err;
	}
	if (xray_log_recognize(magic, size)) {
		err = xray_log_open(path, instr_map, reader);
		if (!err)
			close(fd);
		return err;
	}
	return fail(-EBADMSG,
		    "%s is neither an xtrace file nor an XRay basic-mode log",
		    path);
}

int trace_open_fd(int fd, const char *path, const char *instr_map,
		  struct trace_reader **reader)
{
	int err = open_by_content(fd, path, instr_map, reader);

	if (err)
		close(fd);
	else
		catalog_qualify_names(&(*reader)->catalog);
	return err;
}

int trace_open(const char *path, const char *instr_map,
	       struct trace_reader **reader)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return fail_to_open(path);
	return trace_open_fd(fd, path, instr_map, reader);
}
