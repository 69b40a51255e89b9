// SPDX-License-Identifier: GPL-2.0-or-later
/* The source for functions that have no sleds. See Documentation/detours.rst. */
#include "ctl/process/maps.h"
#include "ctl/process/ifuncs.h"
#include "ctl/record/source/detours/choice.h"
#include "ctl/record/source/detours/loaded.h"
#include "ctl/util/units.h"

/* Registering fails for a library that is being unloaded. */
#define MISSES_ALLOWED 2
/* Reading DWARF would hold up the rings; this much is read beforehand. */
#define EARLY_SIGNATURES 1024

#define X86_INT3     0xcc
#define A64_BRK	     0xd4200000
#define A64_BRK_MASK 0xffe0001f

/* For the whole recording. */
struct notices {
	bool told_of_symbols;
	bool told_of_refusals;
};

static struct detours *to_detours(const struct source *source)
{
	return container_of(source, struct detours, source);
}

static int detours_open(struct record_context *context, void **shared)
{
	*shared = xcalloc(1, sizeof(struct notices));
	return 0;
}

static bool is_searched(const struct tracee *tracee, const struct binary *file)
{
	struct choice choice __cleanup(choice_release) = {};

	choice_init(&choice, tracee->selection, file, tracee,
		    tracee->is_instrumented);
	return choice.is_searched ||
	       (tracee->must_survey_all && file->is_elf &&
		selection_takes_binary(tracee->selection, file));
}

static struct loaded *get_loaded(struct source *source,
				 const struct mapped_file *file)
{
	struct tracee *tracee = source->tracee;
	struct binary *view = binaries_find_view(&tracee->context->binaries,
						 &detours_source, file->binary);
	struct loaded *loaded;
	u64 bias;

	if (!view && is_searched(tracee, file->binary))
		view = code_get_view(tracee, file);
	if (!view ||
	    image_load_bias(view->image, file->start, file->offset, &bias))
		return NULL;
	for_each_loaded(known, source)
		if ((*known)->view == view && (*known)->bias == bias)
			return *known;
	if (!is_searched(tracee, file->binary))
		return NULL;

	loaded = xmalloc(sizeof(*loaded));
	*loaded = (struct loaded){
		.view = view,
		.bias = bias,
		.inode = file->inode,
		.functions = xcalloc(view->image->nr_functions, sizeof(u8)),
		/* One that was mapped all along has only just been asked for. */
		.is_new = file->is_new || !tracee->complete_ns,
	};
	vec_push(&to_detours(source)->loaded, loaded);
	name_ifunc_implementations(tracee->process, &tracee->maps,
				   maps_find(&tracee->maps, file->start),
				   view->image);
	return loaded;
}

static void mark_chosen(struct loaded *loaded,
			const struct selection *selection,
			const struct function_list *chosen)
{
	struct binary *view = loaded->view;

	for (u32 i = 0; i < view->image->nr_functions; i++)
		loaded->functions[i] &= ~(DETOUR_CHOSEN | DETOUR_WANTED);
	loaded->nr_wanted = loaded->nr_refused = loaded->nr_named = 0;
	vec_for_each(function, &chosen->all) {
		if (code_plan_of(view, *function)->refusal) {
			if (!loaded->nr_refused++ ||
			    !view->image->functions[loaded->example].symbol)
				loaded->example = *function;
			loaded->nr_named += selection_names(
				selection, view->image, *function);
			continue;
		}
		loaded->functions[*function] |= DETOUR_CHOSEN;
		if (selection_has_dropped(selection, view, *function))
			continue;
		loaded->functions[*function] |= DETOUR_WANTED;
		if (loaded->nr_wanted++ < EARLY_SIGNATURES && selection->args)
			binary_describe_signature(view, *function);
	}
}

