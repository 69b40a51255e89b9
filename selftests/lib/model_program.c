// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/lib/model.h"

#define THREAD_STACKS UINT64_C(0x7f3040000ff0)
#define FIBER_STACKS  UINT64_C(0x7e1040000f80)
#define THREAD_STACK  (8U << 20)
/* Fibers run the other functions, so that none is inside its scheduler's twin. */
#define SCHEDULER_FUNCTIONS 3
/*
 * Without fibers, one frame is as large as a fiber's stack. It never comes to a
 * whole number of pages with small ones, which would make it one.
 */
#define BIG_FUNCTION 3
#define BIG_FRAME    20008

static struct model_stack *current_stack(struct model *model)
{
	return model->thread->fiber ?: &model->thread->own;
}

static struct model_frame *top_of(struct model_stack *stack)
{
	return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

struct true_call *model_call(struct model *model,
			     const struct model_frame *frame)
{
	static struct true_call nobody;

	return frame && frame->call != NO_CALL ?
		       &model->history->calls.items[frame->call] :
		       &nobody;
}

/* Time passes in the thread's innermost call. */
static void tick(struct model *model)
{
	model->now += 1 + model_roll(model, model_roll(model, 20) ? 60 : 20000);
	model_call(model, top_of(current_stack(model)))->self_ns +=
		model->now - model->thread->last;
	model->thread->last = model->now;
}

static void add_data(struct model *model, size_t size)
{
	u8 data[256];

	for (size_t i = 0; i < size; i++)
		data[i] = model_roll(model, 256);
	synth_data(model->history->synth, data, size);
}

static u32 any_function(struct model *model)
{
	if (!(model->features & WITH_FIBERS))
		return model_roll(model, HISTORY_FUNCTIONS);
	if (!model->thread->fiber)
		return model_roll(model, SCHEDULER_FUNCTIONS);
	return BIG_FUNCTION + 1 +
	       model_roll(model, HISTORY_FUNCTIONS - BIG_FUNCTION - 1);
}

/* The stack pointer of a direct callee of the innermost call. */
static u64 next_pointer(struct model_stack *stack)
{
	const struct model_frame *top = top_of(stack);

	if (!top)
		return stack->base;
	if (top->function == BIG_FUNCTION &&
	    stack->base - top->pointer < BIG_FRAME)
		return top->pointer - BIG_FRAME;
	return top->pointer - 32 - 16 * (u64)top->function;
}

static void enter(struct model *model, u32 function, u64 pointer)
{
	struct model_stack *stack = current_stack(model);
	const struct model_frame *caller = top_of(stack);
	struct history *history = model->history;
	u64 number = history->calls.count;

	tick(model);
	vec_push(&history->calls,
		 (struct true_call){ .function = function,
				     .process = model->process->index,
				     .caller = caller ? caller->call : NO_CALL,
				     .start = SYNTH_START + model->now,
				     .is_whole = true });
	stack->frames[stack->depth++] = (struct model_frame){
		.call = number,
		.function = function,
		.pointer = pointer,
		.is_tail_called = caller && caller->pointer == pointer,
	};
	if (!model_record(model, top_of(stack), EVENT_ENTER))
		return;
	if (model->features & WITH_NUMBERS)
		synth_data(history->synth, &number, sizeof(number));
	else if (model->features & WITH_DATA && function < 2)
		add_data(model, function ? 8 : 112);
}

/* Take off the innermost call and those that tail-called it. */
static void pop(struct model *model, struct model_stack *stack, enum fate fate)
{
	bool ends_unseen = top_of(stack)->state == IN_UNSEEN_CODE;
	const struct model_frame *frame;
	bool is_whole = true;

	do {
		struct true_call *call;

		frame = &stack->frames[--stack->depth];
		call = model_call(model, frame);
		call->end = SYNTH_START + model->now;
		call->fate = fate;
		call->ends_unseen = ends_unseen;
		is_whole = call->is_whole &= is_whole;
	} while (frame->is_tail_called);
}

static void empty_stack(struct model *model, struct model_stack *stack,
			enum fate fate)
{
	while (stack->depth)
		pop(model, stack, fate);
}

static void jump(struct model *model, struct model_frame *frame, u32 callee,
		 enum model_state state)
{
	struct event *event;

