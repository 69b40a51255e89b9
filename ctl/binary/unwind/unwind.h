/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding a thread's callers in a copy of its stack. Files are unwound by their call
 * frame information. xtrace's own code has none, so it is run through instead.
 */
#ifndef XTRACE_BINARY_UNWIND_UNWIND_H
#define XTRACE_BINARY_UNWIND_UNWIND_H

#include "ctl/binary/image.h"

#define UNWIND_MAX_STORES 32

/* Compilers' rules need no others. Any but @pc is 0 if it is not known. */
struct unwind_registers {
	u64 pc;
	u64 sp;
	u64 fp;
	/* x86-64 has none, but trampolines hold a return address in rsi. */
	u64 lr;
};

struct unwinder {
	struct unwind_registers registers;
	/* The pc is a return address, so the frame's own instruction is before it. */
	bool has_called;
	/* The copy, and the address at which it starts. */
	const u8 *stack;
	size_t size;
	u64 base;

	/* What the code that was run through has written. */
	struct {
		u64 address;
		u64 value;
	} stores[UNWIND_MAX_STORES];
	u32 nr_stores;
};

enum unwind_result {
	/* The registers are now the caller's; or those of a caller further out. */
	UNWIND_CALLER,
	UNWIND_SKIPPED,
	UNWIND_OUTERMOST,
	UNWIND_LOST,
};

/* A file's call frame information. It shares nothing with @image. */
struct cfi *cfi_open(struct image *image);
void cfi_close(struct cfi *cfi);
/* As image_load_bias(). */
int cfi_load_bias(const struct cfi *cfi, u64 start, u64 offset, u64 *bias);
/* Leave the frame that is at @address, as linked. */
enum unwind_result cfi_step(struct cfi *cfi, u64 address,
			    struct unwinder *unwinder);

/* Copy up to @size bytes of the code at @address. Returns how many. */
typedef size_t code_reader_t(void *context, u64 address, u8 *code, size_t size);

/* Run the code on some path or other, until the pc is outside @start to @end. */
enum unwind_result unwind_run_out(struct unwinder *unwinder, u64 start, u64 end,
				  code_reader_t *read, void *context);

#endif
