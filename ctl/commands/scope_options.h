/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options with which report, tree and dump narrow a trace. */
#ifndef XTRACE_COMMANDS_SCOPE_OPTIONS_H
#define XTRACE_COMMANDS_SCOPE_OPTIONS_H

#include "ctl/analysis/views/scope.h"
#include "ctl/commands/command.h"

enum {
	OPT_OBJECT = 256,
	OPT_FROM,
	OPT_TO,
	/* A command numbers its own from here. */
	OPT_AFTER_SCOPE,
};

#define SCOPE_LETTERS "f:x:t:p:"
#define SCOPE_OPTIONS                                              \
	{ "function", required_argument, NULL, 'f' },              \
		{ "exclude", required_argument, NULL, 'x' },       \
		{ "object", required_argument, NULL, OPT_OBJECT }, \
		{ "thread", required_argument, NULL, 't' },        \
		{ "pid", required_argument, NULL, 'p' },           \
		{ "from", required_argument, NULL, OPT_FROM },     \
	{                                                          \
		"to", required_argument, NULL, OPT_TO              \
	}
#define SCOPE_HELP                                                                       \
	"  -f, --function GLOB     only these functions (repeatable)\n"                  \
	"  -x, --exclude GLOB      leave out these functions (repeatable)\n"             \
	"      --object GLOB       only functions of these objects (repeatable)\n"       \
	"  -t, --thread THREAD     only this thread id, or names that match this glob\n" \
	"  -p, --pid PID           only this process\n"                                  \
	"      --from WHEN         only what began at a time since recording began\n"    \
	"                          (1.5s) or a time of day (14:03:07.25), or later\n"    \
	"      --to WHEN           only what began by then\n"

/* These return an exit status. */
int scope_take_option(struct scope *scope, int option);
int scope_apply(struct scope *scope, const struct catalog *catalog);

#endif
