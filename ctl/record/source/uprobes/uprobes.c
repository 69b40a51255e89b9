// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * --uprobes: functions that no earlier source takes, and USDT probes. The probes
 * belong to files, not to mappings, so a library that is closed and opened again
 * keeps its own. They record nothing until the process is armed.
 */
#include <unistd.h>
#include <uprobes.skel.h>

#include "ctl/binary/probe_points.h"
#include "ctl/record/source/bpf/programs.h"
#include "ctl/record/source/uprobes/links.h"
#include "ctl/record/source/uprobes/translate.h"
#include "ctl/util/units.h"
#include "uprobe.h"

/* In one process. */
#define MAX_PROBED_FUNCTIONS 20000

/* What a recording's processes share; NULL without --uprobes. */
struct uprobes {
	struct programs programs;
	u32 nr_live;
	bool has_returns;
};

struct probed_file {
	/* A view whose functions are those without sleds, and then USDT probes. */
	struct binary *binary;
	u32 first_usdt;
	/* By which the kernel finds that very file. */
	char *path;
	/* The functions to probe, and the catalog's indexes of those that are. */
	VEC(u32) wanted;
	VEC(u32) live;
	bool is_chosen;
	/* Its probes have yet to be placed, or to be armed. */
	bool is_due;
	bool is_new;
	struct links links;
};

/* Of one process. */
struct probes {
	struct source source;
	struct translator translator;
	VEC(struct probed_file *) files;
	enum return_hazard hazard;
	const char *hazard_path;
	bool has_returns;
	bool has_values;
	bool has_warned;
};

#define probes_of(at) container_of(at, struct probes, source)

/* The work of probing one file. */
struct placing {
	struct tracee *tracee;
	struct probed_file *file;
	/* The paired functions come first. */
	struct probe_list list;
	size_t nr_paired;
	/* How many wanted functions are left out, and one of them. */
	u32 nr_refused;
	const char *example;
};

/* The view keeps the index of its first USDT probe as its data. */
static struct binary *view_of(struct source *source,
			      const struct mapped_file *mapped)
{
	struct binaries *binaries = &source->tracee->context->binaries;
	struct binary *view =
		binaries_find_view(binaries, source->ops, mapped->binary);
	struct image *image = view ? NULL :
				     tracee_open_image(source->tracee, mapped);
	uintptr_t first_usdt;

	if (!image)
		return view;
	first_usdt =
		tracee_unlocked(source->tracee, image_turn_to_probes(image));
	view = binaries_find_view(binaries, source->ops, mapped->binary);
	if (view) {
		image_close(image);
		return view;
	}
	view = binaries_add_view(binaries, source->ops, mapped->binary, image);
	view->data = (void *)first_usdt;
	return view;
}

static struct probed_file *file_for(struct probes *probes,
				    const struct mapped_file *mapped)
{
	struct probed_file *file;
	struct binary *binary;
	enum return_hazard hazard;

	if (!mapped->binary || mapped->is_taken)
		return NULL;
	vec_for_each(known, &probes->files)
		if ((*known)->binary->file == mapped->binary)
			return *known;
	binary = view_of(&probes->source, mapped);
	if (!binary)
		return NULL;

	file = xcalloc(1, sizeof(*file));
	file->binary = binary;
	file->first_usdt = (uintptr_t)binary->data;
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

static void choose(const struct source *source, struct probed_file *file)
{
	const struct selection *selection = source->tracee->selection;
	__typeof__(file->wanted) before = file->wanted;
	struct binary *binary = file->binary;
	bool taken = selection_takes_binary(selection, binary);

	memset(&file->wanted, 0, sizeof(file->wanted));
	for (u32 i = 0; taken && i < binary->image->nr_functions; i++)
		if (selection_takes(selection, binary, i) &&
		    (i >= file->first_usdt ||
		     !tracee_is_taken(source, binary->file,
				      binary->image->functions[i].address)))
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
		    (*item)->wanted.items[0] < (*item)->first_usdt)
			return true;
	return false;
}

static u32 count_wanted(const struct probes *probes)
{
	u32 count = 0;

	vec_for_each(item, &probes->files)
		count += (*item)->wanted.count;
	return count;
}

static u32 uprobes_count_live(const struct source *source)
{
	u32 count = 0;

	vec_for_each(item, &probes_of(source)->files)
		count += (*item)->live.count;
	return count;
}

