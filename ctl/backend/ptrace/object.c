// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/backend/ptrace/object.h"
#include "ctl/process/process.h"
#include "trampolines/sled.h"

#define CONTROL_FIELD(arena, field)       \
	((arena) + XTRACE_ARENA_CONTROL + \
	 offsetof(struct xtrace_control, field))

static bool maps_file(const struct mapping *mapping, u64 inode)
{
	return mapping && !mapping->shared && inode && mapping->inode == inode;
}

static int cover(struct object *object, const struct maps *maps, u64 address)
{
	const struct mapping *mapping;

	if (object->ranges.count &&
	    address < object->ranges.items[object->ranges.count - 1].end)
		return 0;
	mapping = maps_find(maps, address);
	if (!maps_file(mapping, object->shared->inode) || !mapping->executable)
		return -ENXIO;
	vec_push(&object->ranges,
		 (struct text_range){ mapping->start, mapping->end,
				      mapping->offset });
	return 0;
}

int object_locate(struct object *object, const struct maps *maps)
{
	const struct xtrace_arena *arena = &object->shared->arena;
	int err = 0;

	for (u32 i = 0; i < xtrace_arena_spans(arena) && !err; i++) {
		struct xtrace_span span = xtrace_arena_span(arena, i);

		err = cover(object, maps, span.start);
		if (!err)
			err = cover(object, maps, span.end - 1);
	}
	return err;
}

bool object_has_text_at(const struct object *object, const struct maps *maps,
			u64 address)
{
	const struct mapping *mapping = maps_find(maps, address);

	if (!maps_file(mapping, object->shared->inode))
		return false;
	vec_for_each(range, &object->ranges)
		if (address >= range->start && address < range->end)
			return range->start - range->offset ==
			       mapping->start - mapping->offset;
	return false;
}

bool object_has_arena(const struct object *object,
		      const struct process *process)
{
	const struct xtrace_arena *arena = &object->shared->arena;
	u8 code[XTRACE_CODE_SIZE], found[XTRACE_CODE_SIZE];

	xtrace_arena_render(arena, code);
	return !process_read(process, arena->address, found, sizeof(found)) &&
	       xtrace_arena_code_matches(found, code);
}

static bool has_detours(const struct xtrace_arena *arena,
			const struct process *process)
{
	return process_holds(process, arena->address + XTRACE_ARENA_STUBS,
			     arena->stubs, arena->stubs_size) &&
	       process_holds(
		       process,
		       arena->address + xtrace_arena_table(&arena->header),
		       arena->detours,
		       arena->header.nr_detours * sizeof(*arena->detours));
}

int object_adopt(struct object *object, const struct process *process)
{
	struct xtrace_arena *arena = &object->shared->arena;

	if (!object_has_arena(object, process))
		return -ESTALE;
	if (!xtrace_arena_has_detours(arena))
		return 0;
	if (arena->stubs && !has_detours(arena, process))
		return -ESTALE;
	for (u32 i = 0; i < arena->nr_groups; i++)
		arena->sites[i].touched = true;
	return 0;
}

/* Copy the fields of @control from offset @from up to offset @to. */
static int store(const struct process *process, u64 arena,
		 const struct xtrace_control *control, size_t from, size_t to)
{
	return process_write(process, arena + XTRACE_ARENA_CONTROL + from,
			     (const u8 *)control + from, to - from);
}

int object_arm(struct object *object, struct lender *lender,
	       struct xtrace_rings *rings)
{
	const struct process *process = lender->process;
	const size_t mask = offsetof(struct xtrace_control, mask);
	const size_t seed = offsetof(struct xtrace_control, seed);
	const size_t end = offsetof(struct xtrace_control, reserved);
	u64 arena = object->shared->arena.address;
	struct xtrace_control control;
	int err;

	if (!object_has_arena(object, process))
		return process_memory_is_gone(process) ? -ESRCH : -ESTALE;

	xtrace_rings_set_home(rings, &object->shared->arena);
	xtrace_control_init(&control, rings);
	control.owner_pid = getpid();
	control.owner_namespace = own_pid_namespace();
	err = store(process, arena, &control, seed, end);
	if (!err)
		err = store(process, arena, &control, mask, seed);
	if (!err)
		err = store(process, arena, &control, 0, mask);
	if (!err && rings->is_shared)
		err = lender_write_code(lender, arena + XTRACE_ARENA_TEMPLATE,
					&control, XTRACE_TEMPLATE_SIZE);
	object->armed = !err;
	return err;
}

int arena_disarm(const struct process *process, u64 arena)
{
	const u32 none = 0;

	return process_write(process, CONTROL_FIELD(arena, nr_rings), &none,
			     sizeof(none));
}

u64 object_take_strays(struct object *object, const struct process *process)
{
	u64 arena = object->shared->arena.address, before = object->strays, now;

	if (process_read(process, CONTROL_FIELD(arena, strays), &now,
			 sizeof(now)) ||
	    now < before)
		return 0;
	object->strays = now;
	return now - before;
}
