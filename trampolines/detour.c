// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Switching groups of detours. The text itself holds the state, so that anyone
 * can take over from a tracer that was killed:
 *
 *	survey	 compare all of a group's bytes, and drop it if any are foreign
 *	islands	 write those of the groups that open; nothing reaches them yet
 *	early	 open exits, and close entries
 *	late	 open entries, and close exits
 *
 * Each instruction means the same whether it is patched or not, so the text is
 * fit to run between any two changes. The last three steps repeat until they
 * change nothing. That closes a group again if a breakpoint came while it opened.
 */
#include "trampolines/detour.h"
#include "trampolines/patch.h"

/* No group needs this many rounds, unless something keeps undoing them. */
#define MAX_ROUNDS 8

/* Only on x86-64 can a part of an instruction change, or a jump fall short. */
#define BYTEWISE    (XTRACE_CODE_UNIT == 1)
#define OP_INT3	    0xcc
#define OP_JMP	    0xe9
#define ISLAND_SIZE 5

/* What a detour's bytes are. A group's findings are the union of its detours'. */
enum finding {
	/* The file's. */
	FOUND_ORIGINAL = 0,
	/* A live instruction, wholly or partly ours. */
	FOUND_OPEN = 1,
	/* An island's place, with no jump to this arena. */
	FOUND_NO_ISLAND = 2,
	/* Something that keeps the group from opening, or from closing. */
	FOUND_CANNOT_OPEN = 4,
	FOUND_CANNOT_CLOSE = 8,
	FOUND_FOREIGN = FOUND_CANNOT_OPEN | FOUND_CANNOT_CLOSE,
	FOUND_GONE = 16,
};

enum step {
	STEP_ISLANDS,
	STEP_EARLY,
	STEP_LATE,
	NR_STEPS,
};

struct switching {
	struct xtrace_arena *arena;
	struct xtrace_text *text;
	/* Of text->changes. */
	__u32 nr_queued;
	bool changed;
};

static bool detour_valid(const struct xtrace_detour *detour)
{
	if (detour->reserved || detour->kind > XTRACE_DETOUR_CHECK ||
	    !xtrace_is_user_address(detour->address, XTRACE_CODE_UNIT))
		return false;
	if (detour->kind == XTRACE_DETOUR_CHECK)
		return detour->size && detour->size <= sizeof(detour->expected);
	if (!xtrace_detour_fits(detour->address, detour->size))
		return false;
	if (detour->kind == XTRACE_DETOUR_ISLAND)
		return BYTEWISE && detour->size == ISLAND_SIZE &&
		       detour->patched[0] == OP_JMP;
	if (!BYTEWISE)
		return detour->size == XTRACE_CODE_UNIT;
	return detour->size >= XTRACE_GATE_SIZE &&
	       detour->size <= sizeof(detour->patched);
}

bool xtrace_detours_valid(const struct xtrace_arena *arena)
{
	__u64 free_from = 0;

	if (arena->nr_groups > arena->header.nr_detours)
		return false;
	for (__u32 i = 0; i < arena->header.nr_detours; i++) {
		const struct xtrace_detour *detour = &arena->detours[i];

		if (!detour_valid(detour) || detour->address < free_from ||
		    detour->group >= arena->nr_groups)
			return false;
		free_from = detour->address + detour->size;
	}
	return true;
}

static bool same_from(const __u8 *bytes, const __u8 *wanted, __u32 from,
		      __u32 size)
{
	return !memcmp(bytes + from, wanted + from, size - from);
}

/* By a tracer that was killed between its steps, or by a uprobe that has left. */
static bool is_torn(const struct xtrace_detour *detour, const __u8 *bytes)
{
	__u32 size = detour->size;

	if (size <= XTRACE_CODE_UNIT)
		return false;
	if (bytes[0] == detour->original[0] &&
	    same_from(bytes, detour->patched, 1, size))
		return true;
	return size > XTRACE_GATE_SIZE &&
	       !memcmp(bytes, XTRACE_GATE, XTRACE_GATE_SIZE) &&
	       (same_from(bytes, detour->original, XTRACE_GATE_SIZE, size) ||
		same_from(bytes, detour->patched, XTRACE_GATE_SIZE, size));
}

static int read_tag(struct xtrace_text *text, __u64 island, const __u8 *jump,
		    __u32 *tag)
{
	__s32 distance;

	memcpy(&distance, jump + 1, sizeof(distance));
	return text->ops->peek(text,
			       island + ISLAND_SIZE + distance - sizeof(*tag),
			       tag, sizeof(*tag));
}

/* Whether a thread that is about to take @jump could take ours instead. */
static bool leads_to_twin(struct xtrace_text *text,
			  const struct xtrace_detour *island, const __u8 *jump)
{
	__u32 theirs, ours;

	static_assert(sizeof(ours) == XTRACE_TAG_SIZE, "a tag is one word");

	return !read_tag(text, island->address, jump, &theirs) &&
	       !read_tag(text, island->address, island->patched, &ours) &&
	       theirs == ours;
}

