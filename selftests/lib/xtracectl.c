// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

const char *xtracectl_path(void)
{
	return getenv("XTRACECTL") ?: build_path("xtracectl");
}

const char *test_backend(void)
{
	return getenv("XTRACE_TEST_BACKEND") ?: "ptrace";
}

bool test_backend_is(const char *name)
{
	return !strcmp(test_backend(), name);
}

bool test_runs_at_full_speed(void)
{
	return !getenv("XTRACE_MODULE") &&
	       !strstr(xtracectl_path(), "/sanitized/");
}

bool test_runs_on_foreign_cpu(void)
{
	return getenv("XTRACE_FOREIGN");
}

long test_cycles(long native)
{
	const char *wanted = getenv("XTRACE_TEST_CYCLES");

	if (wanted)
		return strtol(wanted, NULL, 10);
	if (test_runs_on_foreign_cpu())
		return 2;
	return test_runs_at_full_speed() ? native : 5;
}

struct process *xtracectl_start_argv(const char *const argv[])
{
	const char **full = argv_join(ARGV(xtracectl_path()), argv);
	struct process *process = process_start(full);

	free(full);
	return process;
}

static json_t *parse(struct process *process, const char *text, size_t size)
{
	json_error_t error;
	json_t *value = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);

	if (!value)
		process_fail(process, strf("printed bad JSON: %s", error.text));
	return value;
}

json_t *output_json(struct process *process)
{
	if (process_wait(process))
		process_fail(process, "failed");
	return parse(process, process->out, process->out_capture.size);
}

json_t *output_json_lines(struct process *process)
{
	json_t *values = json_array();
	const char *line, *end;

	if (process_wait(process))
		process_fail(process, "failed");
	for (line = process->out; *line; line = end + 1) {
		end = strchr(line, '\n');
		if (!end)
			process_fail(process, "left its last line unfinished");
		json_array_append_new(values, parse(process, line, end - line));
	}
	return values;
}

struct process *attach_spawn_plain(pid_t pid, const char *const argv[])
{
	struct process *tracer;
	const char **full;
	char number[16];

	snprintf(number, sizeof(number), "%d", pid);
	full = argv_join(argv, ARGV("--backend", test_backend(), number));
	tracer = xtracectl_start_argv(full);
	free(full);
	return tracer;
}

struct process *attach_spawn_argv(pid_t pid, const char *const argv[])
{
	const char **full =
		argv_join(ARGV(argv[0], "--max-overhead", "none"), argv + 1);
	struct process *tracer = attach_spawn_plain(pid, full);

	free(full);
	return tracer;
}

struct process *attach_await(struct process *tracer)
{
	free(process_await_stderr(tracer, "tracing "));
	return tracer;
}

int attach_stop(struct process *tracer)
{
	return process_stop(tracer, SIGINT);
}

static json_t *member(const json_t *object, const char *key, json_type type)
{
	json_t *value = json_object_get(object, key);

	if (!value || json_typeof(value) != type)
		fail_test("no \"%s\" of the right type in %.2000s", key,
			  json_dumps(object, JSON_ENCODE_ANY) ?: "nothing");
	return value;
}

long long json_int_at(const json_t *object, const char *key)
{
	return json_integer_value(member(object, key, JSON_INTEGER));
}

const char *json_string_at(const json_t *object, const char *key)
{
	return json_string_value(member(object, key, JSON_STRING));
}

json_t *report_function(const json_t *report, const char *name)
{
	json_t *functions = member(report, "functions", JSON_ARRAY);
	json_t *function;
	size_t i;

	json_array_foreach(functions, i, function) {
		if (!strcmp(json_string_at(function, "name"), name))
			return function;
	}
	return NULL;
}

long long report_calls(const json_t *report, const char *name)
{
	json_t *function = report_function(report, name);

	return function ? json_int_at(function, "calls") : 0;
}

long long attachment_number(pid_t pid, const char *key)
{
	json_t *status = xtracectl_json("status", "--json", strf("%d", pid));

	return json_int_at(
		json_array_get(json_object_get(status, "attachments"), 0), key);
}
