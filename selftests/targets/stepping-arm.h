/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A signal before each instruction of the trampolines. An ARM thread cannot
 * single-step itself, so all of them but the next are made undefined.
 */
#ifndef XTRACE_SELFTESTS_TARGETS_STEPPING_ARM_H
#define XTRACE_SELFTESTS_TARGETS_STEPPING_ARM_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "selftests/targets/serve.h"
#include "trampolines/layout.h"

#ifdef __aarch64__
#include "trampolines/arm64/arch.h"
#define UNDEFINED		 0x00000001
#define PC(context)		 ((context)->uc_mcontext.pc)
#define LOADS_EXCLUSIVELY(word)	 (((word) & 0x3fc00000) == 0x08400000)
#define STORES_EXCLUSIVELY(word) (((word) & 0x3fc00000) == 0x08000000)
#else
#include "trampolines/arm/arch.h"
#define UNDEFINED		 0xe7f000f0
#define PC(context)		 ((context)->uc_mcontext.arm_pc)
#define LOADS_EXCLUSIVELY(word)	 (((word) & 0x0f900ff0) == 0x01900f90)
#define STORES_EXCLUSIVELY(word) (((word) & 0x0f900ff0) == 0x01800f90)
#endif

#define STEP_SIGNAL SIGILL
#define NR_WORDS    ((XTRACE_CODE_SIZE - ARENA_DATA_SIZE) / 4)

static uint32_t *code, pristine[NR_WORDS], covered[NR_WORDS];
static size_t last_step;

UNTRACED static void find_trampolines(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512], *arena = NULL;
	bool exclusive = false;

	while (!arena && fgets(line, sizeof(line), maps))
		if (strstr(line, "xtrace-arena"))
			arena = (char *)strtoul(line, NULL, 16);
	fclose(maps);
	MUST(arena && !mprotect(arena, XTRACE_CODE_SIZE,
				PROT_READ | PROT_WRITE | PROT_EXEC));
	code = (uint32_t *)(arena + ARENA_DATA_SIZE);
	memcpy(pristine, code, sizeof(pristine));

	/* A signal after an exclusive load would fail its store, as any other. */
	for (size_t i = 0; i < NR_WORDS; i++) {
		bool keep = exclusive || code[i] == XTRACE_RSEQ_SIGNATURE;

		covered[i] = keep ? code[i] : UNDEFINED;
		if (LOADS_EXCLUSIVELY(code[i]) || STORES_EXCLUSIVELY(code[i]))
			exclusive = LOADS_EXCLUSIVELY(code[i]);
	}
}

UNTRACED static void write_code(const uint32_t *from, size_t at, size_t count)
{
	memcpy(code + at, from + at, count * sizeof(*code));
	__builtin___clear_cache((char *)(code + at),
				(char *)(code + at + count));
}

UNTRACED static inline void start_stepping(void)
{
	if (!code)
		find_trampolines();
	write_code(covered, 0, NR_WORDS);
}

UNTRACED static inline void stop_stepping(void)
{
	write_code(pristine, 0, NR_WORDS);
}

UNTRACED static inline void resume_for_a_step(ucontext_t *interrupted)
{
	write_code(covered, last_step, 1);
	last_step = (uint32_t *)PC(interrupted) - code;
	MUST(last_step < NR_WORDS);
	write_code(pristine, last_step, 1);
}

UNTRACED static inline void resume_freely(ucontext_t *interrupted)
{
	stop_stepping();
}

#endif
