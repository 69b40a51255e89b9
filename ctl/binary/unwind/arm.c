// SPDX-License-Identifier: GPL-2.0-or-later
/* Its programs have tables of another kind, so nothing is unwound. */
#include "ctl/binary/unwind/machine.h"

static void execute(struct unwinder *unwinder, const u8 *code, size_t size,
		    struct insn *insn)
{
	*insn = (struct insn){ .flow = FLOW_INVALID };
}

const struct unwind_machine unwind_machine = { .execute = execute };
