// SPDX-License-Identifier: GPL-2.0-only
/* A mapped file's sleds or detours: registering them, switching them and restoring them. */
#include <linux/bitmap.h>
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/kmod.h"
#include "trampolines/detour.h"

/* Our worker is exempt from vm.mmap_min_addr; this is its usual value. */
#define LOWEST_ARENA SZ_64K

#define RESTORE_ATTEMPTS 50
#define RESTORE_PAUSE_MS 20

static int charge(struct xtrace_object *object, size_t bytes)
{
	int err = xtrace_quota_charge(object->payer, PAGE_ALIGN(bytes));

	if (!err)
		object->charged += PAGE_ALIGN(bytes);
	return err;
}

static void free_object(struct xtrace_object *object)
{
	if (object->control)
		unpin_user_pages_dirty_lock(&object->control, 1, true);
	if (object->file)
		fput(object->file);
	kvfree(object->poke);
	kvfree(object->live);
	kvfree(object->arena.detours);
	kvfree(object->arena.sites);
	xtrace_quota_refund(object->payer, object->charged);
	kfree(object);
}

/* A site is as large as a sled, so the table is converted in place. */
static int copy_sites(struct xtrace_site *sites, const void __user *sleds,
		      u32 count)
{
	static_assert(sizeof(*sites) == sizeof(struct xtrace_sled));

	if (copy_from_user(sites, sleds, array_size(count, sizeof(*sites))))
		return -EFAULT;

	for (u32 i = 0; i < count; i++) {
		struct xtrace_sled sled;

		memcpy(&sled, &sites[i], sizeof(sled));
		if (sled.kind > U8_MAX || sled.reserved)
			return -EINVAL;
		sites[i].kind = sled.kind;
	}
	return 0;
}

static int allocate_sites(struct xtrace_object *object, u32 count)
{
	size_t sites_size = count * sizeof(*object->arena.sites);
	size_t live_size = BITS_TO_LONGS(count) * sizeof(long);
	int err = charge(object, sizeof(*object) + sites_size + live_size);

	if (err)
		return err;
	object->arena.sites = kvmalloc(sites_size, XTRACE_GFP_LARGE);
	object->live = kvmalloc(live_size, XTRACE_GFP_LARGE);
	return object->arena.sites && object->live ? 0 : -ENOMEM;
}

static int plan_sleds(struct xtrace_object *object,
		      struct xtrace_add_object *request)
{
	struct xtrace_arena *arena = &object->arena;
	u32 count = request->nr_sleds;
	int err;

	if (!count)
		return -EINVAL;
	if (count > XTRACE_MAX_SLEDS)
		return -E2BIG;
	err = allocate_sites(object, count);
	if (err)
		return err;

	arena->address = request->arena;
	arena->header = (struct xtrace_arena_header){
		.first_number = request->first_number,
		.nr_sleds = count,
		.protocol = request->protocol,
		.rseq_offset = request->rseq_offset,
		.tid_offset = request->tid_offset,
	};
	err = copy_sites(arena->sites, u64_to_user_ptr(request->sleds), count);
	if (!err)
		err = xtrace_arena_plan(arena, request->cookie);
	request->arena_size = arena->header.size;
	return err;
}

static int plan_detours(struct xtrace_arena *arena,
			struct xtrace_add_detours *request)
{
	int err;

	arena->address = request->arena;
	arena->nr_groups = request->nr_groups;
	arena->stubs_size = request->stubs_size;
	arena->header = (struct xtrace_arena_header){
		.first_number = request->first_number,
		.nr_sleds = request->nr_numbers,
		.protocol = request->protocol,
		.rseq_offset = request->rseq_offset,
		.tid_offset = request->tid_offset,
		.nr_detours = request->nr_detours,
		.inode = request->inode,
	};
	err = xtrace_arena_plan_detours(arena, request->cookie);
	request->arena_size = arena->header.size;
	return err;
}

static int copy_detours(struct xtrace_object *object, const void __user *table)
{
	struct xtrace_arena *arena = &object->arena;
	size_t size = arena->header.nr_detours * sizeof(*arena->detours);
	int err = charge(object, size + sizeof(*object->poke));

	if (err)
		return err;
	object->poke = kvmalloc(sizeof(*object->poke), XTRACE_GFP_LARGE);
	arena->detours = kvmalloc(size, XTRACE_GFP_LARGE);
	if (!object->poke || !arena->detours)
		return -ENOMEM;
	if (copy_from_user(arena->detours, table, size))
		return -EFAULT;
	if (!xtrace_detours_valid(arena))
		return -EINVAL;

	arena->low = arena->detours[0].address;
	arena->high = arena->detours[arena->header.nr_detours - 1].address;
	return allocate_sites(object, arena->nr_groups);
}

