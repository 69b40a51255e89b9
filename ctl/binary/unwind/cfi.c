// SPDX-License-Identifier: GPL-2.0-or-later
/* libdw finds the rules for an address in .eh_frame, and this applies them. */
#include <fcntl.h>

#include "ctl/binary/image_private.h"
#include "ctl/binary/unwind/machine.h"
#include "ctl/util/map.h"

/* How far from the stack pointer a caller's frame record is sought. */
#define RECORD_REACH 256

struct cfi {
	struct elf_file file;
	/* The rest is read on first use. */
	Dwarf_CFI *table;
	bool is_read;
	/* A Dwarf_Frame for each address. */
	struct map frames;
	u64 *starts;
	size_t nr_starts;
};

struct cfi *cfi_open(struct image *image)
{
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));
	int fd = fcntl(image_private(image)->file.fd, F_DUPFD_CLOEXEC, 0);

	cfi->is_read = elf_file_open(fd, &cfi->file) != 0;
	return cfi;
}

void cfi_close(struct cfi *cfi)
{
	map_release(&cfi->frames, free);
	free(cfi->starts);
	dwarf_cfi_end(cfi->table);
	elf_file_close(&cfi->file);
	free(cfi);
}

int cfi_load_bias(const struct cfi *cfi, u64 start, u64 offset, u64 *bias)
{
	return elf_file_load_bias(&cfi->file, start, offset, bias);
}

static Dwarf_Frame *rules_at(struct cfi *cfi, u64 address)
{
	Dwarf_Frame *frame = map_get(&cfi->frames, address);

	if (frame)
		return frame;
	if (!cfi->is_read)
		cfi->table = dwarf_getcfi_elf(cfi->file.elf);
	cfi->is_read = true;
	if (!cfi->table || dwarf_cfi_addrframe(cfi->table, address, &frame))
		return NULL;
	map_put(&cfi->frames, address, frame);
	return frame;
}

/* 0 if it is not known. */
static u64 register_value(const struct unwinder *unwinder, u64 number)
{
	if (number == (u64)unwind_machine.sp)
		return unwinder->registers.sp;
	if (number == (u64)unwind_machine.fp)
		return unwinder->registers.fp;
	if (number == (u64)unwind_machine.lr)
		return unwinder->registers.lr;
	return 0;
}

/* As much as compilers and signal frames use. 0 if it is not known. */
static u64 evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops,
		    size_t count, u64 cfa)
{
	u64 value = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		u64 offset = 0;

		if (op->atom == DW_OP_call_frame_cfa) {
			value = cfa;
		} else if (op->atom == DW_OP_bregx) {
			value = register_value(unwinder, op->number);
			offset = op->number2;
		} else if (op->atom >= DW_OP_breg0 &&
			   op->atom <= DW_OP_breg31) {
			value = register_value(unwinder,
					       op->atom - DW_OP_breg0);
			offset = op->number;
		} else if (op->atom == DW_OP_plus_uconst) {
			offset = op->number;
		} else if (op->atom == DW_OP_deref) {
			value = unwind_load(unwinder, value);
		} else {
			return 0;
		}
		if (!value)
			return 0;
		value += offset;
	}
	return value;
}

/* Where register @number was saved; 0 if it was not, or nobody knows. */
static u64 saved_at(const struct unwinder *unwinder, Dwarf_Frame *frame,
		    int number, u64 cfa)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return 0;
	return evaluate(unwinder, ops, count, cfa);
}

/* Only a thread's first function says that it has no return address. */
static bool is_outermost(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	return !dwarf_frame_register(frame, number, room, &ops, &count) &&
	       !count && ops;
}

/* An epilogue's rules may name a slot that has been popped, and is not copied. */
static u64 restore(const struct unwinder *unwinder, Dwarf_Frame *frame,
		   int number, u64 cfa)
{
	u64 address = saved_at(unwinder, frame, number, cfa);

	if (!address || address < unwinder->registers.sp)
		return register_value(unwinder, number);
	return unwind_load(unwinder, address);
}

