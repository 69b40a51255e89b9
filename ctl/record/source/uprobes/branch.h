/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A probe runs before its instruction, so the recorder must work out where a
 * branch will go. There is one implementation for each instruction set.
 */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_BRANCH_H
#define XTRACE_RECORD_SOURCE_UPROBES_BRANCH_H

#include "ctl/record/source/uprobes/record.h"
#include "ctl/util/base.h"

#define BRANCH_CODE_SIZE 16

/*
 * Give @cookie the operand of the conditional or indirect jump at @code: what it
 * tests, or its target. Returns false for any other instruction.
 */
bool branch_decode(const u8 code[BRANCH_CODE_SIZE], union probe_cookie *cookie,
		   u32 *condition);
bool branch_is_taken(u32 condition, u64 operand);

#endif
