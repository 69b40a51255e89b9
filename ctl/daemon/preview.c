// SPDX-License-Identifier: GPL-2.0-or-later
/* What the rules would trace if they were in force now. No process is disturbed. */
#include <dirent.h>

#include "ctl/daemon/daemon.h"
#include "ctl/util/text.h"

#define MAX_PIDS_SHOWN 5

/* A rule's processes that run one file. */
struct program {
	const struct rule *rule;
	char *exe;
	u64 inode;
	VEC(pid_t) pids;
};

struct programs {
	VEC(struct program) list;
};

struct search {
	const struct filter *filter;
	size_t nr_functions;
};

static void add_process(struct programs *programs, const struct rule *rule,
			const struct subject *subject, pid_t pid)
{
	vec_for_each(program, &programs->list) {
		if (program->rule == rule &&
		    program->inode == subject->exe_inode &&
		    !strcmp(program->exe, subject->exe)) {
			vec_push(&program->pids, pid);
			return;
		}
	}
	vec_push(&programs->list,
		 (struct program){ .rule = rule,
				   .exe = xstrdup(subject->exe),
				   .inode = subject->exe_inode });
	vec_push(&vec_last(&programs->list)->pids, pid);
}

static const struct rule *first_match(const struct rules *rules,
				      struct subject *subject)
{
	vec_for_each(rule, &rules->list)
		if (rule_matches(*rule, subject))
			return *rule;
	return NULL;
}

static void find_programs(const struct rules *rules, struct programs *programs)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		return;
	while ((entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		const struct rule *rule;
		struct subject subject;

		if (pid <= 0 || recorder_is_own_process(pid) ||
		    !subject_open(&subject, pid))
			continue;
		rule = first_match(rules, &subject);
		if (rule)
			add_process(programs, rule, &subject, pid);
		subject_close(&subject);
	}
	closedir(proc);
}

static bool can_be_traced(const struct listed_image *listed, u32 function)
{
	const char *method =
		listed->functions ? listed->functions[function].method : "sled";

	return method && strcmp(method, "none") != 0;
}

static int count_listed(void *context, const struct listed_image *images,
			size_t count)
{
	struct search *search = context;

	for (const struct listed_image *at = images; at < images + count; at++)
		for (u32 i = 0; i < at->image->nr_functions; i++)
			search->nr_functions +=
				can_be_traced(at, i) &&
				filter_takes_function(search->filter, at->image,
						      i);
	return 0;
}

static int count_functions(const struct program *program,
			   const struct filter *filter, size_t *count)
{
	struct search search = { filter, 0 };
	int err = recorder_list(program->pids.items[0], NULL, filter,
				count_listed, &search);

	*count = search.nr_functions;
	return err;
}

static void show_program(const struct program *program)
{
	const struct record_options *options = &program->rule->options;
	struct filter filter = options->filter;
	char *pids __free = NULL;
	size_t count;
	int err;

	/* A trigger's function is traced too. */
	filter.functions = (struct globs){};
	vec_for_each(pattern, &options->filter.functions.patterns)
		vec_push(&filter.functions.patterns, *pattern);
	vec_for_each(trigger, &options->triggers)
		if (filter.functions.patterns.count)
			vec_push(&filter.functions.patterns, trigger->pattern);
	err = count_functions(program, &filter, &count);
	vec_free(&filter.functions.patterns);

	for (size_t i = 0; i < min(program->pids.count, MAX_PIDS_SHOWN); i++) {
		char *pid __free = format("%d", program->pids.items[i]);

		append_listed(&pids, pid);
	}
	if (program->pids.count > MAX_PIDS_SHOWN)
		append_listed(&pids, "...");
	text_printf("rule %s: %zu function%s in %zu process%s of %s (%s)\n",
		    program->rule->name, count, plural(count),
		    program->pids.count, program->pids.count == 1 ? "" : "es",
		    program->exe, pids);
	error_warn(error_prefix(err, "%s: ", program->rule->origin));
}

static void check_pattern(const struct programs *programs,
			  const struct rule *rule, const char *key,
			  const char *pattern)
{
	struct filter filter = { .objects = rule->options.filter.objects };
	struct globs only = { { &pattern, 1, 1 } };
	size_t count = 0;

	if (!strcmp(key, "object"))
		filter.objects = only;
	else
		filter.functions = only;
	vec_for_each(program, &programs->list)
		if (program->rule == rule && !count)
			error_take(count_functions(program, &filter, &count));
	if (!count)
		rule_warn_unmatched(rule, key, pattern);
}

static bool names_span(const struct rule *rule, const char *pattern)
{
	vec_for_each(span, &rule->options.spans)
		if (glob_matches_function(pattern, span->name, NULL))
			return true;
	return false;
}

static void show_rule(const struct programs *programs, const struct rule *rule)
{
	bool has_any = false;

	vec_for_each(program, &programs->list) {
		if (program->rule == rule)
			show_program(program);
		has_any |= program->rule == rule;
	}
	if (!has_any) {
		rule_warn_idle(rule);
		return;
	}
	vec_for_each(given, &rule->options.given)
		if (is_filter_option(given))
			check_pattern(programs, rule, key_of(given->row),
				      given->text);
	vec_for_each(trigger, &rule->options.triggers)
		if (!names_span(rule, trigger->pattern))
			check_pattern(programs, rule, "trigger",
				      trigger->pattern);
}

void rules_preview(const struct rules *rules)
{
	struct programs programs = {};

	find_programs(rules, &programs);
	vec_for_each(rule, &rules->list)
		show_rule(&programs, *rule);
	vec_for_each(program, &programs.list) {
		free(program->exe);
		vec_free(&program->pids);
	}
	vec_free(&programs.list);
}
