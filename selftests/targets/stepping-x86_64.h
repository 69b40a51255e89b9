/* SPDX-License-Identifier: GPL-2.0-only */
/* A signal after each instruction, by the trap flag. */
#ifndef XTRACE_SELFTESTS_TARGETS_STEPPING_X86_64_H
#define XTRACE_SELFTESTS_TARGETS_STEPPING_X86_64_H

#include <signal.h>
#include <ucontext.h>

#include "selftests/targets/serve.h"

#define STEP_SIGNAL SIGTRAP
#define TRAP_FLAG   0x100

UNTRACED static inline void start_stepping(void)
{
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() |
				       TRAP_FLAG);
}

UNTRACED static inline void stop_stepping(void)
{
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() &
				       ~TRAP_FLAG);
}

UNTRACED static inline void resume_for_a_step(ucontext_t *interrupted)
{
}

UNTRACED static inline void resume_freely(ucontext_t *interrupted)
{
	interrupted->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

#endif
