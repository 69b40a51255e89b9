/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rule files. Documentation/xtraced.rst describes them. */
#ifndef CTL_DAEMON_RULES_H
#define CTL_DAEMON_RULES_H

#include "ctl/daemon/items.h"
#include "ctl/record/options/table.h"

enum match_key {
	MATCH_EXE,
	MATCH_COMM,
	MATCH_UNIT,
	MATCH_CGROUP,
	NR_MATCH_KEYS,
};

#define ANY_USER ((uid_t) - 1)

struct label {
	const char *name;
	const char *value;
};

struct rule {
	char *name;
	/* "FILE:LINE". */
	char *origin;
	/* Its settings in one spelling, to tell whether a reload changed it. */
	char *text;

	/* A process must match one pattern of each key that has any. */
	struct globs match[NR_MATCH_KEYS];
	uid_t user;

	struct record_options options;
	u64 max_processes;
	u64 max_functions;
	u64 max_disk;
	/* For spans; NULL to use the rule's name. */
	char *service;
	/* Its spans may hold what was captured. */
	bool sends_values;
	/* On all its metrics. */
	VEC(struct label) labels;
	/* What the globs and the labels point to. */
	struct items strings;
};

struct rules {
	VEC(struct rule *) list;
};

/* Read FOLDER/NAME.conf in name order. Reports every error, and then keeps no rule. */
int rules_read(const char *folder, struct rules *rules);
void rules_release(struct rules *rules);
/* Print what they match among the running processes, and warn of what they do not. */
void rules_preview(const struct rules *rules);

struct rule *rule_new(const char *name, const char *file, int line);
/* @key is in lower case. */
int rule_set(struct rule *rule, const char *key, const char *value);
/* Check it as a whole. */
int rule_finish(struct rule *rule);
void rule_free(struct rule *rule);
void rule_warn_idle(const struct rule *rule);
void rule_warn_unmatched(const struct rule *rule, const char *key,
			 const char *pattern);

static inline const char *key_of(const struct option_row *row)
{
	return row->key ?: row->name;
}

/* Whether it is a glob of "functions", "exclude" or "object". */
static inline bool is_filter_option(const struct given_option *given)
{
	return given->row->member - offsetof(struct record_options, filter) <
	       sizeof(struct filter);
}

/* Whether a process is one that a rule asks for. */

/* What is known of a process. Each part is read when a rule first needs it. */
struct subject {
	int dir;
	/* As the process sees it, which in a container is the path there. */
	char *exe;
	char *comm;
	char *cgroup;
	uid_t uid;
	/* These change when the pid is reused, and with most execs. */
	u64 start_time;
	u64 exe_inode;
};

/* False for a thread, a kernel thread, and one that is gone or out of reach. */
bool subject_open(struct subject *subject, pid_t pid);
void subject_close(struct subject *subject);
bool rule_matches(const struct rule *rule, struct subject *subject);

/* Of the process whose /proc directory is @dir, for the caller to free; or NULL. */
char *read_container_id(int dir);
/* The same for its program's path. */
char *read_exe(int dir);

#endif
