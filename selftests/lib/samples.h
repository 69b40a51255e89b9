/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The programs of selftests/samples/, and altered copies of them. A test that
 * includes this file has them built.
 */
#ifndef XTRACE_SELFTESTS_LIB_SAMPLES_H
#define XTRACE_SELFTESTS_LIB_SAMPLES_H

#include <link.h>

#include "selftests/lib/process.h"

char *sample_path(const char *name);

char *sample_build_id(const char *name);
/* Where a sample's debug file belongs in @folder, by its build id. */
char *debug_file_path(const char *folder, const char *name);

/* Start a sample, or a copy of one, and wait until it takes requests. */
struct process *sample_start(const char *name);
struct process *copy_start(const char *path);

/* Runs a command that must succeed, and returns its output. */
#define must_run(...) must_succeed(run_command(__VA_ARGS__))
char *must_succeed(struct process *process);

struct table_entry {
	/* Each counts from its own place. */
	long sled;
	long function;
	unsigned char kind;
	unsigned char always_instrument;
	unsigned char version;
	unsigned char padding[2 * sizeof(long) - 3];
} __attribute__((packed));

/* A sample in memory, to alter and then to save. */
struct copy {
	char *bytes;
	size_t size;
	/* NULL for a sample without sleds. */
	ElfW(Shdr) * table_header;
	struct table_entry *table;
};

struct copy copy_load(const char *name);
ElfW(Shdr) * copy_section(const struct copy *copy, const char *name);
/* Makes the table's @field lead to @address. */
void copy_point(const struct copy *copy, void *field, unsigned long address);
/* Where the table's @field leads. */
unsigned long copy_follow(const struct copy *copy, const void *field);
/* Writes an executable file, and returns @path. */
const char *copy_save(const struct copy *copy, const char *path);

/* Both in one, with nothing altered. */
const char *sample_copy(const char *name, const char *path);

#endif
