/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One tree of call paths, for traced calls and for backtraces alike. A function is
 * known by its name, so a path is the same whichever of the two has shown it.
 */
#ifndef XTRACE_ANALYSIS_FINDING_PATHS_H
#define XTRACE_ANALYSIS_FINDING_PATHS_H

#include "ctl/analysis/finding/finding.h"

/* The empty path. */
#define ROOT_PATH 0
/* Deeper calls count as their callers. */
#define MAX_PATH_DEPTH 256

/* How a thread's time is known. */
enum evidence {
	BY_CALLS,
	BY_SAMPLES,
	NR_EVIDENCES,
};

struct symbol {
	/* Its name is the catalog's own string. */
	struct step step;
	/* Where a traced function is declared, if that is known. */
	const char *file;
	u32 line;
	/* It has been seen to call the unit. */
	bool is_outer;
	/* With its callees, on a CPU, outside stalls. See paths_sum_usual(). */
	double usual_ns[NR_EVIDENCES];
};

struct path {
	u32 caller;
	u32 symbol;
	u32 depth;
	/* It begins with the unit, and not with its thread's first function. */
	bool is_in_unit;
	/* The time in its last function, outside stalls. */
	s64 usual_ns[NR_EVIDENCES];
};

struct paths {
	const struct catalog *catalog;
	VEC(struct symbol) symbols;
	VEC(struct path) all;
	/* Indexes: by a name's hash, by caller and symbol, by path and backtrace. */
	struct map by_name;
	struct map callees;
	struct map joined;
	/* The catalog's functions by object and address, and their symbols or 0. */
	struct map by_address;
	u32 *function_symbols;

	/* Outside stalls: each function's calls, and the time asleep in the unit. */
	u64 *usual_calls;
	struct map usual_sleeps;
};

void paths_init(struct paths *paths, const struct catalog *catalog);
void paths_release(struct paths *paths);

/* The path of a traced call of @function from @caller. */
u32 paths_call(struct paths *paths, u32 caller, u32 function);
u32 paths_unit(struct paths *paths, u32 function);
/* The path of a @backtrace that was taken in the traced call @path. */
u32 paths_join(struct paths *paths, u32 path, u32 backtrace);
/* The traced function that @location is in, or NO_FUNCTION. */
u32 paths_function(const struct paths *paths,
		   const struct catalog_location *location);
/* The symbol of one of a backtrace's frames. */
u32 paths_symbol(struct paths *paths, const struct backtrace_frame *frame);
bool paths_has_symbol(const struct paths *paths, u32 path, u32 symbol);

/* Once all usual times are in: decide which symbols are unusual. */
void paths_sum_usual(struct paths *paths, u64 nr_ordinary);
/* The usual time asleep at the end of @path, in the system call of @reason. */
s64 *paths_usual_sleep(struct paths *paths, u32 path, u32 reason);

static inline struct path *path_at(const struct paths *paths, u32 path)
{
	return &paths->all.items[path];
}

static inline struct symbol *path_symbol(const struct paths *paths, u32 path)
{
	return &paths->symbols.items[path_at(paths, path)->symbol];
}

/* From the innermost function of @path outward. */
#define for_each_caller(at, paths, path) \
	for (u32 at = (path); at != ROOT_PATH; at = path_at(paths, at)->caller)

/* The time under each path. All zeroes is an empty one. */
struct weights {
	struct map by_path;
	u64 total_ns;
};

void weights_add(struct weights *weights, const struct paths *paths, u32 path,
		 u64 ns);
u64 weights_under(const struct weights *weights, u32 path);
/* The longest path with over @least_ns under it, which is half or more of all. */
u32 weights_deepest(const struct weights *weights, const struct paths *paths,
		    u64 least_ns);
void weights_release(struct weights *weights);

#endif
