// SPDX-License-Identifier: GPL-2.0-only
/* A mapped file's sleds: registering them, switching them and restoring them. */
#include <linux/bitmap.h>
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/kmod.h"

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
	kvfree(object->live);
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

static int plan(struct xtrace_object *object, struct xtrace_add_object *request)
{
	struct xtrace_arena *arena = &object->arena;
	u32 count = request->nr_sleds;
	size_t sites_size, live_size;
	int err;

	if (!count)
		return -EINVAL;
	if (count > XTRACE_MAX_SLEDS)
		return -E2BIG;

	sites_size = count * sizeof(*arena->sites);
	live_size = BITS_TO_LONGS(count) * sizeof(long);
	err = charge(object, sizeof(*object) + sites_size + live_size);
	if (err)
		return err;
	arena->sites = kvmalloc(sites_size, XTRACE_GFP_LARGE);
	object->live = kvmalloc(live_size, XTRACE_GFP_LARGE);
	if (!arena->sites || !object->live)
		return -ENOMEM;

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

static struct xtrace_object *create_object(struct xtrace_add_object *request,
					   kuid_t payer)
{
	struct xtrace_object *object;
	int err;

	object = kzalloc(sizeof(*object), GFP_KERNEL_ACCOUNT);
	if (!object)
		return ERR_PTR(-ENOMEM);
	object->payer = payer;

	err = plan(object, request);
	if (!err)
		return object;
	free_object(object);
	return ERR_PTR(err);
}

int xtrace_query_object(struct xtrace_add_object *request)
{
	struct xtrace_object *object;

	object = create_object(request, xtrace_quota_payer());
	if (IS_ERR(object))
		return PTR_ERR(object);
	free_object(object);
	return 0;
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

	if (object->armed)
		xtrace_control_disarm(object);
	xa_erase(&attachment->objects, handle);
	raw_spin_lock(&attachment->arm_lock);
	raw_spin_unlock(&attachment->arm_lock);
	return object;
}

static int install(struct xtrace_attachment *attachment,
		   struct xtrace_object *object,
		   struct xtrace_add_object *request)
{
	bool reuse = request->flags & XTRACE_OBJECT_REUSE;
	struct mm_struct *mm = attachment->mm;
	int err;

	err = xtrace_text_locate(object, mm, request->inode) ?:
	      check_place(attachment, &object->arena) ?:
	      charge(object, object->arena.header.size);
	if (!err && !reuse)
		err = xtrace_check_room(attachment, object->arena.header.size);
	if (err)
		return err;

	/* An arena stays for good, so nothing may fail after it is there. */
	err = xa_alloc_cyclic(&attachment->objects, &request->object, object,
			      xa_limit_31b, &attachment->next_object,
			      GFP_KERNEL_ACCOUNT);
	if (err < 0)
		return err;
	err = xtrace_arena_install(object, mm, reuse);
	if (err)
		erase(attachment, request->object);
	return err;
}

int xtrace_add_object(struct xtrace_attachment *attachment,
		      struct xtrace_add_object *request)
{
	struct xtrace_object *object;
	int err;

	if (attachment->nr_objects == XTRACE_MAX_OBJECTS)
		return -E2BIG;
	object = create_object(request, attachment->payer);
	if (IS_ERR(object))
		return PTR_ERR(object);

	err = install(attachment, object, request);
	if (err) {
		free_object(object);
		return err;
	}
	WRITE_ONCE(attachment->nr_objects, attachment->nr_objects + 1);
	WRITE_ONCE(attachment->charged, attachment->charged + object->charged);
	return 0;
}

static int restore(struct xtrace_object *object, struct mm_struct *mm)
{
	int attempts = RESTORE_ATTEMPTS, err;

	if (!mmget_not_zero(mm))
		return 0;
	for (;;) {
		xtrace_patch_request_restore(&object->arena);
		err = xtrace_text_apply(object, mm);
		if (err != -ENOMEM || !--attempts)
			break;
		msleep(RESTORE_PAUSE_MS);
	}
	mmput(mm);
	return err;
}

/* Whether restoring found something else in the place of a live sled. */
static bool was_overwritten(struct xtrace_object *object)
{
	unsigned long i;

	for_each_set_bit(i, object->live, object->arena.header.nr_sleds)
		if (object->arena.sites[i].result == XTRACE_RESULT_FOREIGN)
			return true;
	return false;
}

static void forget(struct xtrace_attachment *attachment, u32 handle)
{
	struct xtrace_object *object = erase(attachment, handle);
	u32 live = bitmap_weight(object->live, object->arena.header.nr_sleds);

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
	err = restore(object, attachment->mm);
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
		err = restore(object, attachment->mm) ?: err;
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
	if (count > object->arena.header.nr_sleds)
		return -EINVAL;
	modes = vmemdup_user(u64_to_user_ptr(request->modes), count);
	if (IS_ERR(modes))
		return PTR_ERR(modes);

	err = xtrace_patch_request(&object->arena, request->first, count, modes);
	if (err)
		goto free_modes;
	err = xtrace_text_apply(object, attachment->mm);
	tally(attachment, object, request, modes);
	if (!err && request->results &&
	    copy_to_user(u64_to_user_ptr(request->results), modes, count))
		err = -EFAULT;
free_modes:
	kvfree(modes);
	return err;
}
