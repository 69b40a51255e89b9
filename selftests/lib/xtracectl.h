/* SPDX-License-Identifier: GPL-2.0-only */
/* Driving xtracectl and reading its JSON. */
#ifndef SELFTESTS_LIB_XTRACECTL_H
#define SELFTESTS_LIB_XTRACECTL_H

#include <jansson.h>

#include "selftests/lib/process.h"

/* $XTRACECTL, or else build/xtracectl. */
const char *xtracectl_path(void);

/* $XTRACE_TEST_BACKEND, or else "ptrace". */
const char *test_backend(void);
bool test_backend_is(const char *name);

/* Neither in a guest nor under a sanitizer: big workloads are affordable. */
bool test_runs_at_full_speed(void);

/* In a guest of another architecture, where a new thread takes 30 ms. */
bool test_runs_on_foreign_cpu(void);

/* How often to attach and detach: @native times, and less where that is slow. */
long test_cycles(long native);

/* xtracectl("list", path) runs to its end, whatever its status. */
#define xtracectl(...)	     process_finish(xtracectl_start(__VA_ARGS__))
#define xtracectl_start(...) xtracectl_start_argv(ARGV(__VA_ARGS__))
struct process *xtracectl_start_argv(const char *const argv[]);

/*
 * xtracectl_json("report", "--json") must succeed and print one JSON value.
 * xtracectl_json_lines() makes an array from a value on each line.
 */
#define xtracectl_json(...)	  output_json(xtracectl(__VA_ARGS__))
#define xtracectl_json_lines(...) output_json_lines(xtracectl(__VA_ARGS__))
json_t *output_json(struct process *process);
json_t *output_json_lines(struct process *process);

/*
 * attach_start(pid, "-f", "work") attaches with the backend under test and
 * returns once the sleds are live. attach_spawn() does not wait for that.
 */
#define attach_start(...) attach_await(attach_spawn(__VA_ARGS__))
#define attach_spawn(pid, ...) \
	attach_spawn_argv(pid, ARGV("attach", ##__VA_ARGS__))
struct process *attach_spawn_argv(pid_t pid, const char *const argv[]);
/* Those record every event unless they are given a budget. This has the default. */
struct process *attach_spawn_plain(pid_t pid, const char *const argv[]);
struct process *attach_await(struct process *tracer);

/* Presses Ctrl-C and returns the status. */
int attach_stop(struct process *tracer);

/* Members that must exist and have that type. */
long long json_int_at(const json_t *object, const char *key);
const char *json_string_at(const json_t *object, const char *key);

/* A member of what "status --json" says of the attachment to @pid. */
long long attachment_number(pid_t pid, const char *key);

/* A function's entry in "report --json", or NULL. */
json_t *report_function(const json_t *report, const char *name);

/* Its "calls", or 0 if it has no entry. */
long long report_calls(const json_t *report, const char *name);

#endif
