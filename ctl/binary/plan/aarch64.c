// SPDX-License-Identifier: GPL-2.0-or-later
/* AArch64's jump tables, patches and stubs. They build on any machine. */
#include <elf.h>

#include "ctl/binary/plan/aarch64_decode.h"
#include "trampolines/arm64/jump.h"

#define EVENT_SIZE 20
/* How far before a table's load its bound is checked, in instructions. */
#define BOUND_SEARCH 8

#define ADRP 0x90000000U
#define ADD  0x91000000U

static u32 word_of(const u8 *bytes)
{
	return xtrace_code_word(bytes, A64_SIZE, 0);
}

/* The address in register @number at @insn, or 0. */
static u64 address_in(const struct insn *first, const struct insn *insn,
		      u32 number)
{
	const struct insn *writer = insn_writer(first, insn, BIT(number));

	return writer && writer->flags & INSN_TAKES ? writer->target : 0;
}

/* How many entries a "cmp index, #last" before @load allows, or 0. */
static u32 find_count(const struct insn *block, const struct insn *load)
{
	u32 index = a64_rm(word_of(load->bytes));
	const struct insn *insn = load;

	while (insn > block && load - insn < BOUND_SEARCH) {
		u32 word = word_of((--insn)->bytes);

		if ((word & 0x7fc0001f) == 0x7100001f && a64_rn(word) == index)
			return a64_field(word, 10, 12) + 1;
		if (insn->writes & BIT(index))
			break;
	}
	return 0;
}

/*
 *	ldrb	entry, [table, index]		or ldrh, ldr or ldrsw
 *	adr	base, label
 *	add	to, base, entry, sxtb #2	or another extension, or lsl
 *	br	to
 */
static enum jump_kind find_table(const struct insn *first,
				 const struct insn *block,
				 const struct insn *jump,
				 struct jump_table *table)
{
	const struct insn *sum = insn_writer(block, jump, jump->sources), *load;
	u32 add, ldr;
	bool extends;

	if (!sum || !(sum->flags & INSN_SUM))
		return JUMP_TO_POINTER;
	add = word_of(sum->bytes);
	load = insn_writer(block, sum, BIT(a64_rm(add)));
	if (!load || !a64_is_indexed(word_of(load->bytes)))
		return JUMP_TO_SUM;

	ldr = word_of(load->bytes);
	extends = a64_field(add, 21, 1);
	*table = (struct jump_table){
		.address = address_in(first, load, a64_rn(ldr)),
		.base = address_in(first, sum, a64_rn(add)),
		.count = find_count(block, load),
		.entry_size = 1 << (ldr >> 30),
		.shift = a64_field(add, 10, extends ? 3 : 6),
		.is_signed = a64_field(ldr, 23, 1) ||
			     (extends && a64_field(add, 15, 1)),
	};
	return table->address && table->base ? JUMP_BY_TABLE : JUMP_TO_SUM;
}

/* A breakpoint replaces the whole word, so nothing is ever torn. */
static u8 patch_size(const struct insn *insn, enum patch_form form,
		     bool keep_first)
{
	return form == PATCH_JUMP ? A64_SIZE : 0;
}

static void write_word(u8 *code, u32 word)
{
	memcpy(code, &word, sizeof(word));
}

static bool write_branch(u8 *code, u64 at, u64 to)
{
	u32 word = arm64_branch(ARM64_B, at, to);

	write_word(code, word);
	return arm64_branch_target(word, at) == to;
}

static bool write_patch(struct xtrace_detour *detour, enum patch_form form,
			u64 to)
{
	return write_branch(detour->patched, detour->address, to);
}

static u32 step_size(const struct step *step)
{
	if (step->kind == STEP_IF || step->kind == STEP_UNLESS ||
	    (step->kind == STEP_COPY && a64_is_adr(word_of(step->bytes))))
		return 2 * A64_SIZE;
	return A64_SIZE;
}

static u32 event_size(const struct xtrace_event *event)
{
	return EVENT_SIZE;
}

/* adr reaches only a megabyte, so it becomes adrp and add. */
static bool write_address(u8 *code, u32 word, u64 at, u64 to)
{
	u64 pages = (to >> 12) - (at >> 12);
	u32 rd = a64_rd(word);

	write_word(code,
		   ADRP | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | rd);
	if (a64_is_adr(word))
		write_word(code + A64_SIZE,
			   ADD | (to & 0xfff) << 10 | rd << 5 | rd);
	return pages + BIT(20) < BIT(21);
}

/* Conditional branches reach no further, so one skips a plain branch instead. */
static u32 skip_next(u32 word, bool negated)
{
	u32 distance = (a64_is_tbz(word) ? 0x3fff : 0x7ffff) << 5;

	if (negated)
		word ^= a64_is_b_cond(word) ? BIT(0) : BIT(24);
	return (word & ~distance) | 2 << 5;
}

static bool write_step(const struct step *step, u64 at, u64 to, u8 *code)
{
	u32 word = word_of(step->bytes);

	if (step->kind == STEP_JUMP)
		return write_branch(code, at, to);
	if (step->kind != STEP_COPY) {
		write_word(code, skip_next(word, step->kind == STEP_IF));
		return write_branch(code + A64_SIZE, at + A64_SIZE, to);
	}
	if (step->field)
		return write_address(code, word, at, to);
	write_word(code, word);
	return true;
}

const struct plan_isa plan_aarch64 = {
	.machine = EM_AARCH64,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.arguments = 0xff | 0xffULL << 32,
	.results = 0x3 | 0xfULL << 32,
	.first_arguments = { 0, 1 },
	.copies_reach_far = true,

	.decode = aarch64_decode,
	.find_table = find_table,
	.decode_plt = arm64_decode_detour,
	.patch_size = patch_size,
	.step_size = step_size,
	.event_size = event_size,
	.write_patch = write_patch,
	.write_step = write_step,
};