static struct xtrace_object *create_object(kuid_t payer)
{
	struct xtrace_object *object;

	object = kzalloc(sizeof(*object), GFP_KERNEL_ACCOUNT);
	if (object)
		object->payer = payer;
	return object;
}

int xtrace_query_object(struct xtrace_add_object *request)
{
	struct xtrace_object *object = create_object(xtrace_quota_payer());
	int err;

	if (!object)
		return -ENOMEM;
	err = plan_sleds(object, request);
	free_object(object);
	return err;
}

int xtrace_query_detours(struct xtrace_add_detours *request)
{
	struct xtrace_arena arena = {};

	return plan_detours(&arena, request);
}

static int check_place(struct xtrace_attachment *attachment,
		       struct xtrace_arena *arena)
{
	struct xtrace_object *other;
	unsigned long handle;

	if (!PAGE_ALIGNED(arena->address))
		return -EINVAL;
	if (arena->address < LOWEST_ARENA ||
	    !xtrace_arena_reaches(arena, arena->address))
		return -ERANGE;

	xa_for_each(&attachment->objects, handle, other)
		if (other->arena.address == arena->address)
			return -EEXIST;
	return 0;
}

/* Once this returns, xtrace_halt() is done with the object. */
static struct xtrace_object *erase(struct xtrace_attachment *attachment,
				   u32 handle)
{
	struct xtrace_object *object = xa_load(&attachment->objects, handle);

	if (object->control)
		xtrace_control_disarm(object);
	xa_erase(&attachment->objects, handle);
	raw_spin_lock(&attachment->arm_lock);
	raw_spin_unlock(&attachment->arm_lock);
	return object;
}

static int install(struct xtrace_attachment *attachment,
		   struct xtrace_object *object, u64 inode, u32 flags,
		   u32 *handle)
{
	bool reuse = flags & XTRACE_OBJECT_REUSE;
	struct mm_struct *mm = attachment->mm;
	int err;

	if (attachment->nr_objects == XTRACE_MAX_OBJECTS)
		return -E2BIG;
	err = xtrace_text_locate(object, mm, inode);
	if (!err)
		err = check_place(attachment, &object->arena);
	if (!err)
		err = charge(object, object->arena.header.size);
	if (!err && !reuse)
		err = xtrace_check_room(attachment, object->arena.header.size);
	if (err)
		return err;

	/* An arena stays for good, so nothing may fail after it is there. */
	err = xa_alloc_cyclic(&attachment->objects, handle, object,
			      xa_limit_31b, &attachment->next_object,
			      GFP_KERNEL_ACCOUNT);
	if (err < 0)
		return err;
	err = xtrace_arena_install(object, attachment, reuse);
	if (err) {
		erase(attachment, *handle);
		return err;
	}
	WRITE_ONCE(attachment->nr_objects, attachment->nr_objects + 1);
	WRITE_ONCE(attachment->charged, attachment->charged + object->charged);
	return 0;
}

int xtrace_add_object(struct xtrace_attachment *attachment,
		      struct xtrace_add_object *request)
{
	struct xtrace_object *object = create_object(attachment->payer);
	int err;

	if (!object)
		return -ENOMEM;
	err = plan_sleds(object, request);
	if (!err)
		err = install(attachment, object, request->inode, request->flags,
			      &request->object);
	if (err)
		free_object(object);
	return err;
}

/* Our copy of the stubs is needed only until they are in the arena. */
static int install_with_stubs(struct xtrace_attachment *attachment,
			      struct xtrace_object *object,
			      struct xtrace_add_detours *request)
{
	struct xtrace_arena *arena = &object->arena;
	int err = xtrace_quota_charge(object->payer, arena->stubs_size);

	if (err)
		return err;
	arena->stubs = kvmalloc(arena->stubs_size, XTRACE_GFP_LARGE);
	if (!arena->stubs)
		err = -ENOMEM;
	else if (copy_from_user(arena->stubs, u64_to_user_ptr(request->stubs),
				arena->stubs_size))
		err = -EFAULT;
	else
		err = install(attachment, object, request->inode, request->flags,
			      &request->object);
	kvfree(arena->stubs);
	arena->stubs = NULL;
	xtrace_quota_refund(object->payer, arena->stubs_size);
	return err;
}

int xtrace_add_detours(struct xtrace_attachment *attachment,
		       struct xtrace_add_detours *request)
{
	struct xtrace_object *object = create_object(attachment->payer);
	int err;