static void choose(struct source *source, struct loaded *loaded)
{
	struct tracee *tracee = source->tracee;
	const struct selection *selection = tracee->selection;
	struct binary *view = loaded->view;
	struct function_list chosen = {};
	struct choice choice;

	choice_init(&choice, selection, view->file, tracee,
		    tracee->is_instrumented);
	loaded->by_default = choice.by_default;
	loaded->chosen = true;
	for (u32 i = 0; i < view->image->nr_functions; i++)
		if (choice_takes(&choice, view, i) &&
		    !tracee_is_taken(source, view->file,
				     view->image->functions[i].address))
			vec_push(&chosen.all, i);
	choice_release(&choice);
	code_plan(view, &chosen, tracee->context->queue);
	mark_chosen(loaded, selection, &chosen);
	vec_free(&chosen.all);
	loaded->has_values = selection->args;
	loaded->due = !loaded->refused &&
		      (loaded->nr_wanted || loaded->nr_live);
}

/* Say what is left out, and how to get names, but not again for each plugin. */
static void report(struct source *source)
{
	struct record_context *context = source->tracee->context;
	struct notices *notices = source->shared;
	u32 nr_chosen = 0, nr_refused = 0, nr_bare = 0;
	bool any_wanted = false;

	/* With none, the error says why. */
	for_each_loaded(item, source)
		any_wanted |= (*item)->nr_wanted;
	for_each_loaded(item, source) {
		struct loaded *loaded = *item;
		struct code *code = code_of(loaded->view);
		char *advice = NULL;

		if (code->is_reported ||
		    (!loaded->nr_wanted && !loaded->nr_refused &&
		     !loaded->view->is_program))
			continue;
		code->is_reported = true;
		if (loaded->nr_refused && code_refusal(loaded->view)) {
			if (any_wanted)
				tracee_warn(source->tracee,
					    "%s is not traced: %s",
					    loaded->view->path,
					    code_refusal(loaded->view));
			continue;
		}
		nr_chosen += loaded->nr_wanted + loaded->nr_refused;
		nr_refused += loaded->nr_refused - loaded->nr_named;
		for (u32 i = 0; loaded->has_values && i < code->nr_functions;
		     i++)
			nr_bare += loaded->functions[i] & DETOUR_WANTED &&
				   !code->plans[i]->whole_arguments;
		if (!notices->told_of_symbols &&
		    (loaded->view->is_program || loaded->by_default))
			advice = image_symbols_advice(loaded->view->image);
		if (advice)
			messages_add(&context->messages, LOG_LEVEL_INFO, 0,
				     "%s", advice);
		notices->told_of_symbols |= !!advice;
		free(advice);
	}
	if (nr_refused && nr_refused < nr_chosen &&
	    !notices->told_of_refusals) {
		notices->told_of_refusals = true;
		messages_add(
			&context->messages, LOG_LEVEL_INFO,
			source->tracee->process->pid,
			"%u of %u functions cannot take a detour; 'xtracectl list' says why, and -f NAME times one with uprobes",
			nr_refused, nr_chosen);
	}
	if (nr_bare)
		messages_add(
			&context->messages, LOG_LEVEL_INFO,
			source->tracee->process->pid,
			"%u function%s timed without arguments, which are overwritten before there is room for a detour",
			nr_bare, nr_bare == 1 ? " is" : "s are");
}

static void unload(struct loaded *loaded, struct tracee *tracee)
{
	loaded_unregister(loaded, tracee);
	loaded->chosen = loaded->due = false;
	loaded->is_new = true;
}

static int detours_scan(struct source *source)
{
	struct tracee *tracee = source->tracee;
	struct map mapped = {};

	/* That option asks for uprobes in place of detours. */
	if (tracee->context->options->uprobes)
		return 0;
	vec_for_each(file, &tracee->files) {
		struct loaded *loaded = file->binary && !file->is_taken ?
						get_loaded(source, file) :
						NULL;

		if (loaded)
			map_put(&mapped, (uintptr_t)loaded, loaded);
	}
	for_each_loaded(item, source) {
		struct loaded *loaded = *item;
		bool was_mapped = loaded->mapped;

		loaded->mapped = map_get(&mapped, (uintptr_t)loaded);
		if (was_mapped && !loaded->mapped)
			unload(loaded, tracee);
		if (loaded->mapped && !loaded->chosen)
			choose(source, loaded);
		if (loaded->due && code_of(loaded->view)->shares_memory)
			tracee->needs_atomics = true;
	}
	map_release(&mapped, NULL);
	report(source);
	return 0;
}

