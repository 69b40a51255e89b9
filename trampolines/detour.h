/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Detours trace a function that has no sleds. One of its instructions becomes a
 * jump to a stub, which runs a copy of it, records an event and jumps back. The
 * tracer writes the stubs, from the pieces here.
 *
 * An event keeps every register, the flags and the red zone, suits any stack
 * alignment, and pairs its one call with a return. Its record has the stack
 * pointer that the function was entered with, as a sled's has.
 */
#ifndef XTRACE_DETOUR_H
#define XTRACE_DETOUR_H

#include "trampolines/arena.h"

/* No event's code is longer. */
#define XTRACE_EVENT_MAX 32

struct xtrace_event {
	/*
	 * An enum xtrace_record_type: ENTER, ENTER_FIRST_ARG, ENTER_VALUES, EXIT,
	 * EXIT_VALUES, TAIL or TAIL_TO. Those with values may be PROBED.
	 */
	__u8 type;
	/* Counted from the arena's first number. */
	__u32 index;
	/*
	 * How far the stack pointer has fallen since the function's first
	 * instruction. It must be 0 for TAIL_TO, and on AArch64.
	 */
	__u32 depth;
	/*
	 * For TAIL_TO: the bytes of the indirect jump, and its address in the
	 * process. The event reads the operand; the caller emits the jump after it.
	 */
	const __u8 *jump;
	__u64 jump_address;
};

/*
 * Write the code that records @event and goes on after its end, to run at @address
 * in @arena. It needs the arena's address, protocol and first number.
 * Returns the size, or 0 if there can be no such code: the jump's operand uses
 * the stack pointer, is signed, or is out of reach.
 */
__u32 xtrace_event_emit(const struct xtrace_arena *arena,
			const struct xtrace_event *event, __u64 address,
			__u8 code[XTRACE_EVENT_MAX]);

/* The same size, which no address changes. */
static inline __u32 xtrace_event_size(const struct xtrace_event *event)
{
	const struct xtrace_arena nearby = { .address = event->jump_address };
	__u8 code[XTRACE_EVENT_MAX];

	return xtrace_event_emit(&nearby, event, event->jump_address, code);
}

/*
 * A stub that an island leads to must be preceded by a tag: the low half of the
 * address of the instruction that the stub starts by standing in for. A thread
 * asleep on an island may safely be sent to any stub with the same tag.
 */
#define XTRACE_TAG_SIZE 4

/*
 * A jump to itself. Who cannot catch a trap puts it over an instruction's first
 * bytes while the others change.
 */
#define XTRACE_GATE	 "\xeb\xfe"
#define XTRACE_GATE_SIZE 2

/*
 * Whether a live instruction or an island may be written at @address. Its first
 * two bytes must share a cache line, and all of them a page.
 */
static inline bool xtrace_detour_fits(__u64 address, __u32 size)
{
	return address % 64 != 63 &&
	       address % XTRACE_DETOUR_BOUNDARY + size <= XTRACE_DETOUR_BOUNDARY;
}

/* Whether threads run its bytes when it is closed, too. */
static inline bool xtrace_detour_is_live_kind(const struct xtrace_detour *detour)
{
	return detour->kind == XTRACE_DETOUR_ENTRY ||
	       detour->kind == XTRACE_DETOUR_EXIT;
}

/* Whether the arena's table is as uapi/xtrace.h says. */
bool xtrace_detours_valid(const struct xtrace_arena *arena);

#endif