static __u8 judge_island(struct xtrace_text *text,
			 const struct xtrace_detour *island, const __u8 *bytes,
			 bool opening)
{
	if (!memcmp(bytes, island->patched, ISLAND_SIZE))
		return FOUND_ORIGINAL;
	if (!memcmp(bytes, island->original, ISLAND_SIZE) ||
	    is_torn(island, bytes))
		return FOUND_NO_ISLAND;
	if (bytes[0] != OP_JMP)
		return FOUND_FOREIGN;
	if (opening && !leads_to_twin(text, island, bytes))
		return FOUND_NO_ISLAND | FOUND_CANNOT_OPEN;
	return FOUND_NO_ISLAND;
}

static __u8 judge(struct xtrace_text *text, const struct xtrace_detour *detour,
		  const __u8 *bytes, bool opening)
{
	if (detour->kind == XTRACE_DETOUR_ISLAND)
		return judge_island(text, detour, bytes, opening);
	if (detour->kind == XTRACE_DETOUR_CHECK)
		return memcmp(bytes, detour->expected, detour->size) ?
			       FOUND_CANNOT_OPEN :
			       FOUND_ORIGINAL;
	if (!memcmp(bytes, detour->original, detour->size))
		return FOUND_ORIGINAL;
	if (!memcmp(bytes, detour->patched, detour->size) ||
	    is_torn(detour, bytes))
		return FOUND_OPEN;
	return FOUND_FOREIGN;
}

static int read_text(struct xtrace_text *text,
		     const struct xtrace_detour *detour, __u8 *bytes)
{
	int err = text->ops->pause ? text->ops->pause(text) : 0;

	if (err)
		return err;
	return text->ops->read(text, detour->address, bytes, detour->size);
}

static bool is_opening(const struct xtrace_site *group)
{
	return group->goal > XTRACE_MODE_OFF;
}

/* Read @detour's @bytes. Returns an enum finding, or a negative errno. */
static int examine(struct switching *work, const struct xtrace_detour *detour,
		   __u8 *bytes)
{
	int err = read_text(work->text, detour, bytes);

	if (err)
		return err == -ENXIO ? FOUND_GONE : err;
	return judge(work->text, detour, bytes,
		     is_opening(&work->arena->sites[detour->group]));
}

/*
 * A function that goes on recording must not be left half open. Once its arena
 * is given up, whatever can be restored should be.
 */
static void give_up(struct switching *work, struct xtrace_site *group,
		    __u8 finding)
{
	if (group->result != XTRACE_RESULT_GONE)
		group->result = finding & FOUND_GONE ? XTRACE_RESULT_GONE :
						       XTRACE_RESULT_FOREIGN;
	if (work->arena->restoring)
		return;
	/* What was closed when we surveyed it is closed again. */
	group->goal = group->findings & FOUND_OPEN ? XTRACE_MODE_KEEP :
						     XTRACE_MODE_OFF;
}

/*
 * Short jumps are the same in every arena, so only the islands tell whose an open
 * group is. One that lacks any of its own is not open here.
 */
static void decide(struct switching *work, struct xtrace_site *group)
{
	const __u8 elsewhere = FOUND_OPEN | FOUND_NO_ISLAND;
	__u8 findings = group->findings;

	if (is_opening(group)) {
		if (findings & (FOUND_CANNOT_OPEN | FOUND_GONE) ||
		    (findings & elsewhere) == elsewhere) {
			give_up(work, group, findings);
			group->goal = XTRACE_MODE_KEEP;
		} else {
			group->touched = true;
		}
	} else if (findings & FOUND_NO_ISLAND) {
		group->goal = XTRACE_MODE_KEEP;
		group->touched = false;
	} else if (findings & (FOUND_CANNOT_CLOSE | FOUND_GONE)) {
		give_up(work, group, findings);
	}
}

static int survey(struct switching *work)
{
	struct xtrace_arena *arena = work->arena;
	__u8 bytes[sizeof(arena->detours->expected)], common = 0;
	int err;

	/* The process may have unmapped the stubs. */
	err = work->text->ops->read(work->text,
				    arena->address + XTRACE_ARENA_STUBS, bytes, 1);
	if (err == -ENXIO)
		common = FOUND_CANNOT_OPEN;
	else if (err)
		return err;
	for (__u32 i = 0; i < arena->nr_groups; i++)
		arena->sites[i].findings = common;

	for (__u32 i = 0; i < arena->header.nr_detours; i++) {
		const struct xtrace_detour *detour = &arena->detours[i];
		struct xtrace_site *group = &arena->sites[detour->group];
		int finding;

		if (group->goal == XTRACE_MODE_KEEP ||
		    (detour->kind == XTRACE_DETOUR_CHECK && !is_opening(group)))
			continue;
		finding = examine(work, detour, bytes);
		if (finding < 0)
			return finding;
		group->findings |= finding;
	}

	for (__u32 i = 0; i < arena->nr_groups; i++)
		if (arena->sites[i].goal != XTRACE_MODE_KEEP)
			decide(work, &arena->sites[i]);
	return 0;
}

