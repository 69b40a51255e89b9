/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The page's files as C strings. The scripts run in this order, as one. */

	.macro	embed name, files:vararg
	.globl	\name
\name:
	.irp	file, \files
	.incbin	"ctl/export/page/\file"
	.endr
	.byte	0
	.endm

	.section .rodata
	embed	page_template, page.html
	embed	page_style, page.css
	embed	page_script, common.js, chart.js, flame.js, table.js, histogram.js, detail.js, main.js

	.section .note.GNU-stack, "", %progbits
