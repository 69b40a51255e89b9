// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/record/source/bpf/kernel/record.h"
#include "ctl/record/source/bpf/programs.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"
#include "uprobe.h"

/* The work of probing one file. */
struct placing {
	struct probed_file *file;
	/* The paired functions come first. */
	struct probe_list list;
	size_t nr_paired;
	/* How many wanted functions are left out, and one of them. */
	u32 nr_refused;
	const char *example;
};

static bool is_running(const struct attachment *attachment)
{
	return attachment->complete_ns;
}

static struct probed_file *file_for(struct attachment *attachment,
				    const struct mapping *mapping)
{
	struct probes *probes = &attachment->probes;
	struct probed_file *file;
	struct binary *binary;
	enum return_hazard hazard;

	vec_for_each(known, &probes->files)
		if ((*known)->inode == mapping->inode &&
		    (*known)->device == mapping->device)
			return *known;
	binary = binaries_get_probed(&attachment->context->binaries,
				     &attachment->process, mapping);
	if (!binary)
		return NULL;

	file = xcalloc(1, sizeof(*file));
	file->device = mapping->device;
	file->inode = mapping->inode;
	file->binary = binary;
	file->path =
		format("/proc/self/fd/%d", image_descriptor(binary->image));
	vec_push(&probes->files, file);

	hazard = image_return_hazard(binary->image, binary->is_program);
	if (hazard > probes->hazard) {
		probes->hazard = hazard;
		probes->hazard_path = binary->path;
	}
	return file;
}

static void choose(struct probed_file *file, const struct selection *selection)
{
	__typeof__(file->wanted) before = file->wanted;
	struct binary *binary = file->binary;
	bool taken = selection_takes_binary(selection, binary);

	memset(&file->wanted, 0, sizeof(file->wanted));
	for (u32 i = 0; taken && i < binary->image->nr_functions; i++)
		if (selection_takes(selection, binary, i))
			vec_push(&file->wanted, i);
	file->is_chosen = true;
	file->is_due |=
		before.count != file->wanted.count ||
		(before.count && memcmp(before.items, file->wanted.items,
					before.count * sizeof(u32)));
	vec_free(&before);
}

static bool wants_functions(const struct probes *probes)
{
	vec_for_each(item, &probes->files)
		if ((*item)->wanted.count &&
		    (*item)->wanted.items[0] < (*item)->binary->first_usdt)
			return true;
	return false;
}

/* Returns whether to place return probes, or an error. */
static int judge_returns(const struct attachment *attachment)
{
	static const char *const dangers[] = {
		[HAZARD_EXCEPTIONS] = "can throw exceptions",
		[HAZARD_FIBERS] = "switches stacks",
		[HAZARD_GO] = "is written in Go",
	};
	const struct record_options *options = attachment->context->options;
	const struct probes *probes = &attachment->probes;
	bool may_force = probes->hazard != HAZARD_GO;

	if (!options->returns) {
		if (!options->entry_only && !probes->has_warned &&
		    !is_running(attachment) && wants_functions(probes))
			pr_warn("uprobes only count calls; --returns times them too, but can crash code that switches stacks or reads return addresses");
		return false;
	}
	if (!probes->hazard || (may_force && options->force_returns))
		return true;
	if (!wants_functions(probes))
		return probes->has_returns;
	if (!is_running(attachment))
		return fail(
			-EPERM,
			"return probes could crash process %d, since %s %s; --entry-only counts calls without them%s",
			attachment->process.pid, probes->hazard_path,
			dangers[probes->hazard],
			may_force ? ", and --force-returns takes the risk" :
				    "");
	if (!probes->has_warned)
		pr_warn("the uprobes of process %d record only entries from here on, since %s %s",
			attachment->process.pid, probes->hazard_path,
			dangers[probes->hazard]);
	return false;
}

