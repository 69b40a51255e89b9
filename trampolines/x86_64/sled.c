// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Recognising sleds, and opening and closing them under running threads.
 *
 * A sled's first byte is its gate. While that is a short jump or a return, the
 * bytes behind it are dead and can become a jump's displacement; a one-byte
 * store then makes the gate that jump. No thread is ever inside a sled, so all
 * bytes can go back. A short jump's own displacement must stay, though, and
 * becomes the low byte of ours: that is what fixes a stub's column.
 */
#include "code.h"

#define OP_TEST_IMM32 0xa9
#define STUB_CELL     16

/* The NOPs that compilers use: for most CPUs, and for Silvermont's line. */
#define NR_FORMS 2

static const __u8 entry_forms[NR_FORMS][SLED_SIZE] = {
	{ 0xeb, 0x09, 0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x02, 0x00, 0x00 },
	{ 0xeb, 0x09, 0x0f, 0x1f, 0x80, 0x00, 0x02, 0x00, 0x00, 0x66, 0x90 },
};

static const __u8 exit_forms[NR_FORMS][SLED_SIZE] = {
	{ 0xc3, 0x2e, 0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x02, 0x00, 0x00 },
	{ 0xc3, 0x0f, 0x1f, 0x80, 0x00, 0x02, 0x00, 0x00, 0x0f, 0x1f, 0x00 },
};

static const __u8 endbr64[ENDBR_SIZE] = { 0xf3, 0x0f, 0x1e, 0xfa };

static const struct xtrace_sled_shape shapes[] = {
	[XTRACE_SLED_ENTRY] = { SLED_SIZE, 0, CALL_STUB_SIZE, false },
	[XTRACE_SLED_EXIT] = { SLED_SIZE, 0, EXIT_STUB_SIZE, false },
	[XTRACE_SLED_TAIL] = { SLED_SIZE, LONGEST_INDIRECT_JUMP, TAIL_STUB_SIZE,
			       false },
	[XTRACE_SLED_ENTRY_LOG_ARG] = { SLED_SIZE, 0, CALL_STUB_SIZE, false },
	[XTRACE_SLED_CUSTOM_EVENT] = { CUSTOM_EVENT_SIZE, 0, EVENT_STUB_SIZE,
				       true },
	[XTRACE_SLED_TYPED_EVENT] = { TYPED_EVENT_SIZE, 0, EVENT_STUB_SIZE,
				      true },
	[XTRACE_SLED_PAD] = { PAD_SIZE, 0, CALL_STUB_SIZE, false },
	[XTRACE_SLED_PAD_ENDBR] = { PAD_SIZE + ENDBR_SIZE, 0, CALL_STUB_SIZE,
				    false },
};

const struct xtrace_sled_shape *xtrace_sled_shape(__u8 kind)
{
	if (kind > XTRACE_SLED_PAD_ENDBR || !shapes[kind].size)
		return NULL;
	return &shapes[kind];
}

static bool is_pad(__u8 kind)
{
	return kind == XTRACE_SLED_PAD || kind == XTRACE_SLED_PAD_ENDBR;
}

bool xtrace_sled_is_live(__u8 kind, const void *bytes)
{
	const __u8 *sled = bytes;

	return sled[is_pad(kind)] == OP_JMP;
}

__u8 xtrace_stub_column(const struct xtrace_site *site)
{
	__u64 address = site->address;

	/* Any column will do for these: line up with aligned entries' stubs. */
	if (site->kind == XTRACE_SLED_EXIT || is_pad(site->kind))
		return (address & ~(STUB_CELL - 1ULL)) + JUMP_SIZE + 9;
	return address + JUMP_SIZE + shapes[site->kind].size - 2;
}

