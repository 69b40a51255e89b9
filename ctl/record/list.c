// SPDX-License-Identifier: GPL-2.0-or-later
/* Asking the sources what they could trace, in a process or in a file. */
#include "ctl/record/private.h"

static int list_file(struct listing *listing, struct binary *file)
{
	const struct source_ops *const *sources = listing->context->sources;
	int result = 0;

	for (size_t i = 0; sources[i] && !result; i++)
		if (sources[i]->list)
			result = sources[i]->list(listing, file);
	return min(result, 0);
}

static int list_path(struct listing *listing, const char *path)
{
	struct binary *file = xcalloc(1, sizeof(*file));
	struct image *image;
	int err = image_open_path(path, &image);

	file->path = xstrdup(path);
	file->is_program = true;
	binaries_add(&listing->context->binaries, file);
	if (err)
		return err;
	binary_adopt(file, image);
	return list_file(listing, file);
}

static bool is_first_mapping(const struct tracee *tracee,
			     const struct mapped_file *file)
{
	for (const struct mapped_file *other = tracee->files.items;
	     other < file; other++)
		if (other->binary == file->binary)
			return false;
	return true;
}

static int list_mapped(struct listing *listing, struct tracee *tracee)
{
	const struct process *process = tracee->process;
	int err = tracee_scan_files(tracee);

	if (err == -ESRCH)
		return fail(err, "process %d has exited", process->pid);
	listing->tracee = tracee;
	vec_for_each(file, &tracee->files)
		if (!err && file->binary && is_first_mapping(tracee, file))
			err = list_file(listing, file->binary);
	if (!err && !listing->why_empty.code)
		listing->why_empty = error_take(
			fail(-ENODATA,
			     "process %d (%s) has no sleds that can be read",
			     process->pid, process->comm));
	listing->tracee = NULL;
	return err;
}

static int list_process(struct listing *listing, pid_t pid)
{
	struct selection selection;
	struct process process;
	struct tracee tracee;
	int err = process_inspect(pid, &process);

	if (err)
		return err;
	selection_init(&selection, listing->context->options);
	tracee_init(&tracee, listing->context, &selection, &process);
	err = list_mapped(listing, &tracee);
	tracee_close(&tracee);
	selection_release(&selection);
	process_close(&process);
	return err;
}

int recorder_list(pid_t pid, const char *path, const struct filter *filter,
		  int (*show)(void *context, const struct listed_image *images,
			      size_t count),
		  void *context)
{
	struct record_options options = { .filter = *filter };
	struct record_context shared = { .options = &options,
					 .sources = platform.sources };
	struct listing listing = { .context = &shared };
	int err;

	shared.binaries.catalog = &shared.catalog;
	err = pid ? list_process(&listing, pid) : list_path(&listing, path);
	messages_print(&shared.messages);
	if (!err && listing.images.count)
		err = show(context, listing.images.items, listing.images.count);
	else if (!err)
		err = error_raise(&listing.why_empty);
	vec_free(&listing.images);
	binaries_release(&shared.binaries);
	catalog_release(&shared.catalog);
	return err;
}
