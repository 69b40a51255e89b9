/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A registered object: its text and its arena, through /proc/PID/mem. */
#ifndef XTRACE_BACKEND_PTRACE_OBJECT_H
#define XTRACE_BACKEND_PTRACE_OBJECT_H

#include "ctl/backend/backend.h"
#include "ctl/backend/ptrace/borrow.h"

/* A part of the file that holds sleds, where it was mapped at registration. */
struct text_range {
	u64 start;
	u64 end;
	u64 offset;
};

struct object {
	struct backend_object *shared;
	VEC(struct text_range) ranges;
	bool armed;
	/* The control page's count, when we last looked. */
	u64 strays;
	/* How many more passes its sleds get to reach their goals, or 0 if they have. */
	u32 passes_left;
	/* By then every thread has seen the last pass. */
	u64 seen_ns;
};

/* Note where its text is. Returns -ENXIO unless all sleds are in its file. */
int object_locate(struct object *object, const struct maps *maps);
/* Whether @address is still that object's text. */
bool object_has_text_at(const struct object *object, const struct maps *maps,
			u64 address);
/* Whether its arena, with these very trampolines, is there. */
bool object_has_arena(const struct object *object,
		      const struct process *process);

/* Take its arena over from an earlier tracer. Returns -ESTALE if it differs. */
int object_adopt(struct object *object, const struct process *process);

int object_arm(struct object *object, struct lender *lender,
	       struct xtrace_rings *rings);
int arena_disarm(const struct process *process, u64 arena);
/* How many strays it has counted since the last call. */
u64 object_take_strays(struct object *object, const struct process *process);

#endif