/* The jump to the site's stub, as it reads at @offset in the sled. */
static void encode_jump(const struct xtrace_edit *edit, __u32 offset,
			__u8 *jump)
{
	__u32 distance = edit->arena->address + edit->site->stub -
			 (edit->site->address + offset + JUMP_SIZE);

	jump[0] = OP_JMP;
	memcpy(jump + 1, &distance, sizeof(distance));
}

/* Whether the sled is @pristine, half-written or somebody's open gate. */
static bool derives_from(const __u8 *sled, const __u8 *pristine, __u32 size)
{
	if (sled[0] != pristine[0] && sled[0] != OP_JMP)
		return false;
	if (pristine[0] == OP_JMP_SHORT && sled[1] != pristine[1])
		return false;
	return !memcmp(sled + JUMP_SIZE, pristine + JUMP_SIZE,
		       size - JUMP_SIZE);
}

static enum xtrace_step step_gate(struct xtrace_edit *edit,
				  const __u8 *pristine)
{
	bool opening = edit->site->goal != XTRACE_MODE_OFF;
	__u8 jump[JUMP_SIZE], stub[XTRACE_STUB_MAX];
	__u8 *sled = edit->sled;

	encode_jump(edit, 0, jump);
	if (sled[0] == OP_JMP &&
	    (!opening || memcmp(sled, jump, JUMP_SIZE) != 0)) {
		sled[0] = pristine[0];
		return XTRACE_STEP_MORE;
	}
	if (!opening) {
		memcpy(sled, pristine, JUMP_SIZE);
		return XTRACE_STEP_LAST;
	}

	memcpy(stub, edit->stub, sizeof(stub));
	if (!xtrace_stub_update(edit, pristine))
		return XTRACE_STEP_FOREIGN;
	if (sled[0] == OP_JMP)
		return XTRACE_STEP_LAST;
	if (memcmp(sled + 1, jump + 1, JUMP_SIZE - 1) != 0 ||
	    memcmp(stub, edit->stub, sizeof(stub)) != 0) {
		memcpy(sled + 1, jump + 1, JUMP_SIZE - 1);
		return XTRACE_STEP_MORE;
	}
	sled[0] = OP_JMP;
	return XTRACE_STEP_LAST;
}

static enum xtrace_step step_call_sled(struct xtrace_edit *edit,
				       const __u8 (*forms)[SLED_SIZE])
{
	for (int i = 0; i < NR_FORMS; i++)
		if (derives_from(edit->sled, forms[i], SLED_SIZE))
			return step_gate(edit, forms[i]);
	return XTRACE_STEP_FOREIGN;
}

/* The compiler's own code follows the gate, so only the stub remembers it. */
static enum xtrace_step step_event_sled(struct xtrace_edit *edit)
{
	const __u8 *original = edit->stub + EVENT_STUB_ORIGINAL;
	__u32 size = shapes[edit->site->kind].size;
	__u8 pristine[TYPED_EVENT_SIZE], jump[JUMP_SIZE];

	memcpy(pristine, edit->sled, sizeof(pristine));
	pristine[0] = OP_JMP_SHORT;
	pristine[1] = size - 2;
	if (!derives_from(edit->sled, pristine, size))
		return XTRACE_STEP_FOREIGN;

	encode_jump(edit, 0, jump);
	if (edit->sled[0] == OP_JMP && memcmp(edit->sled, jump, JUMP_SIZE) != 0)
		return XTRACE_STEP_FOREIGN;
	if (original[0])
		memcpy(pristine + 2, original, 3);
	else if (edit->sled[0] == OP_JMP)
		return XTRACE_STEP_FOREIGN;
	return step_gate(edit, pristine);
}

/*
 * A pad is six NOPs before the function and two at its start. Those two become
 * a short jump back to a long one, in the last five of the six. A thread may
 * stop at any of these instructions, so each step leaves a harmless one there:
 *
 *	90 90 90 90 90   90 90		pristine
 *	a9 90 90 90 90   90 90		test $imm32, %eax
 *	a9 <distance>    90 90
 *	e9 <distance>    90 f9		stc; cmc after endbr64
 *	e9 <distance>    eb f9		live
 */
