// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One linear pass over all the code, to learn how it refers to other code. No
 * function can be planned without it, since any other might jump into it.
 */
#include "ctl/binary/plan/planner.h"
#include "ctl/util/parallel.h"

#define FDES_PER_JOB 256
/* Longer runs of NOPs are not there for alignment. */
#define MAX_PADDING 256

struct job {
	const struct planner *planner;
	struct crossings crossings;
	/* Some instruction reads a function's first bytes as data. */
	bool reads_code;
	/* The registers known to hold an address of code, and those addresses. */
	u32 holding;
	u64 held[NR_REGISTERS];
};

static void note_read(struct job *job, u64 address)
{
	const struct fde *fde = unwind_fde_at(&job->planner->unwind, address);

	text_mark(&job->planner->text, address, MARK_READ);
	if (fde && fde->address == address && fde->kind == FDE_CALLABLE)
		job->reads_code = true;
}

static void note_reads_through(struct job *job, u32 registers)
{
	for (u32 left = registers & job->holding; left; left &= left - 1)
		note_read(job, job->held[__builtin_ctz(left)]);
}

static bool calls_reader(const struct planner *planner, const struct insn *insn)
{
	static const char *const readers[] = {
		"memcpy", "memmove", "__memcpy_chk", "__memmove_chk",
		"memcmp", "bcmp",    "crc32",	     "adler32",
	};
	const char *callee = insn->flags & INSN_READS ?
				     import_in_slot(planner, insn->target) :
				     import_by_plt(planner, insn->target);

	for (size_t i = 0; callee && i < ARRAY_SIZE(readers); i++)
		if (!strcmp(callee, readers[i]))
			return true;
	return false;
}

/* Catch code that is read through a pointer, as far as straight code shows. */
static void follow_pointers(struct job *job, const struct insn *insn)
{
	const u8 *arguments = job->planner->isa->first_arguments;
	bool leaves = insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH;

	note_reads_through(job, insn->pointers);
	if (leaves && calls_reader(job->planner, insn))
		note_reads_through(job, BIT(arguments[0]) | BIT(arguments[1]));
	job->holding = leaves ? 0 : job->holding & ~insn->writes;
}

static void note_taken(struct job *job, const struct insn *insn, u64 address)
{
	u32 written = insn->writes;

	text_mark(&job->planner->text, address, MARK_TAKEN);
	if (written && !insn->sources && insn->flow == FLOW_NEXT &&
	    !insn->grows) {
		job->holding |= written & -written;
		job->held[__builtin_ctz(written)] = address;
	}
}

static void note_operands(struct job *job, const struct insn *insn)
{
	const struct text *text = &job->planner->text;

	if (job->holding)
		follow_pointers(job, insn);
	if (text->is_fixed && text_spans(text, insn->constant))
		note_taken(job, insn, insn->constant);

	if (!(insn->flags & (INSN_TAKES | INSN_READS)) ||
	    !text_spans(text, insn->target) ||
	    (insn->flags & INSN_ABSOLUTE && !text->is_fixed))
		return;
	if (insn->flags & INSN_TAKES)
		note_taken(job, insn, insn->target);
	else
		note_read(job, insn->target);
}

static void note_jump(struct job *job, struct fde *fde, const struct insn *insn)
{
	const struct planner *planner = job->planner;

	if (!fde) {
		text_mark(&planner->text, insn->target, MARK_ENTERED);
	} else if (insn->target - fde->address >= fde->size) {
		vec_push(&job->crossings,
			 (struct crossing){ insn->target,
					    fde - planner->unwind.fdes.items,
					    insn->flow == FLOW_BRANCH });
		fde->leaves = true;
	}
}

/* @fde is NULL between functions. Returns whether all the code is padding. */
static bool sweep(struct job *job, struct fde *fde, const u8 *bytes,
		  u64 address, u64 size)
{
	const struct planner *planner = job->planner;
	struct decoder decoder;
	u16 all = INSN_FILLER;
	struct insn insn;

	decoder.has_page = 0;
	job->holding = 0;
	for (u64 at = 0; at < size; at += insn.length) {
		planner->isa->decode(&decoder, bytes + at, size - at,
				     address + at, &insn);
		all &= insn.flags;
		/* What lies between functions may be data, and then reads nothing. */
		if (fde)
			note_operands(job, &insn);
		else if (insn.flags & INSN_TAKES && insn.field)
			text_mark(&planner->text, insn.target, MARK_TAKEN);

		if (insn.flow == FLOW_NEXT)
			continue;
		if (insn_is_direct_jump(&insn))
			note_jump(job, fde, &insn);
		else if (insn.flow == FLOW_CALL && !(insn.flags & INSN_READS))
			text_mark(&planner->text, insn.target, MARK_ENTERED);
		else if (fde && insn.flow != FLOW_CALL &&
			 insn.flow != FLOW_TRAP)
			fde->leaves = true;
	}
	return all;
}

static void sweep_fde(struct job *job, struct fde *fde)
{
	const struct planner *planner = job->planner;
	const struct code_section *section =
		text_section_at(&planner->text, fde->address);
	const struct unwind *unwind = &planner->unwind;
	u64 next = section->address + section->size, gap;

	if (section->is_plt)
		return;
	sweep(job, fde, fde->code, fde->address, fde->size);

	if (fde + 1 < unwind->fdes.items + unwind->fdes.count)
		next = min(next, fde[1].address);
	gap = next - fde_end(fde);
	if (sweep(job, NULL, fde->code + fde->size, fde_end(fde), gap) &&
	    gap <= MAX_PADDING)
		fde->padding = gap;
}

/* What comes before a section's first FDE follows none. */
static void sweep_section_start(struct job *job,
				const struct code_section *section)
{
	const struct unwind *unwind = &job->planner->unwind;
	const struct fde *fde = unwind_fde_before(unwind, section->address);
	u64 size = section->size;

	if (section->is_plt || (fde && fde->address == section->address))
		return;
	fde = fde ? fde + 1 : unwind->fdes.items;
	if (fde < unwind->fdes.items + unwind->fdes.count)
		size = min(size, fde->address - section->address);
	sweep(job, NULL, section->bytes, section->address, size);
}

static void run_job(void *context, size_t index)
{
	struct job *job = (struct job *)context + index;
	const struct planner *planner = job->planner;
	size_t end =
		min((index + 1) * FDES_PER_JOB, planner->unwind.fdes.count);

	if (!index)
		vec_for_each(section, &planner->text.sections)
			sweep_section_start(job, section);
	for (size_t i = index * FDES_PER_JOB; i < end; i++)
		sweep_fde(job, &planner->unwind.fdes.items[i]);
}

void sweep_code(struct planner *planner, struct crossings *crossings)
{
	size_t count = (planner->unwind.fdes.count - 1) / FDES_PER_JOB + 1;
	struct job *jobs = xcalloc(count, sizeof(*jobs));

	for (size_t i = 0; i < count; i++)
		jobs[i].planner = planner;
	parallel_for(count, run_job, jobs);

	for (struct job *job = jobs; job < jobs + count; job++) {
		vec_for_each(crossing, &job->crossings)
			vec_push(crossings, *crossing);
		vec_free(&job->crossings);
		/* Nothing says how far it reads on. */
		if (job->reads_code)
			planner->refusal = "its file reads its own code";
	}
	free(jobs);
}