/* Returns whether to place return probes, or an error. */
static int judge_returns(const struct probes *probes)
{
	static const char *const dangers[] = {
		[HAZARD_EXCEPTIONS] = "can throw exceptions",
		[HAZARD_FIBERS] = "switches stacks",
		[HAZARD_GO] = "is written in Go",
	};
	struct tracee *tracee = probes->source.tracee;
	const struct record_options *options = tracee->context->options;
	bool may_force = probes->hazard != HAZARD_GO;

	if (!options->returns) {
		if (!options->entry_only && !probes->has_warned &&
		    !tracee->complete_ns && wants_functions(probes))
			tracee_warn(
				tracee,
				"uprobes only count calls; --returns times them too, but can crash code that switches stacks or reads return addresses");
		return false;
	}
	if (!probes->hazard || (may_force && options->force_returns))
		return true;
	if (!wants_functions(probes))
		return probes->has_returns;
	if (!tracee->complete_ns)
		return fail(
			-EPERM,
			"return probes could crash process %d, since %s %s; --entry-only counts calls without them%s",
			tracee->process->pid, probes->hazard_path,
			dangers[probes->hazard],
			may_force ? ", and --force-returns takes the risk" :
				    "");
	if (!probes->has_warned)
		tracee_warn(
			tracee,
			"the uprobes of process %d record only entries from here on, since %s %s",
			tracee->process->pid, probes->hazard_path,
			dangers[probes->hazard]);
	return false;
}

static int uprobes_scan(struct source *source)
{
	struct probes *probes = probes_of(source);
	struct tracee *tracee = source->tracee;
	const struct selection *selection = tracee->selection;
	int returns;

	if (!tracee->context->options->uprobes)
		return 0;
	vec_for_each(mapped, &tracee->files) {
		struct probed_file *file = file_for(probes, mapped);

		if (file && !file->is_chosen)
			choose(source, file);
	}
	if (count_wanted(probes) > MAX_PROBED_FUNCTIONS)
		return fail(
			-E2BIG,
			"--uprobes takes at most %d functions, and %u match in process %d; narrow -f, or add --object",
			MAX_PROBED_FUNCTIONS, count_wanted(probes),
			tracee->process->pid);
	returns = judge_returns(probes);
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

		if (*function >= work->file->first_usdt)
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
	int err = can_try ? tracee_unlocked(work->tracee,
					    try_to_place(work, first, count)) :
			    -UPROBE_REFUSED;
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

		if (*probe < file->first_usdt)
			continue;
		err = tracee_unlocked(
			work->tracee,
			links_add_usdt(&file->links,
				       binary->image->functions[*probe].symbol,
				       function));
		if (err == -EACCES || err == -EPERM || err == -EMFILE)
			return err;
		if (err)
			refuse(work, function);
		else
			vec_push(&file->live, function);
	}
	return 0;
}

static int place(struct probes *probes, struct probed_file *file)
{
	const struct uprobes *uprobes = probes->source.shared;
	struct tracee *tracee = probes->source.tracee;
	struct placing work = { .tracee = tracee, .file = file };
	const char *path = file->binary->path;
	int err = 0;

	file->links.programs = uprobes->programs.skeleton;
	file->links.path = file->path;
	file->links.pid = tracee->process->pid;
	list_probes(&work, probes, true);
	work.nr_paired = work.list.offsets.count;
	list_probes(&work, probes, false);
	if (work.list.offsets.count)
		err = place_range(&work, 0, work.list.offsets.count);
	err = err ?: place_usdt(&work);
	vec_free(&work.list.offsets);
	vec_free(&work.list.cookies);

	if (err && tracee_memory_is_gone(tracee))
		return -ESRCH;
	if (err)
		return fail(
			err,
			"cannot place uprobes in %s: %s; that takes root and CONFIG_UPROBE_EVENTS, and before Linux 6.10 four descriptors a function",
			path, strerror(-err));
	if (work.nr_refused)
		tracee_warn(
			tracee,
			"left %u function%s of %s alone, such as %s: the kernel cannot probe the instruction, or libbpf cannot read the arguments",
			work.nr_refused, plural(work.nr_refused), path,
			work.example);
	return 0;
}

static void note_switch(struct tracee *tracee, const struct probed_file *file,
			bool on)
{
	vec_for_each(function, &file->live)
		stream_note_function(&tracee->stream, *function, on,
				     CHANGE_BY_USER);
}

static void remove_probes(struct probes *probes, struct probed_file *file)
{
	struct uprobes *uprobes = probes->source.shared;

	uprobes->nr_live -= file->live.count;
	vec_free(&file->live);
	tracee_unlock(probes->source.tracee);
	links_close(&file->links);
	tracee_lock(probes->source.tracee);
}

/* A link's probes cannot change, so a file's are all replaced together. */
static int replace(struct probes *probes, struct probed_file *file)
{
	struct uprobes *uprobes = probes->source.shared;
	bool was_placed = file->links.programs;
	int err;

	note_switch(probes->source.tracee, file, false);
	remove_probes(probes, file);
	file->is_due = false;
	file->is_new = !was_placed;
	err = place(probes, file);
	uprobes->nr_live += file->live.count;
	uprobes->has_returns |= probes->has_returns;
	if (was_placed)
		note_switch(probes->source.tracee, file, true);
	return err;
}

