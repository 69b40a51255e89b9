// SPDX-License-Identifier: GPL-2.0-or-later
#include <link.h>

#include "counter.h"
#include "ctl/binary/plan/plan.h"
#include "ctl/record/source/tracee.h"
#include "trampolines/detour.h"

/* How long a thread waits for the tracer to notice it, and to patch the library. */
#define NOTICE_NS NSEC_PER_SEC
#define PATCH_NS  (5 * NSEC_PER_SEC)
/* In all, threads are held for PATCH_NS and this fraction of the time. */
#define HELD_SHARE 20
/* Libraries come in bursts, so the recorder stays alert for this long. */
#define ALERT_NS (100 * NSEC_PER_MSEC)

#define GATE_COOKIE UINT64_C(0x3265746167)

#define CHECK_OFFSET(member, offset) \
	static_assert(offsetof(struct xtrace_gate, member) == (offset), #member)

CHECK_OFFSET(loads, GATE_LOADS);
CHECK_OFFSET(passed, GATE_PASSED);
CHECK_OFFSET(since, GATE_SINCE);
CHECK_OFFSET(unloaded_after, GATE_UNLOADED_AFTER);
CHECK_OFFSET(state, GATE_STATE);
CHECK_OFFSET(released, GATE_RELEASED);
CHECK_OFFSET(patience, GATE_PATIENCE);
static_assert(GATE_EVENT_ROOM >= XTRACE_EVENT_MAX, "room for the event");

#define store(tracee, member, value)                                       \
	({                                                                 \
		struct xtrace_gate __words = { .member = (value) };        \
		tracee_write(tracee,                                       \
			     words_of(&(tracee)->gate) +                   \
				     offsetof(struct xtrace_gate, member), \
			     &__words.member, sizeof(__words.member));     \
	})

static u64 words_of(const struct gate *gate)
{
	return hook_control_page(&gate->hook) + GATE_OFFSET;
}

static int fetch(struct tracee *tracee, struct xtrace_gate *words)
{
	return tracee_read(tracee, words_of(&tracee->gate), words,
			   sizeof(*words));
}

static bool is_later(u32 load, u32 than)
{
	return (s32)(load - than) > 0;
}

static double cycles_per_ns(const struct gate *gate)
{
	struct clock_sample now;

	sample_clocks(&now);
	return (double)(now.counter - gate->opened.counter) /
	       (double)max(now.monotonic_ns - gate->opened.monotonic_ns,
			   (u64)1);
}

/* Whoever attaches with ptrace has stopped the process enough. */
static bool may_hold(const struct record_context *context)
{
	return context->options->launched || context->backend == &kmod_backend;
}

/* In cycles: @most_ns, or 0 if threads have been held too much. */
static u64 patience_for(const struct tracee *tracee, u64 most_ns)
{
	const struct gate *gate = &tracee->gate;
	u64 allowed_ns =
		PATCH_NS + (now_ns() - gate->opened.monotonic_ns) / HELD_SHARE;

	if (!may_hold(tracee->context) || gate->held_ns >= allowed_ns)
		return 0;
	return (u64)((double)most_ns * cycles_per_ns(gate));
}

static void emit(struct hook *hook, struct xtrace_arena *arena)
{
	const struct gate *gate = container_of(hook, struct gate, hook);
	const struct xtrace_gate_code *code = &xtrace_gate_code;
	const struct xtrace_event event = { .type = XTRACE_RECORD_TAIL_TO,
					    .jump = code->jump };

	memcpy(arena->stubs, code->bytes, code->size);
	memcpy(arena->stubs + GATE_CODE_STATE, &gate->state_address,
	       sizeof(gate->state_address));
	xtrace_event_emit(arena, &event,
			  arena->address + XTRACE_ARENA_STUBS + code->event,
			  arena->stubs + code->event);
}

static bool find_hook(const struct process *process, struct gate *gate,
		      bool is_inherited)
{
	struct r_debug debug;
	u64 address = read_rendezvous(process, &debug);
	u8 code[XTRACE_DECODE_SIZE];

	gate->state_address = address + offsetof(struct r_debug, r_state);
	if (!address || is_inherited)
		return address;
	return !process_read(process, debug.r_brk, code, sizeof(code)) &&
	       plan_empty_function(code, sizeof(code), debug.r_brk,
				   &gate->hook.detour);
}

/* It is not worth rings of its own, unless a library is all that there is to wait for. */
static bool is_needed(const struct tracee *tracee)
{
	const struct record_options *options = tracee->context->options;
	bool opens_libraries = false;

	vec_for_each(file, &tracee->files) {
		if (file->is_taken)
			return false;
		opens_libraries |= file->binary &&
				   file->binary->opens_libraries;
	}
	if (!opens_libraries || options->uprobes || options->dotnet)
		return false;
	return tracee->stream.backend ||
	       (!tracee->complete_ns && !tracee_count_live(tracee));
}

static int open_gate(struct tracee *tracee)
{
	struct gate *gate = &tracee->gate;
	bool is_inherited;
	int err;

	sample_clocks(&gate->opened);
	gate->hook.kind = (struct hook_kind){ GATE_COOKIE, 1, GATE_CODE_ENTRY };
	is_inherited = hook_inherit(&gate->hook, tracee);
	if (!tracee_unlocked(tracee,
			     find_hook(tracee->process, gate, is_inherited)))
		return -ENOENT;
	gate->hook.stub_size = xtrace_gate_code.size;
	gate->hook.emit = emit;
	err = hook_open(&gate->hook, tracee) ?: fetch(tracee, &gate->polled);
	if (err)
		return err;

	/* An heir has counted its loads since fork, and nothing covers those yet. */
	if (!is_inherited) {
		gate->covered = gate->recorded = gate->polled.loads;
		/* A program that was held for "run" resumes with a call, which is no load. */
		store(tracee, state, LOADER_DELETES);
	}
	store(tracee, patience, patience_for(tracee, NOTICE_NS));
	return 0;
}

int gate_install(struct tracee *tracee)
{
	struct gate *gate = &tracee->gate;
	int err;

	if (!XTRACE_HAS_DETOURS || gate->hook.is_open || gate->is_refused ||
	    !is_needed(tracee))
		return 0;
	err = open_gate(tracee);
	if (err == -ESRCH)
		return err;
	gate->is_refused = err && err != -EAGAIN;
	error_take(err);
	return 0;
}

bool gate_poll(struct tracee *tracee)
{
	struct gate *gate = &tracee->gate;
	struct xtrace_gate *words = &gate->polled;
	u64 patience = 0;

	gate->is_knocking = gate->is_holding = false;
	if (!gate->hook.is_open || fetch(tracee, words))
		return false;
	gate->is_holding = words->loads == gate->covered + 1 &&
			   words->passed == gate->covered;
	if (words->loads != gate->covered && words->loads != words->passed)
		patience = patience_for(tracee, PATCH_NS);
	else if (!words->patience)
		patience = patience_for(tracee, NOTICE_NS);
	if (patience)
		store(tracee, patience, patience);
	return words->loads != gate->covered;
}

bool gate_is_ahead(struct tracee *tracee)
{
	const struct gate *gate = &tracee->gate;
	struct xtrace_gate words;

	if (gate->is_holding)
		return true;
	/* A scan may find a library that the loader is still mapping. */
	return gate->hook.is_open && !fetch(tracee, &words) &&
	       words.passed == gate->covered &&
	       (words.loads != words.passed || words.state == LOADER_ADDS);
}

/* An heir has recorded in all that it inherited. Others may have reloaded anything. */
static void note_gap(struct tracee *tracee)
{
	stream_note_late(&tracee->stream, tracee->complete_ns,
			 tracee->is_heir ? UNSEEN_LIBRARY : NO_OBJECT);
}

static void release(struct tracee *tracee)
{
	struct gate *gate = &tracee->gate;
	u64 cycles = xtrace_read_counter() - gate->polled.since;

	if (gate->polled.passed != gate->polled.loads)
		gate->held_ns += (u64)min((double)cycles / cycles_per_ns(gate),
					  (double)PATCH_NS);
	store(tracee, released, gate->covered);
	store(tracee, patience, patience_for(tracee, NOTICE_NS));
	if (may_hold(tracee->context))
		tracee->context->alert_until_ns = now_ns() + ALERT_NS;
}

void gate_arm(struct tracee *tracee)
{
	struct gate *gate = &tracee->gate;
	struct xtrace_gate words;

	if (!gate->hook.is_open || gate->polled.loads == gate->covered ||
	    fetch(tracee, &words))
		return;
	if (gate->is_holding ? words.passed != gate->covered :
			       is_later(words.unloaded_after, gate->covered))
		note_gap(tracee);
	gate->is_holding = false;
	gate->covered = gate->polled.loads;
	release(tracee);
}

void gate_wind_up(struct tracee *tracee)
{
	struct gate *gate = &tracee->gate;

	if (!is_later(gate->recorded, gate->covered))
		return;
	note_gap(tracee);
	/* That gap lasts to the end, and covers the records that are yet to be read. */
	gate->covered = gate->recorded + INT32_MAX / 2;
}

bool gate_explain_record(const struct gate *gate, u32 number, u32 type,
			 struct site_meaning *meaning)
{
	if (!hook_has_site(&gate->hook, number) ||
	    type != XTRACE_RECORD_TAIL_TO)
		return false;
	meaning->function = NO_FUNCTION;
	meaning->may_stay = true;
	return true;
}

void gate_take_record(struct tracee *tracee, u32 load)
{
	struct gate *gate = &tracee->gate;

	if (is_later(load, gate->recorded))
		gate->recorded = load;
	gate->is_knocking |= is_later(load, gate->covered);
	if (tracee->stream.ending)
		gate_wind_up(tracee);
}
