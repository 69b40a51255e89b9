// SPDX-License-Identifier: GPL-2.0-or-later
/* Telling the user what detours leave out. */
#include "ctl/record/source/detours/loaded.h"

/* For the whole recording. */
struct notices {
	bool told_of_symbols;
	bool told_of_refusals;
};

int detours_open(struct record_context *context, void **shared)
{
	*shared = xcalloc(1, sizeof(struct notices));
	return 0;
}

/* Say what is left out, and how to get names, but not again for each plugin. */
void detours_report(struct source *source)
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

		if (code->is_reported || !loaded->is_searched ||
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

int detours_explain_nothing(const struct source *source,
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
