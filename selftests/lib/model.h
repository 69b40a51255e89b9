/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The inside of history_make(). model_program.c plays a program, and keeps the
 * truth about its calls. model_tracer.c records that as badly as a tracer may.
 */
#ifndef XTRACE_SELFTESTS_LIB_MODEL_H
#define XTRACE_SELFTESTS_LIB_MODEL_H

#include "selftests/lib/history.h"

#define MODEL_PROCESSES 3
#define MODEL_FIBERS	8
#define MODEL_DEPTH	40

enum model_state {
	IN_OWN_CODE,
	/* It has jumped to untraced code, whose end is recorded or is not. */
	IN_FOLLOWED_CODE,
	IN_UNSEEN_CODE,
};

struct model_frame {
	/* NO_CALL for one that a child inherited. */
	u32 call;
	u32 function;
	u64 pointer;
	enum model_state state;
	bool is_tail_called;
};

struct model_stack {
	u64 base;
	struct model_frame frames[MODEL_DEPTH];
	size_t depth;
	/* Of a fiber: the thread that runs it or last did, and whether it does. */
	u32 tid;
	bool is_running;
};

struct model_thread {
	u32 tid;
	/* Its predecessor's, until the tracer has noticed that one's end. */
	u32 ended_tid;
	u16 cpu;
	struct model_stack own;
	struct model_stack *fiber;
	u64 last;
	/* No event shows yet which stack it is on. */
	bool has_switched;
	/* When it last read the clock; 0 makes it do so again. */
	u64 stamp;
};

struct model_function {
	bool is_counted;
	/* A bit for each enum function_change that has it off. */
	u8 off;
};

struct model_process {
	u32 index;
	bool is_alive;
	struct model_thread threads[HISTORY_THREADS];
	struct model_stack fibers[MODEL_FIBERS];
	struct model_function functions[HISTORY_FUNCTIONS];
	/* The current loss, if @loss_end is not 0. */
	u64 loss_start;
	u64 loss_end;
	u64 nr_lost;
};

struct model {
	struct history *history;
	unsigned int features;
	struct model_process processes[MODEL_PROCESSES];
	struct model_process *process;
	struct model_thread *thread;
	/* From SYNTH_START. */
	u64 now;
	u32 next_id;
};

static inline u64 model_roll(struct model *model, u64 limit)
{
	return history_random(model->history, limit);
}

/* Never NULL: an inherited frame's is thrown away. */
struct true_call *model_call(struct model *model,
			     const struct model_frame *frame);

/* The current thread's event in @frame. Returns NULL if it is not recorded. */
struct event *model_record(struct model *model, const struct model_frame *frame,
			   enum event_kind kind);
/* The tracer's own event about the current process. */
struct event *model_note(struct model *model, enum event_kind kind);
/* Perhaps begin a loss, or change how a function is traced. */
void model_disturb(struct model *model);
/* Write down the current process's loss, if it is over or @must_end. */
void model_end_loss(struct model *model, bool must_end);
/* The current process is new: say which functions are off in it. */
void model_restate(struct model *model);

#endif