static int uprobes_install(struct source *source)
{
	struct probes *probes = probes_of(source);

	vec_for_each(item, &probes->files) {
		int err = (*item)->is_due ? replace(probes, *item) : 0;

		if (err)
			return err;
	}
	if (source->tracee->complete_ns || !count_wanted(probes) ||
	    uprobes_count_live(source))
		return 0;
	return fail(
		-EOPNOTSUPP,
		"none of the chosen functions of process %d can be probed; choose their callers",
		source->tracee->process->pid);
}

static int uprobes_arm(struct source *source)
{
	struct probes *probes = probes_of(source);

	probes->translator.stream = &source->tracee->stream;
	vec_for_each(item, &probes->files) {
		if ((*item)->is_new && (*item)->live.count)
			tracee_note_late(source->tracee, (*item)->binary);
		(*item)->is_new = false;
	}
	return programs_join(source);
}

static int uprobes_reselect(struct source *source, enum function_change why)
{
	vec_for_each(item, &probes_of(source)->files)
		(*item)->is_chosen = false;
	return 0;
}

static void uprobes_survey(const struct source *source, struct survey *survey)
{
	survey->nr_wanted += count_wanted(probes_of(source));
	vec_for_each(item, &probes_of(source)->files)
		vec_push(&survey->images, (*item)->binary->image);
}

static void uprobes_release(struct source *source)
{
	struct probes *probes = probes_of(source);

	programs_leave(source);
	while (probes->files.count) {
		struct probed_file *file =
			probes->files.items[--probes->files.count];

		remove_probes(probes, file);
		vec_free(&file->wanted);
		free(file->path);
		free(file);
	}
	vec_free(&probes->files);
	map_release(&probes->translator.open, NULL);
}

static int uprobes_check(const struct record_options *options)
{
	if (!options->uprobes && (options->entry_only || options->returns))
		return fail(
			-EINVAL,
			"--entry-only, --returns and --force-returns go with --uprobes");
	if (options->entry_only && options->returns)
		return fail(
			-EINVAL,
			"--entry-only goes with neither --returns nor --force-returns");
	if (options->uprobes && !options->filter.functions.patterns.count)
		return fail(
			-EINVAL,
			"--uprobes costs microseconds a call, so choose functions with -f");
	if (options->uprobes && options->max_overhead)
		return fail(
			-EINVAL,
			"--max-overhead knows only the cost of sleds, and cannot go with --uprobes");
	if (!options->uprobes)
		return 0;
	return programs_check_machine(
		"--uprobes",
		"build the program with sleds, by $(xtracectl flags clang)");
}

static void take_record(struct source *source,
			const struct kernel_record *record, struct event *event)
{
	translate(&probes_of(source)->translator, event, (const void *)record);
}

static int uprobes_open(struct record_context *context, void **shared)
{
	struct uprobes_bpf *skeleton;
	struct uprobes *uprobes;

	if (!context->options->uprobes)
		return 0;
	*shared = uprobes = xcalloc(1, sizeof(*uprobes));
	uprobes->programs.user = "--uprobes";
	uprobes->programs.take = take_record;
	skeleton = must_alloc(uprobes_bpf__open());
	links_prepare(skeleton);
	return programs_load(&uprobes->programs, skeleton,
			     skeleton->bss->losses, context->options);
}

static void uprobes_start(struct record_context *context, void *shared)
{
	struct uprobes *uprobes = shared;
	u64 ns;

	if (!uprobes)
		return;
	ns = links_measure_call(uprobes->programs.skeleton,
				uprobes->has_returns);
	/* Where sleds and uprobes mix, the lesser cost overstates neither. */
	if (!context->ring_bytes)
		context->catalog.event_cost_ps =
			ns * 1000 / (1 + uprobes->has_returns);
	if (uprobes->nr_live)
		messages_add(
			&context->messages, LOG_LEVEL_INFO, 0,
			"%u function%s no sleds: each call traps into the kernel, at a cost of %s or more",
			uprobes->nr_live,
			uprobes->nr_live == 1 ? " has" : "s have",
			ns ? pretty_time(ns).text : "a microsecond");
}

const struct source_ops uprobes_source = {
	.size = sizeof(struct probes),
	.check = uprobes_check,
	.open = uprobes_open,
	.start = uprobes_start,
	.look = programs_look,
	.close = programs_close,
	.scan = uprobes_scan,
	.install = uprobes_install,
	.arm = uprobes_arm,
	.reselect = uprobes_reselect,
	.release = uprobes_release,
	.count_live = uprobes_count_live,
	.survey = uprobes_survey,
};
