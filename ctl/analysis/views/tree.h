/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Call trees, one for each thread, in bounded memory. When the trees outgrow
 * it, each is handed over as a section and goes on from its running calls.
 */
#ifndef XTRACE_ANALYSIS_VIEWS_TREE_H
#define XTRACE_ANALYSIS_VIEWS_TREE_H

#include "ctl/analysis/calls/coverage.h"
#include "ctl/analysis/views/scope.h"
#include "ctl/analysis/views/silent.h"

/*
 * The nodes of call trees. Trees can be a million calls deep, so nothing that
 * walks them may recurse.
 */
enum tree_kind {
	/* The root: one thread's calls. */
	TREE_THREAD,
	TREE_CALL,
	/* The end of a call whose entry is not in the trace. */
	TREE_RETURN,
	TREE_CUSTOM,
	TREE_TYPED,
	TREE_GAP,
	/* Its outcome is an enum wait_state, and its data a struct wait_cause. */
	TREE_WAIT,
	/* Its data is that of EVENT_PAYLOAD. */
	TREE_PAYLOAD,
};

/* Its parent reached it by a tail call. */
#define TREE_TAIL_CALLED BIT(0)
/* Unfinished because its function's tracing stopped. */
#define TREE_TRACING_OFF BIT(1)
/* The call left the stack here, and had not ended. */
#define TREE_SUSPENDED BIT(2)
#define TREE_RESUMED   BIT(3)
/* The call goes on in the thread's next section, or from its previous one. */
#define TREE_CONTINUES BIT(4)
#define TREE_CONTINUED BIT(5)
/* The payload was longer than what is stored. */
#define TREE_TRUNCATED BIT(6)
/* The folded calls alternated with their neighbours. */
#define TREE_IN_TURN BIT(7)
/* The wait had not ended when the trace did. */
#define TREE_STILL_WAITING BIT(8)
/* The call has no times. With TREE_BOUNDED it took at most @max_ns. */
#define TREE_TIMELESS BIT(9)
#define TREE_BOUNDED  BIT(10)

struct tree_node {
	struct tree_node *parent;
	struct tree_node *first;
	struct tree_node *last;
	struct tree_node *previous;
	struct tree_node *next;
	/* Until the call has closed and has its bound. Its user word points back. */
	struct call *call;
	/* A call's arguments or an event's payload. Either may be NULL. */
	struct event_data *data;
	struct event_data *result;
	/* The list of a call's captured values, or NULL. */
	struct event_data *captured;

	/* How many were folded into it. The first of them began at @start. */
	u64 count;
	u64 start;
	/* Sums over all of them, and the longest. */
	u64 duration_ns;
	u64 self_ns;
	u64 unsure_ns;
	u64 lost;
	u64 max_ns;

	/* A hash of the subtree, less its times and counts; 0 until settled. */
	u64 shape;
	/* For a wait, its cause's reason. */
	u32 function;
	/* 1 for a child of the root. */
	u32 depth;
	u16 flags;
	u8 kind;
	/* An enum call_outcome, or for a gap its cause. */
	u8 outcome;
};

/* Where nodes come from. All zeroes is a new one. */
struct tree_pool {
	/* What its nodes and their data take. */
	size_t bytes;
};

/* A new last child of @parent. */
struct tree_node *tree_node_add(struct tree_pool *pool,
				struct tree_node *parent, enum tree_kind kind,
				u64 start);
void tree_node_append(struct tree_node *parent, struct tree_node *node);
void tree_node_unlink(struct tree_node *node);
/* Unlink and free @node and all inside it. */
void tree_node_remove(struct tree_pool *pool, struct tree_node *node);

/* Replace one of a node's three with a copy of @data, which may be NULL. */
void tree_node_keep(struct tree_pool *pool, struct event_data **slot,
		    const struct event_data *data);
/* Clear the pointers between a node and its call. */
void tree_node_unbind(struct tree_node *node);

/* A wait's cause, less the peer if the folded waits had several. */
struct wait_cause tree_wait_cause(const struct tree_node *node);
/* Whether @duration_ns means anything. */
bool tree_node_is_timed(const struct tree_node *node);

/* The next node inside @root in reading order, past @node's children or not. */
struct tree_node *tree_skip(const struct tree_node *node,
			    const struct tree_node *root);

static inline struct tree_node *tree_next(const struct tree_node *node,
					  const struct tree_node *root)
{
	return node->first ?: tree_skip(node, root);
}

/* Fold calls, and short runs of calls, that repeat what came just before. */
void tree_fold_repeats(struct tree_pool *pool, struct tree_node *root);
/* Fold all of a parent's calls of one function, whatever they did. */
void tree_fold_all(struct tree_pool *pool, struct tree_node *root);
/* Remove the ended calls, folded or not, that took less than @ns in all. */
void tree_drop_short(struct tree_pool *pool, struct tree_node *root, u64 ns);

#define TREE_MEMORY (32U << 20)

enum tree_fold {
	TREE_FOLD_REPEATS,
	TREE_FOLD_NONE,
	TREE_FOLD_ALL,
};

/* All zeroes shows everything. */
struct tree_options {
	/* By catalog index: where trees begin, and what to leave out whole. */
	const bool *roots;
	const bool *excluded;
	/* Chooses the processes and threads. */
	const struct scope *scope;
	u32 max_depth;
	/* Under TREE_FOLD_ALL, this applies to the sums. */
	u64 min_duration_ns;
	/* Only what overlaps these times; a @to of 0 is the trace's end. */
	u64 from;
	u64 to;
	/* Only the call with this function, process, stack and start. */
	const struct call *only;
	enum tree_fold fold;
	/* If not NULL, an empty one to fill in for that time. */
	struct coverage *coverage;
	/* Likewise, for the whole trace. */
	struct silent_threads *silent;
	/* In place of TREE_MEMORY. */
	size_t memory;
};

struct tree_section {
	u32 process;
	/* 0 for the gaps that fall in no thread's tree. */
	u32 tid;
	/* NULL if it is not known. */
	const char *name;
	struct tree_node root;
};

typedef void tree_show_t(void *context, const struct tree_section *section);

/* Read the rest of a trace. No section that @show gets is empty. */
int tree_read(struct trace_reader *reader, const struct tree_options *options,
	      tree_show_t *show, void *context);

#endif