static int flush(struct switching *work)
{
	struct xtrace_text *text = work->text;
	__u32 count = work->nr_queued;
	int err;

	if (!count)
		return 0;
	work->nr_queued = 0;
	work->changed = true;
	err = text->ops->replace(text, text->changes, count);
	for (__u32 i = 0; i < count && !err; i++)
		if (text->changes[i].missed)
			give_up(work, &work->arena->sites[text->changes[i].group],
				FOUND_FOREIGN);
	return err;
}

static int advance(struct switching *work, const struct xtrace_detour *detour)
{
	struct xtrace_site *group = &work->arena->sites[detour->group];
	struct xtrace_change change = {
		.address = detour->address,
		.group = detour->group,
		.size = detour->size,
	};
	int finding = examine(work, detour, change.from);

	if (finding < 0)
		return finding;
	if (finding & (FOUND_FOREIGN | FOUND_GONE)) {
		give_up(work, group, finding);
		return 0;
	}
	memcpy(change.to, is_opening(group) ? detour->patched : detour->original,
	       change.size);
	if (!memcmp(change.from, change.to, change.size))
		return 0;
	work->text->changes[work->nr_queued++] = change;
	return work->nr_queued == XTRACE_MAX_CHANGES ? flush(work) : 0;
}

static bool is_due(const struct xtrace_detour *detour,
		   const struct xtrace_site *group, enum step step)
{
	bool entry = detour->kind == XTRACE_DETOUR_ENTRY;

	if (group->goal == XTRACE_MODE_KEEP)
		return false;
	if (step == STEP_ISLANDS)
		return detour->kind == XTRACE_DETOUR_ISLAND && is_opening(group);
	return xtrace_detour_is_live_kind(detour) &&
	       step == (entry == is_opening(group) ? STEP_LATE : STEP_EARLY);
}

/* Returns 1 if it changed anything. */
static int run_step(struct switching *work, enum step step)
{
	struct xtrace_arena *arena = work->arena;
	int err = 0, sync_err = 0;

	work->changed = false;
	for (__u32 i = 0; i < arena->header.nr_detours && !err; i++) {
		const struct xtrace_detour *detour = &arena->detours[i];

		if (is_due(detour, &arena->sites[detour->group], step))
			err = advance(work, detour);
	}
	if (!err)
		err = flush(work);
	if (work->changed)
		sync_err = work->text->ops->sync(work->text);
	if (err)
		return err;
	return sync_err ?: work->changed;
}

/* Returns 1 if the text would not stay as we made it. */
static int run_rounds(struct switching *work)
{
	int changed = 1;

	for (int round = 0; round < MAX_ROUNDS && changed; round++) {
		changed = 0;
		for (enum step step = 0; step < NR_STEPS; step++) {
			int result = run_step(work, step);

			if (result < 0)
				return result;
			changed |= result;
		}
	}
	return changed;
}

int xtrace_detours_apply(struct xtrace_arena *arena, struct xtrace_text *text)
{
	struct switching work = { .arena = arena, .text = text };
	int result = arena->restoring ? xtrace_detours_yield(arena, text) : 0;

	if (result >= 0)
		result = survey(&work);
	if (!result)
		result = run_rounds(&work);

	for (__u32 i = 0; i < arena->nr_groups; i++) {
		struct xtrace_site *group = &arena->sites[i];

		if (group->goal == XTRACE_MODE_KEEP)
			continue;
		if (result)
			group->result = XTRACE_RESULT_FOREIGN;
		/* A foreign group stays touched: a breakpoint may hide our jump. */
		if (!is_opening(group) && group->result == XTRACE_RESULT_OK)
			group->touched = false;
		group->goal = XTRACE_MODE_KEEP;
	}
	return result < 0 ? result : 0;
}

/* Returns 1 if it has put back the bytes behind a uprobe. */
static int yield(struct xtrace_text *text, const struct xtrace_detour *detour)
{
	__u8 bytes[sizeof(detour->patched)];
	int err = read_text(text, detour, bytes);

	if (err)
		return err == -ENXIO ? 0 : err;
	if (bytes[0] != OP_INT3 ||
	    !same_from(bytes, detour->patched, 1, detour->size))
		return 0;
	err = text->ops->write(text, detour->address + 1, detour->original + 1,
			       detour->size - 1);
	return err ?: 1;
}

int xtrace_detours_yield(struct xtrace_arena *arena, struct xtrace_text *text)
{
	int result = 0, err;
	bool any = false;

	if (!BYTEWISE || !text->traps_are_uprobes)
		return 0;
	for (__u32 i = 0; i < arena->header.nr_detours && result >= 0; i++) {
		const struct xtrace_detour *detour = &arena->detours[i];

		if (!xtrace_detour_is_live_kind(detour) || !arena->sites[detour->group].touched)
			continue;
		/* A jump that keeps the first byte outlives a uprobe. */
		if (detour->patched[0] == detour->original[0] &&
		    !arena->restoring)
			continue;
		result = yield(text, detour);
		any |= result > 0;
	}
	err = any ? text->ops->sync(text) : 0;
	if (result < 0)
		return result;
	return err ?: any;
}