	tick(model);
	event = model_record(model, frame, EVENT_TAIL);
	frame->state = event ? state : IN_UNSEEN_CODE;
	if (!event)
		return;
	event->aux = callee;
	if (state == IN_FOLLOWED_CODE)
		event->flags |= EVENT_FOLLOWED;
}

static void leave(struct model *model)
{
	struct model_stack *stack = current_stack(model);
	const struct model_frame *frame = top_of(stack);

	tick(model);
	if (frame->state != IN_UNSEEN_CODE &&
	    model_record(model, frame, EVENT_EXIT) &&
	    frame->state == IN_OWN_CODE && model->features & WITH_DATA &&
	    !model_roll(model, 8))
		add_data(model, 32);
	pop(model, stack, FATE_RETURNED);
}

/* The catcher calls on or returns, which shows that the others are gone. */
static void unwind(struct model *model, u32 function)
{
	const struct model_function *functions = model->process->functions;
	struct model_stack *stack = current_stack(model);
	const struct model_frame *catcher;

	if (functions[function].off || model->thread->has_switched)
		return;
	for (u64 count = 1 + model_roll(model, 4); count && stack->depth;
	     count--)
		pop(model, stack, FATE_UNWOUND);
	catcher = top_of(stack);
	if (catcher && catcher->state != IN_UNSEEN_CODE &&
	    !functions[catcher->function].off && model_roll(model, 2))
		leave(model);
	else
		enter(model, function, next_pointer(stack));
}

static void note_switch(struct model *model, struct model_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		model_call(model, &stack->frames[i])->saw_switch = true;
}

/* To any fiber that is not running, or else back to the thread's own stack. */
static void switch_fiber(struct model *model)
{
	struct model_thread *thread = model->thread;
	struct model_stack *next =
		&model->process->fibers[model_roll(model, MODEL_FIBERS)];

	note_switch(model, current_stack(model));
	if (next->is_running || (thread->fiber && model_roll(model, 2)))
		next = NULL;
	if (thread->fiber)
		thread->fiber->is_running = false;
	thread->fiber = next;
	thread->has_switched = true;
	if (!next)
		return;
	if (next->tid != thread->tid)
		thread->stamp = 0;
	next->tid = thread->tid;
	next->is_running = true;
}

static void notice_thread_end(struct model *model, struct model_thread *thread)
{
	if (thread->ended_tid)
		model_note(model, EVENT_THREAD_END)->tid = thread->ended_tid;
	thread->ended_tid = 0;
}

/* It leaves by pthread_exit(), and a new thread gets its stack. */
static void replace_thread(struct model *model)
{
	struct model_thread *thread = model->thread;

	notice_thread_end(model, thread);
	empty_stack(model, &thread->own, FATE_UNWOUND);
	thread->ended_tid = thread->tid;
	thread->tid = model->next_id++;
	thread->stamp = 0;
}

static void end_process(struct model *model)
{
	struct model_process *process = model->process;

	model_end_loss(model, true);
	for (size_t i = 0; i < HISTORY_THREADS; i++)
		notice_thread_end(model, &process->threads[i]);
	model_note(model, EVENT_PROCESS_END);
	for (size_t i = 0; i < HISTORY_THREADS; i++)
		empty_stack(model, &process->threads[i].own, FATE_RUNNING);
	for (size_t i = 0; i < MODEL_FIBERS; i++)
		empty_stack(model, &process->fibers[i], FATE_RUNNING);
	process->is_alive = false;
}

/* Fibers' stacks are neighbours, far apart, or exactly 4 GiB apart. */
static void start_process(struct model *model, struct model_process *process)
{
	static const s64 strides[] = { 32 << 10, -(68 << 10), 1 << 20,
				       -(8 << 20), INT64_C(1) << 32 };
	s64 stride = strides[model_roll(model, ARRAY_SIZE(strides))];

	*process = (struct model_process){ .is_alive = true };
	for (size_t i = 0; i < HISTORY_THREADS; i++) {
		process->threads[i].tid = model->next_id++;
		process->threads[i].own.base = THREAD_STACKS - i * THREAD_STACK;
	}
	for (s64 i = 0; i < MODEL_FIBERS; i++)
		process->fibers[i].base = FIBER_STACKS + i * stride;
}

/* The child goes on in the calls that its parent's thread was in. */
static void fork_process(struct model *model, struct model_process *child)
{
	const struct model_process *parent = model->process;
	struct model_thread *thread =
		&child->threads[model->thread - parent->threads];
	struct model_stack *stack = &thread->own;

	start_process(model, child);
	child->index = catalog_add_process(&model->history->synth->catalog,
					   thread->tid, "child");
	memcpy(child->functions, parent->functions, sizeof(child->functions));
	*stack = model->thread->own;
	for (size_t i = 0; i < stack->depth; i++) {
		stack->frames[i].call = NO_CALL;
		if (stack->frames[i].state == IN_FOLLOWED_CODE)
			stack->frames[i].state = IN_UNSEEN_CODE;
	}
	model->process = child;
	model->thread = thread;
	model_restate(model);
}

static void fork_or_exit(struct model *model)
{
	struct model_process *child =
		&model->processes[1 + model_roll(model, MODEL_PROCESSES - 1)];

	if (!child->is_alive) {
		fork_process(model, child);
	} else if (model->process == child) {
		end_process(model);
		model->process = model->processes;
		model->thread = model->process->threads;
	}
}

static void send_event(struct model *model, struct model_frame inside)
{
	inside.call = NO_CALL;
	inside.pointer -= 16;
	tick(model);
	if (model_record(model, &inside, EVENT_CUSTOM))
		add_data(model, model_roll(model, 256));
}

/* Untraced code may jump to a traced function too, and nothing says so. */
static void tail_call(struct model *model, struct model_frame *frame,
		      u32 function)
{
	if (frame->state == IN_UNSEEN_CODE)
		model_call(model, frame)->is_whole = false;
	else
		jump(model, frame, function, IN_OWN_CODE);
	enter(model, function, frame->pointer);
}

static void step_in_call(struct model *model, struct model_frame *top,
			 u32 function)
{
	struct model_stack *stack = current_stack(model);
	bool has_room = stack->depth < MODEL_DEPTH;
	u64 choice = model_roll(model, 100);

	if (choice < 38 && has_room) {
		/* Untraced frames may lie between. */
		enter(model, function,
		      next_pointer(stack) - 16 * model_roll(model, 3));
	} else if (choice < 44 && has_room) {
		tail_call(model, top, function);
	} else if (choice < 48 && top->state == IN_OWN_CODE) {
		jump(model, top, NO_FUNCTION, IN_FOLLOWED_CODE);
	} else if (choice < 52 && top->state != IN_UNSEEN_CODE &&
		   model->features & WITH_UNSEEN_TAILS) {
		jump(model, top, NO_FUNCTION, IN_UNSEEN_CODE);
	} else if (choice >= 98 && model->features & WITH_UNWINDS) {
		unwind(model, function);
	} else if (choice == 97 && model->features & WITH_DATA &&
		   top->state == IN_OWN_CODE) {
		send_event(model, *top);
	} else {
		leave(model);
	}
}

static void step(struct model *model)
{
	struct model_stack *stack = current_stack(model);
	bool is_on_fiber = model->thread->fiber;
	u64 choice = model_roll(model, 1000);

	if (choice < 100 && model->features & WITH_FIBERS)
		switch_fiber(model);
	else if (choice / 4 == 25 && model->features & WITH_THREAD_ENDS &&
		 !is_on_fiber)
		replace_thread(model);
	else if (choice / 10 == 11 && model->features & WITH_FORKS &&
		 !is_on_fiber)
		fork_or_exit(model);
	else if (choice / 30 == 4)
		notice_thread_end(model, model->thread);
	else if (stack->depth)
		step_in_call(model, top_of(stack), any_function(model));
	else
		enter(model, any_function(model), stack->base);
}

static void switch_thread(struct model *model)
{
	struct model_process *process =
		&model->processes[model_roll(model, MODEL_PROCESSES)];

	if (process->is_alive)
		model->process = process;
	model->thread =
		&model->process->threads[model_roll(model, HISTORY_THREADS)];
	if (model_roll(model, 10))
		return;
	model->thread->cpu = model_roll(model, HISTORY_CPUS);
	model->thread->stamp = 0;
}

/* Until a fiber has been seen to go on, one that waits looks unwound. */
static void show_a_fiber(struct model *model)
{
	struct model_thread *thread = model->thread;
	struct model_stack *fiber = model->process->fibers;

	enter(model, 0, thread->own.base);
	note_switch(model, &thread->own);
	thread->fiber = fiber;
	enter(model, BIG_FUNCTION + 1, fiber->base);
	note_switch(model, fiber);
	thread->fiber = NULL;
	leave(model);
	thread->fiber = fiber;
	leave(model);
	thread->fiber = NULL;
}

void history_make(struct history *history, u64 seed, size_t steps,
		  unsigned int features)
{
	struct model *model __free = xcalloc(1, sizeof(*model));

	*history = (struct history){ .synth = synth_new(), .random = seed };
	for (int i = 0; i < HISTORY_FUNCTIONS; i++)
		synth_function(history->synth, (char[]){ (char)('a' + i), 0 });
	model->history = history;
	model->features = features;
	model->next_id = SYNTH_PID;
	model->process = model->processes;
	model->thread = model->process->threads;
	start_process(model, model->process);
	if (features & WITH_FIBERS)
		show_a_fiber(model);

	for (size_t i = 0; i < steps; i++) {
		if (!i || !model_roll(model, 10))
			switch_thread(model);
		model_disturb(model);
		step(model);
	}
	for (size_t i = MODEL_PROCESSES; i--;) {
		model->process = &model->processes[i];
		if (model->process->is_alive)
			end_process(model);
	}
	history->events = synth_batch(history->synth);
}
