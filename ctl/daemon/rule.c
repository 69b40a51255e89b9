// SPDX-License-Identifier: GPL-2.0-or-later
/* What the keys of a rule mean. */
#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

#include "ctl/daemon/rules.h"
#include "ctl/process/process.h"
#include "ctl/record/options/table.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define MEBIBYTE (UINT64_C(1) << 20)

#define DEFAULT_OVERHEAD    0.02
#define DEFAULT_PROCESSES   256
#define DEFAULT_FUNCTIONS   200
#define DEFAULT_DISK	    (256 * MEBIBYTE)
#define DEFAULT_HISTORY	    (4 * MEBIBYTE)
#define DEFAULT_INTERVAL_NS (10 * NSEC_PER_SEC)
#define POLL_NS		    (200 * NSEC_PER_MSEC)

#define MAX_PROCESSES 65536
#define MAX_FUNCTIONS 10000

/* A megabyte takes a thread's events at 2% for the reader's longest sleep. */
static u32 default_ring_size(void)
{
	u32 size = MEBIBYTE;

	while (size > MEBIBYTE / 8 && (u64)size * count_cpus() > 4 * MEBIBYTE)
		size /= 2;
	return size;
}

struct rule *rule_new(const char *name, const char *file, int line)
{
	struct rule *rule = xmalloc(sizeof(*rule));

	*rule = (struct rule){
		.name = xstrdup(name),
		.origin = format("%s:%d", file, line),
		.text = xstrdup(""),
		.user = ANY_USER,
		.options.max_overhead = DEFAULT_OVERHEAD,
		.options.poll_ns = POLL_NS,
		.options.ring_size = default_ring_size(),
		.options.max_size = UINT64_MAX,
		.options.flight_size = DEFAULT_HISTORY,
		.options.trigger_interval_ns = DEFAULT_INTERVAL_NS,
		.max_processes = DEFAULT_PROCESSES,
		.max_functions = DEFAULT_FUNCTIONS,
		.max_disk = DEFAULT_DISK,
	};
	return rule;
}

void rule_free(struct rule *rule)
{
	for (int key = 0; key < NR_MATCH_KEYS; key++)
		vec_free(&rule->match[key].patterns);
	vec_for_each(string, &rule->strings)
		free(*string);
	vec_free(&rule->strings);
	record_options_release(&rule->options);
	free(rule->service);
	free(rule->text);
	free(rule->origin);
	free(rule->name);
	free(rule);
}

/* The length of a list's first item. A C++ name has commas in its brackets. */
static size_t item_length(const char *list, const char *opening,
			  const char *closing)
{
	size_t length = 0;
	char quote = 0;
	int depth = 0;

	for (; list[length] && (list[length] != ',' || depth || quote);
	     length++) {
		char c = list[length];

		if (quote)
			quote = c == quote ? '\0' : quote;
		else if (c == '"')
			quote = c;
		else if (strchr(opening, c))
			depth++;
		else if (depth && strchr(closing, c))
			depth--;
	}
	return length;
}

static char *trim(const char *text, size_t length)
{
	for (; length && isspace((u8)*text); length--)
		text++;
	while (length && isspace((u8)text[length - 1]))
		length--;
	if (length > 1 && strchr("\"'", *text) && text[length - 1] == *text)
		return format("%.*s", (int)length - 2, text + 1);
	return format("%.*s", (int)length, text);
}

static int for_each_item(struct rule *rule, const char *list, void *context,
			 int (*take)(struct rule *rule, const char *item,
				     void *context))
{
	int err = 0;

	while (*list && !err) {
		size_t length = item_length(list, "(<[", ")>]");
		char *item = trim(list, length);

		vec_push(&rule->strings, item);
		err = *item ? take(rule, item, context) : 0;
		list += length + !!list[length];
	}
	return err;
}

static int take_glob(struct rule *rule, const char *item, void *globs)
{
	vec_push(&((struct globs *)globs)->patterns, item);
	return 0;
}

static int take_exe(struct rule *rule, const char *item, void *unused)
{
	char *real;

	if (*item != '/' && *item != '*' && strchr(item, '/'))
		return fail(
			-EINVAL,
			"exe takes an absolute path or a file name, not '%s'",
			item);
	take_glob(rule, item, &rule->match[MATCH_EXE]);

	/* The kernel knows a program by the path that its links lead to. */
	real = *item == '/' ? realpath(item, NULL) : NULL;
	if (!real)
		return 0;
	vec_push(&rule->strings, real);
	return take_glob(rule, real, &rule->match[MATCH_EXE]);
}

