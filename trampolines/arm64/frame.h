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

#endif