static size_t read_file(void *cfi, u64 address, u8 *code, size_t size)
{
	return elf_file_read(&((struct cfi *)cfi)->file, address, code, size);
}

/* /proc shows no frame pointer, but the function's prologue says where it is. */
static void find_frame_pointer(struct cfi *cfi, u64 address,
			       struct unwinder *unwinder)
{
	size_t low = 0, high;
	u64 distance;

	if (!cfi->starts)
		cfi->starts =
			elf_file_unwind_starts(&cfi->file, &cfi->nr_starts);
	for (high = cfi->nr_starts; low < high;) {
		size_t middle = (low + high) / 2;

		if (cfi->starts[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && unwind_measure_frame(cfi->starts[low - 1], address,
					read_file, cfi, &distance))
		unwinder->registers.fp = unwinder->registers.sp + distance;
}

static u64 find_cfa(struct cfi *cfi, u64 address, Dwarf_Frame *frame,
		    struct unwinder *unwinder)
{
	struct unwind_registers *registers = &unwinder->registers;
	Dwarf_Op *ops;
	size_t count;
	u64 cfa;

	/* After a skip. The frame pointer points to where its old value is saved. */
	if (!registers->sp) {
		cfa = saved_at(unwinder, frame, unwind_machine.fp,
			       registers->fp);
		return cfa ? 2 * registers->fp - cfa : 0;
	}
	if (dwarf_frame_cfa(frame, &ops, &count))
		return 0;
	cfa = evaluate(unwinder, ops, count, 0);
	if (cfa || registers->fp)
		return cfa;
	find_frame_pointer(cfi, address, unwinder);
	return evaluate(unwinder, ops, count, 0);
}

/*
 * /proc shows no link register either, so a leaf's caller cannot be known. But that
 * one's frame record, which leads to the next, is at or near the bottom of its frame.
 */
static enum unwind_result skip_caller(struct unwinder *unwinder, u64 cfa)
{
	for (u64 at = cfa; at < cfa + RECORD_REACH; at += 2 * sizeof(u64)) {
		u64 fp = unwind_load(unwinder, at);
		u64 pc = unwind_load(unwinder, at + sizeof(u64));

		if (fp <= at || fp - unwinder->base >= unwinder->size ||
		    fp % sizeof(u64) || !pc)
			continue;
		unwinder->registers = (struct unwind_registers){
			.pc = pc & unwind_machine.address_mask,
			.fp = fp,
		};
		unwinder->has_called = true;
		return UNWIND_SKIPPED;
	}
	return UNWIND_LOST;
}

static enum unwind_result step_without_rules(struct cfi *cfi, u64 address,
					     struct unwinder *unwinder)
{
	u64 code = 0;

	if (!unwind_machine.leave_handler)
		return UNWIND_LOST;
	elf_file_read(&cfi->file, address + unwinder->has_called, &code,
		      sizeof(code));
	return unwind_machine.leave_handler(unwinder, code) ? UNWIND_CALLER :
							      UNWIND_LOST;
}

enum unwind_result cfi_step(struct cfi *cfi, u64 address,
			    struct unwinder *unwinder)
{
	Dwarf_Frame *frame = rules_at(cfi, address);
	struct unwind_registers caller = {};
	bool is_signal;
	int link = frame ? dwarf_frame_info(frame, NULL, NULL, &is_signal) : -1;

	if (link < 0)
		return step_without_rules(cfi, address, unwinder);
	if (is_outermost(frame, link))
		return UNWIND_OUTERMOST;
	caller.sp = find_cfa(cfi, address, frame, unwinder);
	if (!caller.sp || caller.sp < unwinder->registers.sp)
		return UNWIND_LOST;
	caller.fp = restore(unwinder, frame, unwind_machine.fp, caller.sp);
	caller.pc = restore(unwinder, frame, link, caller.sp) &
		    unwind_machine.address_mask;
	if (!caller.pc && link == unwind_machine.lr && !unwinder->has_called)
		return skip_caller(unwinder, caller.sp);
	unwinder->registers = caller;
	unwinder->has_called = !is_signal;
	return caller.pc ? UNWIND_CALLER : UNWIND_LOST;
}