	if (!object)
		return -ENOMEM;
	err = plan_detours(&object->arena, request);
	if (!err)
		err = copy_detours(object, u64_to_user_ptr(request->detours));
	if (err)
		goto free;

	if (!request->stubs && request->flags & XTRACE_OBJECT_REUSE)
		err = install(attachment, object, request->inode, request->flags,
			      &request->object);
	else
		err = install_with_stubs(attachment, object, request);
	if (!err)
		return 0;
free:
	free_object(object);
	return err;
}

static int restore(struct xtrace_object *object,
		   struct xtrace_attachment *attachment)
{
	int attempts = RESTORE_ATTEMPTS, err;

	if (!mmget_not_zero(attachment->mm))
		return 0;
	for (;;) {
		xtrace_patch_request_restore(&object->arena);
		err = xtrace_text_apply(object, attachment);
		if (err != -ENOMEM || !--attempts)
			break;
		msleep(RESTORE_PAUSE_MS);
	}
	mmput(attachment->mm);
	return err;
}

/* Whether restoring found something else in the place of a live sled. */
static bool was_overwritten(struct xtrace_object *object)
{
	unsigned long i;

	for_each_set_bit(i, object->live, xtrace_arena_sites(&object->arena))
		if (object->arena.sites[i].result == XTRACE_RESULT_FOREIGN)
			return true;
	return false;
}

static void forget(struct xtrace_attachment *attachment, u32 handle)
{
	struct xtrace_object *object = erase(attachment, handle);
	u32 live = bitmap_weight(object->live, xtrace_arena_sites(&object->arena));

	if (was_overwritten(object))
		set_bit(XTRACE_OVERWRITTEN, &attachment->flags);
	attachment->removed_strays += xtrace_control_strays(object);
	WRITE_ONCE(attachment->nr_objects, attachment->nr_objects - 1);
	WRITE_ONCE(attachment->nr_patched, attachment->nr_patched - live);
	WRITE_ONCE(attachment->charged, attachment->charged - object->charged);
	free_object(object);
}

int xtrace_remove_object(struct xtrace_attachment *attachment, u32 handle)
{
	struct xtrace_object *object = xa_load(&attachment->objects, handle);
	int err;

	if (!object)
		return -ENOENT;
	err = restore(object, attachment);
	if (!err)
		forget(attachment, handle);
	return err;
}

/* Text that cannot be restored still runs correctly, and records nothing. */
int xtrace_remove_all_objects(struct xtrace_attachment *attachment)
{
	struct xtrace_object *object;
	unsigned long handle;
	int err = 0;

	/* Recording stops everywhere at once, not sled by sled. */
	xa_for_each(&attachment->objects, handle, object)
		xtrace_control_disarm(object);

	xa_for_each(&attachment->objects, handle, object) {
		err = restore(object, attachment) ?: err;
		forget(attachment, handle);
	}
	return err;
}

/* Turn @modes into results, and count what is live and what failed. */
static void tally(struct xtrace_attachment *attachment,
		  struct xtrace_object *object, struct xtrace_patch *request,
		  u8 *modes)
{
	u32 nr_patched = attachment->nr_patched;

	request->nr_failed = 0;
	for (u32 i = 0; i < request->count; i++) {
		u32 index = request->first + i;
		u8 result = object->arena.sites[index].result;
		bool was_live = test_bit(index, object->live), live = was_live;

		if (result == XTRACE_RESULT_GONE)
			live = false;
		else if (result == XTRACE_RESULT_OK && modes[i])
			live = modes[i] != XTRACE_MODE_OFF;
		__assign_bit(index, object->live, live);
		nr_patched += live - was_live;
		request->nr_failed += result != XTRACE_RESULT_OK;
		modes[i] = result;
	}
	WRITE_ONCE(attachment->nr_patched, nr_patched);
}

int xtrace_patch(struct xtrace_attachment *attachment,
		 struct xtrace_patch *request)
{
	struct xtrace_object *object;
	u32 count = request->count;
	u8 *modes;
	int err;

	object = xa_load(&attachment->objects, request->object);
	if (!object)
		return -ENOENT;
	if (count > xtrace_arena_sites(&object->arena))
		return -EINVAL;
	modes = vmemdup_user(u64_to_user_ptr(request->modes), count);
	if (IS_ERR(modes))
		return PTR_ERR(modes);

	err = xtrace_patch_request(&object->arena, request->first, count, modes);
	if (err)
		goto free_modes;
	err = xtrace_text_apply(object, attachment);
	tally(attachment, object, request, modes);
	if (!err && request->results &&
	    copy_to_user(u64_to_user_ptr(request->results), modes, count))
		err = -EFAULT;
free_modes:
	kvfree(modes);
	return err;
}
