// SPDX-License-Identifier: GPL-2.0-or-later
/* Telling the user when the options would record nothing. */
#include "ctl/record/members.h"
#include "ctl/util/log.h"

struct survey {
	VEC(struct image *) images;
	/* Of the process that the user named; NULL if it cannot be read. */
	struct image *program;
	/* It was opened, and reading it has said what is wrong. */
	bool program_is_damaged;
	u64 nr_wanted;
	bool has_chosen_object;
	bool opens_libraries;
	/* If that process runs .NET, one of these holds. */
	bool has_profiler;
	bool lacks_profiler;
};

static void survey_probes(const struct probes *probes,
			  const struct family *family, struct survey *survey)
{
	survey->nr_wanted += probes_count_wanted(probes);
	vec_for_each(file, &probes->files) {
		vec_push(&survey->images, (*file)->binary->image);
		survey->has_chosen_object |= selection_takes_binary(
			&family->selection, (*file)->binary);
	}
}

static void survey_family(const struct recorder *recorder,
			  const struct family *family, struct survey *survey)
{
	*survey = (struct survey){};
	vec_for_each(item, &recorder->attachments) {
		const struct loaded *loaded = &(*item)->loaded;

		if ((*item)->family != family)
			continue;
		if ((*item)->process.pid == family->pid && loaded->program) {
			survey->program = loaded->program->image;
			survey->program_is_damaged = !survey->program;
		}
		survey_probes(&(*item)->probes, family, survey);
		if ((*item)->process.pid == family->pid) {
			survey->has_profiler = (*item)->dotnet.profiler;
			survey->lacks_profiler = (*item)->dotnet.has_runtime &&
						 !survey->has_profiler;
		}
		for_each_object(object, loaded) {
			if (!object->mapped || object->binary->mailbox)
				continue;
			vec_push(&survey->images, object->binary->image);
			survey->nr_wanted += object->nr_wanted;
			survey->has_chosen_object |= selection_takes_binary(
				&family->selection, object->binary);
			survey->opens_libraries |=
				image_imports(object->binary->image, "dlopen");
		}
	}
	if (survey->program)
		survey->opens_libraries |=
			image_imports(survey->program, "dlopen");
}

/* Whether what is sought may still be loaded, or run by a child. */
static bool may_come_later(const struct record_options *options,
			   const struct survey *survey)
{
	if (options->follow && (options->launched || !survey->images.count))
		return true;
	if (!survey->opens_libraries || survey->lacks_profiler)
		return false;
	return options->launched || (options->filter.objects.patterns.count &&
				     !survey->has_chosen_object);
}

static int fail_nothing(const struct family *family,
			const struct filter *filter,
			const struct survey *survey)
{
	if (survey->lacks_profiler)
		return dotnet_fail_no_profiler(family->pid);
	if (survey->images.count)
		return filter_fail_no_match(filter, survey->images.items,
					    survey->images.count);
	if (survey->has_profiler)
		return fail(
			-ENOENT,
			"process %d has loaded no assembly but the framework's; wait for it, or name one with --object",
			family->pid);
	if (survey->program)
		return image_fail_no_sleds(survey->program);
	if (survey->program_is_damaged)
		return fail(-EBADMSG, "process %d has no usable sleds",
			    family->pid);
	return fail(-EACCES,
		    "cannot read the program that process %d runs; try as root",
		    family->pid);
}

static bool matches_any(const struct survey *survey,
			const struct family *family, const char *pattern)
{
	vec_for_each(image, &survey->images) {
		if (!filter_takes_object(family->selection.filter,
					 (*image)->path))
			continue;
		for (u32 i = 0; i < (*image)->nr_functions; i++)
			if (pattern_matches(pattern, *image, i))
				return true;
	}
	return false;
}

static int check_pattern(const struct survey *survey,
			 const struct family *family, const char *pattern)
{
	struct filter filter = { .objects = family->selection.filter->objects };

	if (matches_any(survey, family, pattern))
		return 0;
	filter.functions.patterns.items = &pattern;
	filter.functions.patterns.count = 1;
	return fail_nothing(family, &filter, survey);
}

int family_check_pattern(const struct recorder *recorder,
			 const struct family *family, const char *pattern)
{
	struct survey survey;
	int err;

	survey_family(recorder, family, &survey);
	err = check_pattern(&survey, family, pattern);
	vec_free(&survey.images);
	return err;
}

static int check_survey(const struct record_options *options,
			const struct family *family,
			const struct survey *survey)
{
	const struct filter *filter = &options->filter;
	int err = 0;

	if (!survey->nr_wanted || (options->dotnet && survey->lacks_profiler))
		return fail_nothing(family, filter, survey);
	vec_for_each(trigger, &options->triggers)
		err = err ?: check_pattern(survey, family, trigger->pattern);
	if (err)
		return err;

	vec_for_each(pattern, &filter->functions.patterns)
		if (!matches_any(survey, family, *pattern))
			pr_warn("no function that process %d has loaded matches '%s'",
				family->pid, *pattern);
	return 0;
}

int family_check(const struct recorder *recorder, const struct family *family)
{
	const struct record_options *options = recorder->context.options;
	struct survey survey;
	int err;

	/* No assembly is loaded yet. */
	if (options->dotnet && options->launched)
		return 0;
	survey_family(recorder, family, &survey);
	if (may_come_later(options, &survey)) {
		error_warn(error_prefix(check_survey(options, family, &survey),
					"waiting for a %s to trace, since ",
					options->follow ? "child or library" :
							  "library"));
		err = 0;
	} else {
		err = check_survey(options, family, &survey);
	}
	vec_free(&survey.images);
	return err;
}
