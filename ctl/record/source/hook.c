// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/plan/plan.h"
#include "ctl/record/source/hook.h"
#include "ctl/record/source/tracee.h"

static int emit(struct backend_object *placed)
{
	struct hook *hook = container_of(placed, struct hook, placed);
	struct xtrace_arena *arena = &placed->arena;

	hook->site = (struct xtrace_site){};
	hook->emit(hook, arena);
	if (!plan_jump(&hook->detour,
		       arena->address + XTRACE_ARENA_STUBS + hook->kind.entry))
		return -ERANGE;
	return 0;
}

static int plan(struct hook *hook, const struct tracee *tracee, u64 inode)
{
	hook->placed = (struct backend_object){
		.arena = { .header = tracee->plan,
			   .low = hook->detour.address,
			   .high = hook->detour.address,
			   .sites = &hook->site,
			   .detours = &hook->detour,
			   .nr_groups = 1,
			   .stubs_size = hook->stub_size },
		.cookie = hook->kind.cookie ^ hook->detour.address,
		.inode = inode,
	};
	hook->placed.arena.header.nr_sleds = hook->kind.nr_sites;
	hook->placed.arena.header.nr_detours = 1;
	hook->placed.arena.header.inode = inode;
	return xtrace_arena_plan_detours(&hook->placed.arena,
					 hook->placed.cookie);
}

static int add_and_patch(struct hook *hook, struct tracee *tracee,
			 const char *path)
{
	u8 *stub __free = xcalloc(hook->stub_size, 1);
	u8 mode = XTRACE_MODE_ON, result = XTRACE_RESULT_OK;
	int err;

	hook->placed.arena.stubs = stub;
	err = tracee_add_object(tracee, &hook->placed, path, emit);
	hook->placed.arena.stubs = NULL;
	if (!err)
		err = tracee_call(tracee, patch, &hook->placed, &mode, &result);
	if (!err && result != XTRACE_RESULT_OK)
		return -EBUSY;
	return err;
}

int hook_open(struct hook *hook, struct tracee *tracee)
{
	const struct mapped_file *file =
		tracee_file_at(tracee, hook->detour.address);
	int err;

	if (!file || !file->binary)
		return -ENXIO;
	err = tracee_connect(tracee) ?: plan(hook, tracee, file->inode);
	if (!err)
		err = tracee_map_rings(tracee);
	if (err)
		return err;

	err = add_and_patch(hook, tracee, file->binary->path);
	if (err)
		return err;
	hook->is_open = true;
	vec_push(&tracee->hooks, hook);
	return 0;
}

const struct hook *hook_inherited(const struct tracee *tracee,
				  const struct known_arena *known)
{
	const struct tracee *ancestor = tracee_ancestor_with(tracee, known);

	if (!ancestor)
		return NULL;
	vec_for_each(hook, &ancestor->hooks)
		if (hook_has_site(*hook, known->header.first_number))
			return *hook;
	return NULL;
}

bool hook_inherit(struct hook *hook, const struct tracee *tracee)
{
	vec_for_each(known, &tracee->arenas.known) {
		const struct hook *parents = hook_inherited(tracee, known);

		if (parents && parents->kind.cookie == hook->kind.cookie) {
			hook->detour = parents->detour;
			return true;
		}
	}
	return false;
}
