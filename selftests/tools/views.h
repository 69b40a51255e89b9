/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests of tree, slow and diff share. */
#ifndef XTRACE_SELFTESTS_TOOLS_VIEWS_H
#define XTRACE_SELFTESTS_TOOLS_VIEWS_H

#include "selftests/lib/synth.h"
#include "selftests/lib/xtracectl.h"

#define HOSTILE_NAME "say\"hi\"\n\033[2J<script>;\xc2\x9b"
#define HOSTILE_TEXT "say\"hi\"\\x0a\\x1b[2J<script>;\\xc2\\x9b"

/*
 * Tree nodes in brief, such as "main:100 .work*3:60 .wait:5!unwound": a dot for
 * each level, the count, the duration and any outcome but a return.
 */
char *outline(const json_t *nodes);

#define tree_outline(...) \
	outline(xtracectl_json_lines("tree", "--json", ##__VA_ARGS__))

/* The "text" of each object in the array @key, a line each. */
char *texts_of(const json_t *object, const char *key);

/* The output of a command that must succeed. */
#define output_of(...) checked_output(xtracectl(__VA_ARGS__))
char *checked_output(struct process *process);

/* The message of a command that must fail with @status and print nothing. */
#define error_of(status, ...) checked_error(xtracectl(__VA_ARGS__), status)
char *checked_error(struct process *process, int status);

#endif
