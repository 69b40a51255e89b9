/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The stack frame that a stub makes for its trampoline. */
#ifndef XTRACE_ARM64_FRAME_H
#define XTRACE_ARM64_FRAME_H

/* x30 comes first. Then a tail call's target, or an event's type. */
#define FRAME_OPERAND 8
#define FRAME_PAYLOAD 16
#define FRAME_LENGTH  24
/* Room for x0 to x5. */
#define FRAME_X0   32
#define FRAME_SIZE 80

/*
 * Tracers write these offsets, and the frame's size, into the stubs of their
 * detours. So no release may change them.
 */
#define DETOUR_RSEQ    192
#define DETOUR_ATOMIC  4088
#define DETOUR_TAIL_TO 4092

#endif
