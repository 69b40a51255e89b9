/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* ARM32 has no detours, so its struct xtrace_gate_code is empty. */

	.section .rodata
	.balign	8
	.globl	xtrace_gate_code
xtrace_gate_code:
	.skip	16

	.section .note.GNU-stack, "", %progbits
