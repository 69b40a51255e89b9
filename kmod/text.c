// SPDX-License-Identifier: GPL-2.0-only
/*
 * The patch engine's way into a target. Writes break copy-on-write as a
 * debugger's do, so they reach neither the file nor another process. The
 * mmap_lock is held from the check of a mapping to the last store into it.
 */
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/hugetlb_inline.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>

#include "kmod/cpu.h"
#include "kmod/kmod.h"
#include "trampolines/sled.h"

#define NR_WINDOWS 16
/* The target's mmap() and fork() wait for no more sleds than this. */
#define SLEDS_PER_LOCK 256

struct window {
	unsigned long address;
	struct page *page;
	bool writable;
};

struct remote_text {
	struct xtrace_text text;
	struct xtrace_object *object;
	struct mm_struct *mm;
	bool locked;
	unsigned int nr_sleds;
	struct window windows[NR_WINDOWS];
};

static struct remote_text *to_remote(struct xtrace_text *text)
{
	return container_of(text, struct remote_text, text);
}

static unsigned long bias_of(struct vm_area_struct *vma)
{
	return vma->vm_start - (vma->vm_pgoff << PAGE_SHIFT);
}

static bool is_private_file(struct vm_area_struct *vma)
{
	return vma->vm_file && is_cow_mapping(vma->vm_flags) &&
	       !(vma->vm_flags & (VM_MAYSHARE | VM_SPECIAL)) &&
	       !is_vm_hugetlb_page(vma);
}

/* VM_EXEC is not asked for: text must be restored under any mprotect(). */
static bool is_text_of(struct xtrace_object *object, struct vm_area_struct *vma)
{
	if (!is_private_file(vma) ||
	    file_inode(vma->vm_file) != file_inode(object->file))
		return false;
	for (unsigned int i = 0; i < object->nr_biases; i++)
		if (object->biases[i] == bias_of(vma))
			return true;
	return false;
}

static int learn_mapping(struct xtrace_object *object,
			 struct vm_area_struct *vma, u64 inode)
{
	if (!vma || !is_private_file(vma) || !(vma->vm_flags & VM_EXEC) ||
	    file_user_inode(vma->vm_file)->i_ino != inode)
		return -ENXIO;

	if (!object->file)
		object->file = get_file(vma->vm_file);
	if (is_text_of(object, vma))
		return 0;
	if (object->nr_biases == XTRACE_MAX_SEGMENTS)
		return -E2BIG;
	object->biases[object->nr_biases++] = bias_of(vma);
	return is_text_of(object, vma) ? 0 : -ENXIO;
}

/* Check that every sled is in the code of the file @inode, and note where. */
int xtrace_text_locate(struct xtrace_object *object, struct mm_struct *mm,
		       u64 inode)
{
	struct xtrace_arena *arena = &object->arena;
	u64 checked = 0;
	int err;

	err = mmap_read_lock_killable(mm);
	if (err)
		return err;

	for (u32 i = 0; i < arena->header.nr_sleds && !err; i++) {
		struct xtrace_site *site = &arena->sites[i];
		u64 end = site->address + xtrace_sled_shape(site->kind)->size;

		while (checked < end && !err) {
			struct vm_area_struct *vma;

			vma = vma_lookup(mm, max(checked, site->address));
			err = learn_mapping(object, vma, inode);
			if (!err)
				checked = vma->vm_end;
		}
	}
	mmap_read_unlock(mm);
	return err;
}

static bool is_ours(struct remote_text *remote, unsigned long address)
{
	struct vm_area_struct *vma = vma_lookup(remote->mm, address);
	struct xtrace_arena *arena = &remote->object->arena;
	u64 offset = address - arena->address;

	if (!vma)
		return false;
	if (offset >= XTRACE_ARENA_STUBS && offset < arena->header.size)
		return xtrace_vma_is_anonymous(vma, VM_EXEC);
	return is_text_of(remote->object, vma);
}

