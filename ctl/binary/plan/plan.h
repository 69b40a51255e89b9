/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The detour planner turns a file into plans, and plans into an arena's bytes.
 * Documentation/detours.rst gives its rules.
 *
 *	planner_open()	 finds the file's functions, in .eh_frame
 *	planner_plan()	 decides where the chosen ones are patched
 *	plans_measure()	 sizes an arena, so that it can be placed
 *	plans_emit()	 writes its stubs and its table of detours
 *
 * A plan depends on the file alone, never on which other functions are chosen,
 * so the plans of one file can be live in any combination. Addresses are as
 * linked. A reason is a static phrase that reads well after "no detour: ".
 */
#ifndef XTRACE_BINARY_PLAN_PLAN_H
#define XTRACE_BINARY_PLAN_PLAN_H

#include "ctl/binary/elf/elf_file.h"
#include "trampolines/arena.h"

struct planner;

struct plan_range {
	u64 address;
	u32 size;
};

struct plan_function {
	u64 address;
	/* Of the part that it starts with. */
	u32 size;
	/* That part and its cold ones, in address order. */
	u32 nr_parts;
	const struct plan_range *parts;
};

/*
 * Read all the code of @file, which must outlive the planner. A file that cannot
 * be understood has no functions, and a refusal. Any number of threads may then
 * use the planner at once.
 */
struct planner *planner_open(const struct elf_file *file);
void planner_close(struct planner *planner);

/* Why nothing in the file may be patched, or NULL. */
const char *planner_refusal(const struct planner *planner);
/* Whether the program may read or write the code at @address, or nobody knows. */
bool planner_minds_breakpoints(const struct planner *planner, u64 address);
/* In address order. */
const struct plan_function *planner_functions(const struct planner *planner,
					      size_t *count);
/* The function that has @address in any of its parts, or NULL. */
const struct plan_function *planner_function_at(const struct planner *planner,
						u64 address);

enum plan_site_kind {
	PLAN_ENTRY,
	PLAN_RETURN,
	/* To ->callee or ->symbol; with neither, the callee cannot be known. */
	PLAN_TAIL,
	/*
	 * An indirect jump, whose record has the target. It is no exit if that
	 * lies in the function's parts, other than at its first instruction.
	 */
	PLAN_TAIL_TO,
	/* Only from planner_exits(): a jump back to the first instruction. */
	PLAN_LOOP,
};

struct plan_site {
	/* Of the function, or of the instruction that leaves it. */
	u64 address;
	/* Where a direct jump goes, which may be a PLT entry; or 0. */
	u64 callee;
	/* What a PLT entry or GOT slot imports, or NULL. It lives as the file does. */
	const char *symbol;
	enum plan_site_kind kind;
	/* The instruction may also fall through. Its detour then records nothing. */
	bool conditional;
};

struct plan_sites {
	struct plan_site *items;
	size_t count;
	size_t capacity;
};

/*
 * List the instructions that leave @function or loop to its start, for uprobes,
 * whether or not it can take a detour. At each, the stack pointer is the entry's.
 * Returns NULL, or why they are not certain. Free @sites with vec_free().
 */
const char *planner_exits(const struct planner *planner,
			  const struct plan_function *function,
			  struct plan_sites *sites);

/* One function's detours. It needs no planner once it is made. */
struct plan {
	/* Why the function has none, or NULL. If set, the rest is zero. */
	const char *refusal;
	/* No argument register is written before the entry event. */
	bool whole_arguments;
	/* Removing a uprobe from the function's first instruction would tear it. */
	bool is_fragile;
	/*
	 * For a fragile one that makes no call: the same without its entry, which
	 * will do for the callee of a tail call. Otherwise NULL.
	 */
	struct plan *exits_only;
	/* One for each record number. The first is the only PLAN_ENTRY. */
	u32 nr_sites;
	struct plan_site *sites;
	/* Patches, islands and checks, in address order, less their new bytes. */
	u32 nr_detours;
	struct xtrace_detour *detours;
	u32 stub_size;
	struct plan_stub *stub;
};

/* Fill in a plan for each of @count different @functions, using every CPU. */
void planner_plan(const struct planner *planner,
		  const struct plan_function *const *functions, size_t count,
		  struct plan *plans);
void plan_free(struct plan *plan);

/* Each is an enum xtrace_mode. */
struct plan_modes {
	u8 entry;
	u8 exit;
};

/*
 * The plans for one arena: of one file, and none refused. Plan N is group N, and
 * the sites are numbered in order from the arena's first number.
 */
struct plan_set {
	const struct plan *const *plans;
	size_t count;
	/* What the file's addresses are moved by in the process. */
	u64 bias;
	/* XTRACE_MODE_VALUES, XTRACE_MODE_FIRST_ARG, or any other for plain events. */
	enum xtrace_mode mode;
	/* NULL; or for each plan, modes that hold where they are higher. */
	const struct plan_modes *least;
};

/*
 * Set @arena's ->stubs_size, ->low, ->high and ->nr_groups, and its header's
 * ->nr_sleds and ->nr_detours. Fails with -E2BIG.
 */
int plans_measure(const struct plan_set *set, struct xtrace_arena *arena);

/*
 * Once @arena has its address, protocol and first number, allocate and write its
 * ->stubs and ->detours; the caller frees them. Fails with -ERANGE if anything is
 * out of reach, and with -ENOEXEC for another machine's file.
 */
int plans_emit(const struct plan_set *set, struct xtrace_arena *arena);

/*
 * For hand-written stubs, with addresses in a process of this machine. The first
 * plans a @detour on the return of a function that does nothing else, if that has
 * room. The second points a @detour at its stub, if that is in reach.
 */
bool plan_empty_function(const u8 *code, size_t size, u64 address,
			 struct xtrace_detour *detour);

/* How every C library's vfork() makes its system call. It can run anywhere. */
struct vfork_code {
	u8 bytes[8];
	u8 size;
	/* Of the first instruction, which a jump can replace. */
	u8 first_size;
};

const struct vfork_code *plan_vfork_code(void);
/* The same for that instruction, in the @code of vfork(). */
bool plan_vfork(const u8 *code, size_t size, u64 address,
		struct xtrace_detour *detour);
bool plan_jump(struct xtrace_detour *detour, u64 to);

#endif