static bool will_reuse(struct source *source, const struct known_arena *known)
{
	for_each_loaded(loaded, source)
		if ((*loaded)->due &&
		    loaded_will_reuse(*loaded, source->tracee, known))
			return true;
	return false;
}

/* Close what a parent's tracer, or a dead one, has left open in other arenas. */
static int detours_restore(struct source *source)
{
	struct tracee *tracee = source->tracee;
	int count = 0;

	vec_for_each(known, &tracee->arenas.known) {
		int result;

		if (!known->header.nr_detours || will_reuse(source, known))
			continue;
		result =
			tracee_open_backend(tracee) ?:
				tracee_unlocked(tracee, backend_restore_detours(
								tracee->backend,
								known));
		if (result < 0)
			return result;
		count += result;
	}
	to_detours(source)->is_clean = true;
	return count;
}

/* Once recording runs, one library's trouble does not end it. */
static int forgive(struct loaded *loaded, struct tracee *tracee, int err)
{
	const char *path = loaded->view->path;

	if (!err || err == -ESRCH)
		return err;
	if (err == -ENXIO && loaded->nr_misses++ < MISSES_ALLOWED &&
	    tracee->complete_ns) {
		unload(loaded, tracee);
		tracee->must_scan = true;
		return 0;
	}
	if (err == -ENXIO)
		tracee_warn(
			tracee,
			"%s is not traced: its code is not in a private, executable mapping of that file",
			path);
	else if (err == -ERANGE || err == -ENOBUFS)
		tracee_warn(
			tracee,
			"%s is not traced%s: process %d has no room for trampolines within a jump's range of it, clear of its heap and stack; choose fewer functions with -f",
			path, loaded->nr_live ? " any further" : "",
			tracee->process->pid);
	else if (tracee->complete_ns)
		tracee_report(tracee, err);
	else
		return err;
	/* What is live stays so, and known: a debugger may only be in the way for now. */
	if (err == -ENXIO)
		loaded_unregister(loaded, tracee);
	loaded->refused = true;
	loaded->due = false;
	return 0;
}

static int install_due(struct source *source)
{
	struct detours *detours = to_detours(source);
	struct tracee *tracee = source->tracee;
	int err = detours->is_clean ? 0 : min(detours_restore(source), 0);

	for_each_loaded(item, source) {
		struct loaded *loaded = *item;
		int result;

		if (err || !loaded->due)
			continue;
		result = loaded_switch(loaded, tracee, detours->why);
		if (!result) {
			loaded->due = false;
			loaded->nr_misses = 0;
		}
		err = forgive(loaded, tracee, result);
	}
	return err;
}

static int detours_install(struct source *source)
{
	struct tracee *tracee = source->tracee;
	bool any = false;
	int err;

	for_each_loaded(loaded, source)
		any |= (*loaded)->due;
	if (!any)
		return install_due(source);

	err = tracee_connect(tracee);
	for_each_loaded(loaded, source)
		if (!err && (*loaded)->due)
			err = forgive(*loaded, tracee,
				      loaded_plan(*loaded, tracee));
	if (!err)
		err = tracee_map_rings(tracee);
	if (err)
		return err;

	tracee_begin_batch(tracee);
	err = install_due(source);
	tracee_end_batch(tracee);
	return err;
}

static int detours_arm(struct source *source)
{
	for_each_loaded(item, source) {
		struct loaded *loaded = *item;

		if (!loaded->is_new || !loaded->chosen || loaded->due)
			continue;
		if (loaded->nr_live)
			tracee_note_late(source->tracee, loaded->view);
		loaded->is_new = false;
	}
	return 0;
}

/* Whether @bytes are @patch, perhaps with somebody's breakpoint on it. */
static bool is_in_place(const struct xtrace_detour *patch, const u8 *bytes)
{
	const size_t first = XTRACE_CODE_UNIT;
	bool is_breakpoint = first == 1 ? bytes[0] == X86_INT3 :
					  (xtrace_code_word(bytes, first, 0) &
					   A64_BRK_MASK) == A64_BRK;

	return (is_breakpoint || !memcmp(bytes, patch->patched, first)) &&
	       !memcmp(bytes + first, patch->patched + first,
		       patch->size - first);
}