static int take_comm(struct rule *rule, const char *item, void *unused)
{
	/* As the kernel cuts it. */
	char *name = format(
		"%.*s", glob_is_literal(item) ? COMM_LENGTH : INT_MAX, item);

	vec_push(&rule->strings, name);
	return take_glob(rule, name, &rule->match[MATCH_COMM]);
}

static const char *key_of(const struct option_row *row)
{
	return row->key ?: row->name;
}

static int take_option(struct rule *rule, const char *item, void *row)
{
	return option_set(&rule->options, row, key_of(row), item);
}

static int set_user(struct rule *rule, const char *value)
{
	struct passwd *user;
	u64 uid;

	if (isdigit((u8)*value)) {
		if (parse_count("user", value, ANY_USER - 1, &uid))
			return -EINVAL;
		rule->user = uid;
		return 0;
	}
	user = getpwnam(value);
	if (!user)
		return fail(-EINVAL,
			    "there is no user '%s'; give a name or a number",
			    value);
	rule->user = user->pw_uid;
	return 0;
}

static int set_disk(struct rule *rule, const char *value)
{
	if (parse_size("max-disk", value, &rule->max_disk))
		return -EINVAL;
	if (rule->max_disk < MEBIBYTE)
		return fail(-EINVAL, "max-disk must be at least 1M");
	return 0;
}

static int fail_unknown(const char *key)
{
	char keys[512] = "";

	for_each_option(row, FOR_RULES)
		snprintf(keys + strlen(keys), sizeof(keys) - strlen(keys),
			 " %s,", key_of(row));
	return fail(
		-EINVAL,
		"unknown key '%s'; a rule takes exe, comm, unit, cgroup, user,%s max-processes, max-functions, max-disk and service",
		key, keys);
}

static int set_single(struct rule *rule, const char *key, const char *value)
{
	for_each_option(row, FOR_RULES)
		if (!strcmp(key, key_of(row)))
			return option_set(&rule->options, row, key, value);
	if (!strcmp(key, "user"))
		return set_user(rule, value);
	if (!strcmp(key, "max-disk"))
		return set_disk(rule, value);
	if (!strcmp(key, "max-processes"))
		return parse_count(key, value, MAX_PROCESSES,
				   &rule->max_processes);
	if (!strcmp(key, "max-functions"))
		return parse_count(key, value, MAX_FUNCTIONS,
				   &rule->max_functions);
	if (strcmp(key, "service") != 0)
		return fail_unknown(key);
	free(rule->service);
	rule->service = xstrdup(value);
	return 0;
}

static int set_key(struct rule *rule, const char *key, const char *value)
{
	const struct {
		const char *key;
		int (*take)(struct rule *rule, const char *item, void *context);
		void *context;
	} lists[] = {
		{ "exe", take_exe, NULL },
		{ "comm", take_comm, NULL },
		{ "unit", take_glob, &rule->match[MATCH_UNIT] },
		{ "cgroup", take_glob, &rule->match[MATCH_CGROUP] },
	};
	char *single;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (!strcmp(key, lists[i].key))
			return for_each_item(rule, value, lists[i].context,
					     lists[i].take);
	for_each_option(row, FOR_RULES)
		if (row->repeats && !strcmp(key, key_of(row)))
			return for_each_item(rule, value, (void *)row,
					     take_option);
	single = trim(value, strlen(value));
	vec_push(&rule->strings, single);
	return set_single(rule, key, single);
}

int rule_set(struct rule *rule, const char *key, const char *value)
{
	char *before = rule->text;

	/* Left empty, a key would choose everything. */
	if (!value[strspn(value, ", \t\"'")])
		return fail(-EINVAL, "%s has no value", key);
	rule->text = format("%s%s=%s\n", before, key, value);
	free(before);
	return set_key(rule, key, value);
}

int rule_finish(struct rule *rule)
{
	for (int key = 0; key < NR_MATCH_KEYS; key++)
		if (rule->match[key].patterns.count)
			return 0;
	return fail(
		-EINVAL,
		"%s: rule %s chooses no process; give it exe, comm, unit or cgroup",
		rule->origin, rule->name);
}