static void close_window(struct window *window)
{
	if (!window->page)
		return;
	if (window->writable)
		unpin_user_pages_dirty_lock(&window->page, 1, true);
	else
		put_page(window->page);
	window->page = NULL;
}

static int open_window(struct remote_text *remote, struct window *window,
		       unsigned long address, bool write)
{
	struct page *page;
	long got;

	close_window(window);
	if (!remote->locked) {
		if (mmap_read_lock_killable(remote->mm))
			return -EINTR;
		remote->locked = true;
	}
	if (!is_ours(remote, address))
		return -ENXIO;

	if (write)
		got = pin_user_pages_remote(remote->mm, address, 1,
					    FOLL_FORCE | FOLL_WRITE, &page,
					    NULL);
	else
		got = get_user_pages_remote(remote->mm, address, 1, FOLL_FORCE,
					    &page, NULL);
	/* Past the end of a file that has been cut short. */
	if (got == -EFAULT)
		return -ENXIO;
	if (got != 1)
		return got ?: -EIO;

	*window = (struct window){ address, page, write };
	return 0;
}

/* Threads are running this code, so no unit may be torn. */
static void store_code(struct page *page, size_t offset, const u8 *from,
		       size_t size)
{
	u8 *code = kmap_local_page(page) + offset;
	xtrace_code_unit_t unit;

	static_assert(sizeof(unit) == XTRACE_CODE_UNIT);

	for (size_t i = 0; i < size; i += sizeof(unit)) {
		memcpy(&unit, from + i, sizeof(unit));
		WRITE_ONCE(*(xtrace_code_unit_t *)(code + i), unit);
		xtrace_cpu_clean_code(code + i);
	}
	kunmap_local(code);
}

static int transfer(struct remote_text *remote, unsigned long address, u8 *to,
		    const u8 *from, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		unsigned long offset = offset_in_page(address + done);
		unsigned long base = address + done - offset;
		struct window *window;
		int err;

		window = &remote->windows[(base >> PAGE_SHIFT) % NR_WINDOWS];
		if (!window->page || window->address != base ||
		    (from && !window->writable)) {
			err = open_window(remote, window, base, from);
			if (err)
				return err;
		}

		part = min_t(size_t, size - done, PAGE_SIZE - offset);
		if (from)
			store_code(window->page, offset, from + done, part);
		else
			memcpy_from_page(to + done, window->page, offset, part);
	}
	return 0;
}

static int text_read(struct xtrace_text *text, u64 address, void *bytes,
		     size_t size)
{
	return transfer(to_remote(text), address, bytes, NULL, size);
}

static int text_write(struct xtrace_text *text, u64 address, const void *bytes,
		      size_t size)
{
	return transfer(to_remote(text), address, NULL, bytes, size);
}

static void let_go(struct remote_text *remote)
{
	if (!remote->locked)
		return;
	for (int i = 0; i < NR_WINDOWS; i++)
		close_window(&remote->windows[i]);
	mmap_read_unlock(remote->mm);
	remote->locked = false;
}

static int text_pause(struct xtrace_text *text)
{
	struct remote_text *remote = to_remote(text);

	if (++remote->nr_sleds % SLEDS_PER_LOCK)
		return 0;
	let_go(remote);
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

static int text_sync(struct xtrace_text *text)
{
	struct remote_text *remote = to_remote(text);

	let_go(remote);
	/* Pairs with switch_mm(), which serialises a CPU that we miss. */
	smp_mb();
	on_each_cpu_mask(xtrace_cpus_of(remote->mm), xtrace_cpu_refetch, NULL,
			 true);
	return 0;
}

static const struct xtrace_text_ops text_ops = {
	.read = text_read,
	.write = text_write,
	.pause = text_pause,
	.sync = text_sync,
};

/* Carry out what has been requested of @object's sleds. */
int xtrace_text_apply(struct xtrace_object *object, struct mm_struct *mm)
{
	struct remote_text remote = {
		.text.ops = &text_ops,
		.object = object,
		.mm = mm,
	};
	int err = xtrace_patch_apply(&object->arena, &remote.text);

	let_go(&remote);
	return err;
}
