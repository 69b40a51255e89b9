// SPDX-License-Identifier: GPL-2.0-or-later
/* The source for .NET methods. It does nothing in a process without the profiler. */
#include "ctl/process/dotnet_environment.h"
#include "ctl/record/source/dotnet/dotnet.h"

#define for_each_assembly(object, dotnet)           \
	for_each_object(object, &(dotnet)->objects) \
		if (object->binary->owner == &dotnet_source && object->mapped)

static bool is_launched(const struct record_options *options)
{
	return options->dotnet && options->launched;
}

static int dotnet_check(const struct record_options *options)
{
	return options->dotnet ? dotnet_check_machine() : 0;
}

static int dotnet_prepare_launch(const struct record_options *options)
{
	return options->dotnet ? dotnet_environment_export(options->follow) : 0;
}

static int dotnet_open(struct record_context *context, void **shared)
{
	if (is_launched(context->options))
		context->subject = ".NET methods";
	return 0;
}

static int dotnet_install(struct source *source)
{
	struct dotnet *dotnet = to_dotnet(source);
	struct object *gate = dotnet->profiler;
	int err;

	if (!gate || gate->registered || gate->refused)
		return 0;
	gate->due = true;
	err = objects_install(&dotnet->objects, source->tracee);
	if (err)
		return err;
	if (gate->nr_out_of_reach)
		return fail(
			-ENOSPC,
			"cannot trace .NET: process %d has no free addresses within jump range of the profiler; restart it",
			source->tracee->process->pid);
	/* Recording starts with all methods ready, if it has yet to start. */
	return source->tracee->complete_ns ? 0 : dotnet_settle(source);
}

static int dotnet_reselect(struct source *source, enum function_change why)
{
	struct dotnet *dotnet = to_dotnet(source);

	dotnet->why = why;
	for_each_assembly(object, dotnet)
		object->chosen = false;
	return 0;
}

/* What a started program will load cannot be checked beforehand. */
static void explain_silence(struct dotnet *dotnet, struct tracee *tracee)
{
	pid_t pid = tracee->process->pid;

	if (dotnet->profiler && !dotnet->has_traced)
		tracee_warn(
			tracee,
			"no method that process %d loaded matches the filter",
			pid);
	else if (!dotnet->profiler && dotnet->has_runtime)
		tracee_warn(
			tracee,
			"no method of process %d was traced; that takes --dotnet, and no DOTNET_EnableDiagnostics=0",
			pid);
}

static void dotnet_release(struct source *source)
{
	struct dotnet *dotnet = to_dotnet(source);
	struct tracee *tracee = source->tracee;

	if (tracee->context->options->launched && !tracee->stream.events)
		explain_silence(dotnet, tracee);
	objects_release(&dotnet->objects, tracee);
	vec_free(&dotnet->assemblies);
}

static u32 dotnet_count_live(const struct source *source)
{
	u32 count = 0;

	for_each_assembly(object, to_dotnet(source))
		count += object->nr_live;
	return count;
}

static void dotnet_survey(const struct source *source, struct survey *survey)
{
	const struct record_options *options = source->tracee->context->options;
	const struct dotnet *dotnet = to_dotnet(source);
	bool lacks_profiler = dotnet->has_runtime && !dotnet->profiler;

	for_each_assembly(object, dotnet)
		survey_add(survey, object->binary, object->nr_wanted);
	survey->is_early |= is_launched(options);
	survey->is_final |= lacks_profiler;
	survey->is_refused |= lacks_profiler && options->dotnet &&
			      source->tracee == survey->root;
}

static int fail_no_profiler(pid_t pid)
{
	return dotnet_check_machine() ?:
					fail(-ENODATA,
					     "process %d runs .NET without xtrace's profiler; restart it with CORECLR_ENABLE_PROFILING, CORECLR_PROFILER and CORECLR_PROFILER_PATH as 'xtracectl flags dotnet' prints them, and without DOTNET_EnableDiagnostics=0",
					     pid);
}

static int dotnet_explain_nothing(const struct source *source,
				  const struct survey *survey)
{
	const struct dotnet *dotnet = to_dotnet(source);
	pid_t pid = source->tracee->process->pid;

	if (dotnet->has_runtime && !dotnet->profiler)
		return fail_no_profiler(pid);
	if (dotnet->profiler && !survey->images.count)
		return fail(
			-ENOENT,
			"process %d has loaded no assembly but the framework's; wait for it, or name one with --object",
			pid);
	return 0;
}

static bool dotnet_explain_record(struct source *source, u32 number, u32 type,
				  struct site_meaning *meaning)
{
	return objects_explain_record(&to_dotnet(source)->objects,
				      source->tracee, number, type, meaning);
}

/* Only whoever has claimed the process may ask its profiler. */
static int list_assemblies(struct listing *listing, struct process *process)
{
	struct tracee tracee;
	int err = claim_take(process);

	if (err)
		return err;
	tracee_init(&tracee, listing->context, listing->selection, process);
	/* The other sources are not open, and list for themselves. */
	err = tracee_scan_files(&tracee);
	for_each_source(source, &tracee)
		if (!err && source->ops == &dotnet_source)
			err = source->ops->scan(source);
	tracee_close(&tracee);
	vec_for_each(binary, &listing->context->binaries.all)
		if ((*binary)->owner == &dotnet_source)
			vec_push(&listing->images,
				 (struct listed_image){ (*binary)->image,
							NULL });
	return err;
}

static int dotnet_list(struct listing *listing, struct mapped_file *file)
{
	struct process process;
	pid_t pid;
	int err;

	if (!listing->tracee)
		return 0;
	pid = listing->tracee->process->pid;
	if (!strcmp(basename(file->binary->path), RUNTIME_FILE)) {
		listing->why_empty = error_take(fail_no_profiler(pid));
		listing->is_instrumented = true;
	}
	if (!profiler_mailbox(file->binary))
		return 0;
	file->is_taken = true;
	err = process_open(pid, &process);
	if (err)
		return err;
	err = list_assemblies(listing, &process);
	process_close(&process);
	return err;
}

const struct source_ops dotnet_source = {
	.size = sizeof(struct dotnet),
	.check = dotnet_check,
	.prepare_launch = dotnet_prepare_launch,
	.open = dotnet_open,
	.scan = dotnet_scan,
	.install = dotnet_install,
	.arm = dotnet_switch,
	.poll = dotnet_has_news,
	.reselect = dotnet_reselect,
	.settle = dotnet_settle,
	.release = dotnet_release,
	.count_live = dotnet_count_live,
	.survey = dotnet_survey,
	.explain_nothing = dotnet_explain_nothing,
	.explain_record = dotnet_explain_record,
	.list = dotnet_list,
};
