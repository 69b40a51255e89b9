/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The gate stands in for the empty function that a dynamic loader calls, under its
 * lock, before and after each change to its list of libraries. After a load, and
 * so before the constructors, it writes a record and holds the thread until:
 *
 * - the tracer releases that load;
 * - the arena is disarmed, as by a detach or the tracer's death; or
 * - its patience runs out. It then holds no other until the tracer gives it more.
 *
 * In a forked child that shares its parent's rings, it writes the record, but has no
 * patience until the tracer has adopted that child.
 *
 * It spins, as a seccomp filter might punish any system call. The module has no
 * use for this code: it comes from the tracer, like any stub of a detour.
 */
#ifndef XTRACE_GATE_H
#define XTRACE_GATE_H

/* Where a struct xtrace_gate is in the control page, and its members' offsets. */
#define GATE_OFFSET	    2048
#define GATE_LOADS	    0
#define GATE_PASSED	    4
#define GATE_SINCE	    8
#define GATE_UNLOADED_AFTER 16
#define GATE_STATE	    20
#define GATE_RELEASED	    24
#define GATE_PATIENCE	    32

/* The loader's r_state, which is otherwise consistent. */
#define LOADER_ADDS    1
#define LOADER_DELETES 2

/* In the code: the address of r_state, and the first instruction. */
#define GATE_CODE_STATE 0
#define GATE_CODE_ENTRY 8
/* How many bytes of NOPs stand for the event. */
#define GATE_EVENT_ROOM 32

#ifndef __ASSEMBLER__

#include "trampolines/freestanding.h"

/* With all zeroes it holds nothing. The tracer writes the last three. */
struct xtrace_gate {
	/* How many loads have come to it, and how many have gone on. */
	__u32 loads;
	__u32 passed;
	/* The cycle counter when the last one came. */
	__u64 since;
	/* What @loads was at the last sign of an unload. */
	__u32 unloaded_after;
	/* r_state at the last call. */
	__u32 state;
	__u32 released;
	__u32 reserved;
	/* In cycles from @since. */
	__u64 patience;
};

struct xtrace_gate_code {
	__u32 size;
	/* Where to put a TAIL_TO event for @jump, whose value is then @loads. */
	__u32 event;
	__u8 jump[8];
	__u8 bytes[];
};

/* It runs at XTRACE_ARENA_STUBS. */
extern const struct xtrace_gate_code xtrace_gate_code;

#endif /* __ASSEMBLER__ */
#endif
