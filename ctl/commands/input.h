/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What all commands that read a trace share: [FILE] and -m/--instr-map. */
#ifndef XTRACE_COMMANDS_INPUT_H
#define XTRACE_COMMANDS_INPUT_H

#include "ctl/commands/command.h"
#include "ctl/trace/reader.h"

/* For a command's letters, its struct option array and its help. */
#define INPUT_LETTERS "m:"
#define INPUT_OPTIONS { "instr-map", required_argument, NULL, 'm' }
#define INPUT_HELP \
	"  -m, --instr-map FILE    the binary or mapping that names an XRay log\n"

/*
 * Open the operand at argv[optind], which must be the last, or DEFAULT_TRACE if
 * there is none. @instr_map is the value of -m, or NULL. Returns an exit status.
 */
int input_open(int argc, char **argv, const char *instr_map,
	       struct trace_reader **reader);

#endif