int probes_scan(struct attachment *attachment)
{
	const struct selection *selection = &attachment->family->selection;
	struct probes *probes = &attachment->probes;
	int returns;

	if (!attachment->context->options->uprobes)
		return 0;
	vec_for_each(mapping, &attachment->maps.mappings) {
		struct probed_file *file =
			mapping_may_be_code(mapping) ?
				file_for(attachment, mapping) :
				NULL;

		if (file && !file->is_chosen)
			choose(file, selection);
	}
	if (probes_count_wanted(probes) > MAX_PROBED_FUNCTIONS)
		return fail(
			-E2BIG,
			"--uprobes takes at most %d functions, and %u match in process %d; narrow -f, or add --object",
			MAX_PROBED_FUNCTIONS, probes_count_wanted(probes),
			attachment->process.pid);
	returns = judge_returns(attachment);
	if (returns < 0)
		return returns;

	vec_for_each(item, &probes->files)
		(*item)->is_due |= (*item)->live.count &&
				   (probes->has_returns != returns ||
				    probes->has_values != selection->args);
	probes->has_warned |= !returns && wants_functions(probes);
	probes->has_returns = returns;
	probes->has_values = selection->args;
	return 0;
}

static void refuse(struct placing *work, u32 function)
{
	const struct catalog *catalog = work->file->binary->catalog;

	work->nr_refused++;
	work->example = catalog->functions.items[function].name;
}

/* List the wanted functions that are to be paired, or the others. */
static void list_probes(struct placing *work, const struct probes *probes,
			bool paired)
{
	struct binary *binary = work->file->binary;

	vec_for_each(function, &work->file->wanted) {
		u64 cookie = binary_function(binary, *function), offset;
		enum probe_kind kind;

		if (*function >= binary->first_usdt)
			break;
		kind = image_probe_point(binary->image, *function, &offset);
		if (paired != (kind == PROBE_PAIRED && probes->has_returns))
			continue;
		if (kind == PROBE_NONE) {
			refuse(work, cookie);
			continue;
		}
		if (probes->has_values)
			binary_describe_signature(binary, *function);
		vec_push(&work->list.offsets, offset);
		vec_push(&work->list.cookies,
			 cookie | (paired ? 0 : COOKIE_ENTRY_ONLY) |
				 (probes->has_values ? COOKIE_VALUES : 0));
	}
}

/* Returns go first, so that no entry is recorded without its exit. */
static int try_to_place(struct placing *work, size_t first, size_t count)
{
	size_t paired =
		min(count, work->nr_paired - min(first, work->nr_paired));
	struct links *links = &work->file->links;
	size_t nr_batches = links->batches.count;
	int err = paired ? links_add(links, &work->list, first, paired, true) :
			   0;

	err = err ?: links_add(links, &work->list, first, count, false);
	while (err && links->batches.count > nr_batches)
		close(links->batches.items[--links->batches.count]);
	return err;
}

/* One instruction that the kernel refuses fails a whole batch: halve it. */
static int place_range(struct placing *work, size_t first, size_t count)
{
	bool can_try = count == 1 || !links_are_single(&work->file->links);
	int err = can_try ? try_to_place(work, first, count) : -UPROBE_REFUSED;
	const u64 *cookies = work->list.cookies.items + first;

	if (err && err != -UPROBE_REFUSED && err != -ENOEXEC &&
	    err != -EOPNOTSUPP)
		return err;
	if (err && count > 1)
		return place_range(work, first, count / 2) ?:
			       place_range(work, first + count / 2,
					   count - count / 2);
	if (err)
		refuse(work, cookies[0]);
	for (size_t i = 0; !err && i < count; i++)
		vec_push(&work->file->live, (u32)cookies[i]);
	return 0;
}

static int place_usdt(struct placing *work)
{
	struct probed_file *file = work->file;
	struct binary *binary = file->binary;

	vec_for_each(probe, &file->wanted) {
		u32 function = binary_function(binary, *probe);
		int err;

		if (*probe < binary->first_usdt)
			continue;
		err = links_add_usdt(&file->links,
				     binary->image->functions[*probe].symbol,
				     function);
		if (err == -EACCES || err == -EPERM || err == -EMFILE)
			return err;
		if (err)
			refuse(work, function);
		else
			vec_push(&file->live, function);
	}
	return 0;
}