static bool has_lost_its_text(struct loaded *loaded, struct tracee *tracee)
{
	const struct xtrace_detour *patch = loaded->sentinel;
	u8 bytes[sizeof(patch->patched)];

	if (!patch)
		return false;
	if (loaded->life == UNKNOWN_LIFE)
		loaded->life =
			tracee_unlocked(tracee,
					code_is_permanent(tracee->process,
							  &tracee->maps,
							  patch->address)) ?
				PERMANENT :
				UNLOADABLE;
	if (loaded->life == PERMANENT)
		return false;
	return tracee_read(tracee, patch->address, bytes, patch->size) ||
	       !is_in_place(patch, bytes);
}

static bool detours_poll(struct source *source)
{
	bool changed = false;

	for_each_loaded(loaded, source) {
		if (!has_lost_its_text(*loaded, source->tracee))
			continue;
		unload(*loaded, source->tracee);
		tracee_doubt_file(source->tracee, (*loaded)->view->file);
		changed = true;
	}
	return changed;
}

static int detours_reselect(struct source *source, enum function_change why)
{
	to_detours(source)->why = why;
	for_each_loaded(loaded, source) {
		(*loaded)->chosen = false;
		if (why == CHANGE_BY_USER || (*loaded)->nr_live)
			(*loaded)->refused = false;
	}
	return 0;
}

static void detours_release(struct source *source)
{
	for_each_loaded(loaded, source)
		loaded_free(*loaded, source->tracee);
	vec_free(&to_detours(source)->loaded);
}

static u32 detours_count_live(const struct source *source)
{
	u32 count = 0;

	for_each_loaded(loaded, source)
		count += (*loaded)->nr_live;
	return count;
}

static void detours_survey(const struct source *source, struct survey *survey)
{
	for_each_loaded(loaded, source)
		if ((*loaded)->mapped && (*loaded)->view->image->nr_functions)
			survey_add(survey, (*loaded)->view,
				   (*loaded)->nr_wanted);
}

static int fail_refused(struct loaded *loaded, const struct filter *filter)
{
	const char *why = code_plan_of(loaded->view, loaded->example)->refusal;

	if (code_refusal(loaded->view) ||
	    (loaded->by_default && !filter->functions.patterns.count))
		return image_fail_no_sleds(loaded->view->image, why);
	return fail(
		-EOPNOTSUPP,
		"none of the chosen functions can take a detour, such as %s: %s; choose their callers, or give one's exact name to -f as root",
		image_function_name(loaded->view->image, loaded->example), why);
}

static int detours_explain_nothing(const struct source *source,
				   const struct survey *survey)
{
	struct loaded *refused = NULL;

	for_each_loaded(item, source) {
		if ((*item)->mapped && (*item)->nr_wanted)
			return fail(
				-EBUSY,
				"none of the chosen functions of process %d can be patched; see the warnings above",
				source->tracee->process->pid);
		if ((*item)->mapped && (*item)->nr_refused &&
		    (!refused || (*item)->view->is_program))
			refused = *item;
	}
	return refused ? fail_refused(refused,
				      source->tracee->selection->filter) :
			 0;
}

static bool detours_takes(const struct source *source,
			  const struct binary *file, u64 address)
{
	for_each_loaded(item, source) {
		struct loaded *loaded = *item;
		int function = loaded->view->file == file ?
				       image_function_at(loaded->view->image,
							 address) :
				       -ENOENT;

		if (function >= 0 &&
		    loaded->functions[function] & DETOUR_CHOSEN)
			return true;
	}
	return false;
}

const struct source_ops detours_source = {
	.size = sizeof(struct detours),
	.open = detours_open,
	.close = free,
	.scan = detours_scan,
	.install = detours_install,
	.arm = detours_arm,
	.poll = detours_poll,
	.reselect = detours_reselect,
	.release = detours_release,
	.count_live = detours_count_live,
	.survey = detours_survey,
	.explain_nothing = detours_explain_nothing,
	.takes = detours_takes,
	.explain_record = detours_explain_record,
	.jump_stays = detours_jump_stays,
	.function_at = detours_function_at,
	.function_named = detours_function_named,
	.restore = detours_restore,
	.list = detours_list,
};
