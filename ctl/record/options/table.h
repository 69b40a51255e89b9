/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every recording option, once. The command line, --help, rule files and the
 * control socket all read this table, so a new option is a row here and a
 * member of struct record_options.
 */
#ifndef XTRACE_RECORD_OPTIONS_TABLE_H
#define XTRACE_RECORD_OPTIONS_TABLE_H

#include "ctl/record/options/options.h"

/* Where an option is allowed. */
enum option_place {
	FOR_ATTACH = BIT(0),
	FOR_RUN = BIT(1),
	FOR_TOP = BIT(2),
	FOR_SET = BIT(3),
	FOR_DETACH = BIT(4),
	FOR_RULES = BIT(5),
	/* "attach --background" sends it, and xtraced accepts it. */
	FOR_BACKGROUND = BIT(6),
	/* "attach --background" acts on it itself, and xtraced refuses it. */
	FOR_CLIENT = BIT(7),
	FOR_WHY = BIT(8),
};

struct option_row {
	const char *name;
	char letter;
	/* What --help calls its value; NULL if it takes none. */
	const char *value;
	/* Stores @text in @member, or fails and names the option as @what. */
	int (*parse)(const char *what, const char *text, void *member);
	size_t member;
	unsigned int places;
	/* With a newline between its lines. */
	const char *help;
	/* Its key in a rule, if that is not its name. */
	const char *key;
	/* It may be given again, and a rule gives it a list. */
	bool repeats;
};

/* In the order of --help. It ends with a row that has no name. */
extern const struct option_row option_table[];

#define for_each_option(row, place)                                         \
	for (const struct option_row *row = option_table; row->name; row++) \
		if (row->places & (place))

/* From a copy of @text, or NULL for no value. Errors name a rule's @key, if any. */
int option_set(struct record_options *options, const struct option_row *row,
	       const char *key, const char *text);
int parse_switch(const char *what, const char *text, void *member);
int parse_backend(const char *what, const char *text, void *choice);

#endif