static int place(struct attachment *attachment, struct probed_file *file)
{
	struct placing work = { .file = file };
	const char *path = file->binary->path;
	int err = 0;

	file->links.programs = tap_programs(attachment->context->tap);
	file->links.path = file->path;
	file->links.pid = attachment->process.pid;
	list_probes(&work, &attachment->probes, true);
	work.nr_paired = work.list.offsets.count;
	list_probes(&work, &attachment->probes, false);
	if (work.list.offsets.count)
		err = place_range(&work, 0, work.list.offsets.count);
	err = err ?: place_usdt(&work);
	vec_free(&work.list.offsets);
	vec_free(&work.list.cookies);

	if (err && process_memory_is_gone(&attachment->process))
		return -ESRCH;
	if (err)
		return fail(
			err,
			"cannot place uprobes in %s: %s; that takes root and CONFIG_UPROBE_EVENTS, and before Linux 6.10 four descriptors a function",
			path, strerror(-err));
	if (work.nr_refused)
		pr_warn("left %u function%s of %s alone, such as %s: the kernel cannot probe the instruction, or libbpf cannot read the arguments",
			work.nr_refused, plural(work.nr_refused), path,
			work.example);
	return 0;
}

static void note_switch(struct attachment *attachment,
			const struct probed_file *file, bool on)
{
	vec_for_each(function, &file->live)
		stream_note_function(&attachment->stream, *function, on,
				     CHANGE_BY_USER);
}

/* A link's probes cannot change, so a file's are all replaced together. */
static int replace(struct attachment *attachment, struct probed_file *file)
{
	bool was_placed = file->links.programs;
	int err;

	note_switch(attachment, file, false);
	links_close(&file->links);
	file->live.count = 0;
	file->is_due = false;
	file->is_new = !was_placed;
	err = place(attachment, file);
	if (was_placed)
		note_switch(attachment, file, true);
	return err;
}

int probes_install(struct attachment *attachment)
{
	struct probes *probes = &attachment->probes;

	vec_for_each(item, &probes->files) {
		int err = (*item)->is_due ? replace(attachment, *item) : 0;

		if (err)
			return err;
	}
	if (is_running(attachment) || !probes_count_wanted(probes) ||
	    probes_count_live(probes))
		return 0;
	return fail(
		-EOPNOTSUPP,
		"none of the chosen functions of process %d can be probed; choose their callers",
		attachment->process.pid);
}

void probes_arm(struct attachment *attachment)
{
	struct gap gap = { .end = now_ns(), .cause = GAP_LATE };

	vec_for_each(item, &attachment->probes.files) {
		struct probed_file *file = *item;

		if (file->is_new && file->live.count &&
		    is_running(attachment)) {
			gap.object = binary_object(file->binary);
			stream_note_gap(&attachment->stream,
					attachment->complete_ns, &gap);
		}
		file->is_new = false;
	}
}

void probes_reselect(struct probes *probes)
{
	vec_for_each(item, &probes->files)
		(*item)->is_chosen = false;
}

void probes_release(struct probes *probes)
{
	vec_for_each(item, &probes->files) {
		struct probed_file *file = *item;

		links_close(&file->links);
		vec_free(&file->wanted);
		vec_free(&file->live);
		free(file->path);
		free(file);
	}
	vec_free(&probes->files);
}

u32 probes_count_wanted(const struct probes *probes)
{
	u32 count = 0;

	vec_for_each(item, &probes->files)
		count += (*item)->wanted.count;
	return count;
}

u32 probes_count_live(const struct probes *probes)
{
	u32 count = 0;

	vec_for_each(item, &probes->files)
		count += (*item)->live.count;
	return count;
}
