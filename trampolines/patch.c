// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trampolines/patch.h"
#include "trampolines/sled.h"

struct pass {
	struct xtrace_arena *arena;
	struct xtrace_text *text;
	bool wrote;
	bool unfinished;
};

int xtrace_patch_request(struct xtrace_arena *arena, __u32 first, __u32 count,
			 const __u8 *modes)
{
	const __u8 last = XTRACE_HAS_PROBING ? XTRACE_MODE_PROBED :
					       XTRACE_MODE_VALUES;

	if ((__u64)first + count > xtrace_arena_sites(arena))
		return -EINVAL;
	for (__u32 i = 0; i < count; i++)
		if (modes[i] > last)
			return -EINVAL;

	arena->restoring = false;
	for (__u32 i = 0; i < count; i++) {
		arena->sites[first + i].goal = modes[i];
		arena->sites[first + i].result = XTRACE_RESULT_OK;
	}
	return 0;
}

void xtrace_patch_request_restore(struct xtrace_arena *arena)
{
	arena->restoring = true;
	for (__u32 i = 0; i < xtrace_arena_sites(arena); i++) {
		struct xtrace_site *site = &arena->sites[i];

		site->goal = site->touched ? XTRACE_MODE_OFF : XTRACE_MODE_KEEP;
		site->result = XTRACE_RESULT_OK;
	}
}

static int load(struct xtrace_text *text, struct xtrace_edit *edit,
		const struct xtrace_sled_shape *shape)
{
	const struct xtrace_site *site = edit->site;
	bool opening = site->goal != XTRACE_MODE_OFF;
	int err;

	err = text->ops->read(text, site->address, edit->sled, shape->size);
	if (err)
		return err;

	/* Byte by byte if the text ends soon after the sled. */
	if (opening && shape->lookahead &&
	    text->ops->read(text, site->address + shape->size,
			    edit->sled + shape->size, shape->lookahead)) {
		for (__u32 i = shape->size; i < shape->size + shape->lookahead;
		     i++)
			if (text->ops->read(text, site->address + i,
					    edit->sled + i, 1))
				break;
	}

	if (!opening && !shape->stub_has_original)
		return 0;
	return text->ops->read(text, edit->arena->address + site->stub,
			       edit->stub, shape->stub_size);
}

/* Write only from the first changed unit to the last. */
static int store(struct pass *pass, __u64 address, const __u8 *old,
		 const __u8 *new, size_t size)
{
	size_t start = 0;

	while (size && old[size - 1] == new[size - 1])
		size--;
	if (!size)
		return 0;
	while (old[start] == new[start])
		start++;
	start -= start % XTRACE_CODE_UNIT;
	size += -size % XTRACE_CODE_UNIT;

	pass->wrote = true;
	return pass->text->ops->write(pass->text, address + start, new + start,
				      size - start);
}

static void finish(struct xtrace_site *site, enum xtrace_result result)
{
	/* A foreign sled stays touched: a breakpoint may hide our jump. */
	if (result == XTRACE_RESULT_GONE ||
	    (result == XTRACE_RESULT_OK && site->goal == XTRACE_MODE_OFF))
		site->touched = false;
	site->result = result;
	site->goal = XTRACE_MODE_KEEP;
}

static int advance(struct pass *pass, struct xtrace_site *site)
{
	const struct xtrace_sled_shape *shape = xtrace_sled_shape(site->kind);
	struct xtrace_edit old = { .arena = pass->arena, .site = site }, new;
	enum xtrace_step step;
	int err;

	err = load(pass->text, &old, shape);
	if (err)
		return err;

	new = old;
	step = xtrace_sled_step(&new);
	if (step == XTRACE_STEP_FOREIGN) {
		finish(site, XTRACE_RESULT_FOREIGN);
		return 0;
	}

	site->touched = true;
	err = store(pass, pass->arena->address + site->stub, old.stub, new.stub,
		    shape->stub_size);
	if (err)
		return err;
	err = store(pass, site->address, old.sled, new.sled, shape->size);
	if (err)
		return err;

	if (step == XTRACE_STEP_LAST)
		finish(site, XTRACE_RESULT_OK);
	else
		pass->unfinished = true;
	return 0;
}

int xtrace_patch_pass(struct xtrace_arena *arena, struct xtrace_text *text)
{
	struct pass pass = { .arena = arena, .text = text };
	const struct xtrace_text_ops *ops = text->ops;
	int err = 0, sync_err;

	for (__u32 i = 0; i < arena->header.nr_sleds && !err; i++) {
		struct xtrace_site *site = &arena->sites[i];

		if (site->goal == XTRACE_MODE_KEEP)
			continue;
		err = advance(&pass, site);
		if (err == -ENXIO) {
			finish(site, XTRACE_RESULT_GONE);
			err = 0;
		}
		if (!err && ops->pause)
			err = ops->pause(text);
	}

	/* Also after an error: the next request may build on these writes. */
	sync_err = pass.wrote ? ops->sync(text) : 0;
	if (err)
		return err;
	return sync_err ?: pass.unfinished;
}

void xtrace_patch_give_up(struct xtrace_arena *arena)
{
	for (__u32 i = 0; i < xtrace_arena_sites(arena); i++)
		if (arena->sites[i].goal != XTRACE_MODE_KEEP)
			finish(&arena->sites[i], XTRACE_RESULT_FOREIGN);
}

int xtrace_patch_apply(struct xtrace_arena *arena, struct xtrace_text *text)
{
	int result = 1;

	if (xtrace_arena_has_detours(arena))
		return xtrace_detours_apply(arena, text);

	for (int i = 0; i < XTRACE_MAX_PASSES && result > 0; i++)
		result = xtrace_patch_pass(arena, text);
	if (result)
		xtrace_patch_give_up(arena);
	return result < 0 ? result : 0;
}
