// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "selftests/lib/check.h"
#include "selftests/tools/views.h"

static void outline_node(FILE *out, const json_t *node)
{
	const char *name = json_string_value(json_object_get(node, "function"));
	const char *outcome =
		json_string_value(json_object_get(node, "outcome"));

	for (long long i = json_int_at(node, "depth"); i; i--)
		fputc('.', out);
	fputs(name ?: json_string_at(node, "kind"), out);
	if (json_int_at(node, "count") > 1)
		fprintf(out, "*%lld", json_int_at(node, "count"));
	if (json_object_get(node, "duration_ns"))
		fprintf(out, ":%lld", json_int_at(node, "duration_ns"));
	if (outcome && strcmp(outcome, "returned") != 0)
		fprintf(out, "!%s", outcome);
}

char *outline(const json_t *nodes)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < json_array_size(nodes); i++) {
		fputs(i ? " " : "", out);
		outline_node(out, json_array_get(nodes, i));
	}
	fclose(out);
	return text;
}

char *checked_output(struct process *process)
{
	if (process->status)
		process_fail(process, "failed");
	return process->out;
}

char *checked_error(struct process *process, int status)
{
	if (process->status != status || process->out[0])
		process_fail(process, "did not fail as it should");
	return process->err;
}

char *texts_of(const json_t *object, const char *key)
{
	const json_t *array = json_object_get(object, key);
	char *all = strf("%s", "");

	for (size_t i = 0; i < json_array_size(array); i++)
		all = strf("%s%s\n", all,
			   json_string_at(json_array_get(array, i), "text"));
	return all;
}