struct pad {
	__u8 *jump;
	__u8 *gate;
	__u8 back;
};

static const __u8 nops[JUMP_SIZE] = { OP_NOP, OP_NOP, OP_NOP, OP_NOP, OP_NOP };

static bool find_pad(struct xtrace_edit *edit, struct pad *pad)
{
	__u32 size = shapes[edit->site->kind].size;
	__u8 *sled = edit->sled;

	pad->jump = sled + 1;
	pad->gate = sled + size - 2;
	pad->back = 1 - size;
	if (size > PAD_SIZE &&
	    memcmp(pad->jump + JUMP_SIZE, endbr64, ENDBR_SIZE) != 0)
		return false;
	if (sled[0] != OP_NOP ||
	    (pad->gate[1] != OP_NOP && pad->gate[1] != pad->back))
		return false;
	if (pad->gate[0] == OP_JMP_SHORT)
		return pad->gate[1] == pad->back && pad->jump[0] == OP_JMP;
	return pad->gate[0] == OP_NOP &&
	       (pad->jump[0] == OP_JMP || pad->jump[0] == OP_TEST_IMM32 ||
		!memcmp(pad->jump, nops, JUMP_SIZE));
}

static enum xtrace_step close_pad(struct pad *pad)
{
	if (pad->gate[0] == OP_JMP_SHORT) {
		pad->gate[0] = OP_NOP;
		return XTRACE_STEP_MORE;
	}
	pad->gate[1] = OP_NOP;
	if (pad->jump[0] == OP_JMP) {
		pad->jump[0] = OP_TEST_IMM32;
		return XTRACE_STEP_MORE;
	}
	if (memcmp(pad->jump + 1, nops, JUMP_SIZE - 1) != 0) {
		memcpy(pad->jump + 1, nops, JUMP_SIZE - 1);
		return XTRACE_STEP_MORE;
	}
	pad->jump[0] = OP_NOP;
	return XTRACE_STEP_LAST;
}

static enum xtrace_step step_pad(struct xtrace_edit *edit)
{
	__u8 jump[JUMP_SIZE];
	struct pad pad;
	bool aimed;

	if (!find_pad(edit, &pad))
		return XTRACE_STEP_FOREIGN;
	if (edit->site->goal == XTRACE_MODE_OFF)
		return close_pad(&pad);

	encode_jump(edit, 1, jump);
	aimed = !memcmp(pad.jump + 1, jump + 1, JUMP_SIZE - 1);
	if (pad.jump[0] == OP_JMP && !aimed)
		return close_pad(&pad);
	if (!xtrace_stub_update(edit, NULL))
		return XTRACE_STEP_FOREIGN;

	if (pad.jump[0] == OP_NOP) {
		pad.jump[0] = OP_TEST_IMM32;
	} else if (!aimed) {
		memcpy(pad.jump + 1, jump + 1, JUMP_SIZE - 1);
	} else if (pad.jump[0] != OP_JMP || pad.gate[1] != pad.back) {
		pad.jump[0] = OP_JMP;
		pad.gate[1] = pad.back;
	} else {
		pad.gate[0] = OP_JMP_SHORT;
		return XTRACE_STEP_LAST;
	}
	return XTRACE_STEP_MORE;
}

enum xtrace_step xtrace_sled_step(struct xtrace_edit *edit)
{
	switch (edit->site->kind) {
	case XTRACE_SLED_EXIT:
		return step_call_sled(edit, exit_forms);
	case XTRACE_SLED_CUSTOM_EVENT:
	case XTRACE_SLED_TYPED_EVENT:
		return step_event_sled(edit);
	case XTRACE_SLED_PAD:
	case XTRACE_SLED_PAD_ENDBR:
		return step_pad(edit);
	default:
		return step_call_sled(edit, entry_forms);
	}
}
