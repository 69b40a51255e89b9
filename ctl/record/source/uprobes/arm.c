// SPDX-License-Identifier: GPL-2.0-or-later
/* No uprobe is placed on 32-bit ARM: see trampolines/arm/uprobe.h. */
#include "ctl/record/source/uprobes/branch.h"

bool branch_decode(const u8 code[BRANCH_CODE_SIZE], union probe_cookie *cookie,
		   u32 *condition)
{
	return false;
}

bool branch_is_taken(u32 condition, u64 operand)
{
	return false;
}
