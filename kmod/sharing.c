// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rings that a family of processes shares. They are the tracer's own memfd, which
 * the module only maps, so fork copies no page table for them.
 *
 * A child's template may lead to them at any later time, so they are never
 * unmapped: a vacant mapping replaces them. Its file is reserved beforehand, which
 * leaves that replacement nothing to fail for but a small allocation.
 */
#include <linux/file.h>
#include <linux/mman.h>
#include <linux/sched/mm.h>
#include <linux/shmem_fs.h>

#include "kmod/kmod.h"

/* A process has one, unless it has cut that into pieces. */
#define MAX_MAPPINGS 16

static size_t size_of(const struct xtrace_rings *rings)
{
	return PAGE_ALIGN(xtrace_rings_size(rings));
}

static bool maps_file(struct vm_area_struct *vma, struct file *file)
{
	return file && vma->vm_file &&
	       file_inode(vma->vm_file) == file_inode(file);
}

/* Over what is at @address, or anywhere if that is 0. */
static unsigned long map_shared(struct file *file, unsigned long address,
				size_t size)
{
	address = vm_mmap(file, address, size, PROT_READ | PROT_WRITE,
			  MAP_SHARED | (address ? MAP_FIXED : 0), 0);
	if (!IS_ERR_VALUE(address))
		xtrace_exempt_from_locking(address, size);
	return address;
}

/* Whether the process has the rings already. If so, this sets their address. */
static bool watch_rings(struct xtrace_attachment *attachment)
{
	VMA_ITERATOR(iterator, current->mm, 0);
	struct xtrace_rings *rings = &attachment->shared_rings;
	struct vm_area_struct *vma;
	bool found = false;

	mmap_write_lock(current->mm);
	for_each_vma(iterator, vma) {
		found = maps_file(vma, attachment->shared_file) &&
			vma->vm_flags & VM_WRITE && !vma->vm_pgoff &&
			vma->vm_end - vma->vm_start == size_of(rings);
		if (found)
			break;
	}
	if (found) {
		vm_flags_set(vma, VM_DONTDUMP);
		rings->address = vma->vm_start;
		xtrace_watch_rings(attachment->watch, vma->vm_start,
				   size_of(rings));
	}
	mmap_write_unlock(current->mm);
	return found;
}

static bool is_vacant(unsigned long address, size_t size)
{
	struct vm_area_struct *vma;
	bool vacant;

	mmap_read_lock(current->mm);
	vma = find_exact_vma(current->mm, address, address + size);
	vacant = vma && xtrace_vma_is_named(vma, XTRACE_VACANT_NAME);
	mmap_read_unlock(current->mm);
	return vacant;
}

static int map_in_target(void *argument)
{
	struct xtrace_attachment *attachment = argument;
	unsigned long address = attachment->shared_rings.address;
	size_t size = size_of(&attachment->shared_rings);

	if (watch_rings(attachment))
		return 0;
	if (!is_vacant(address, size)) {
		int err = xtrace_check_room(attachment, size);

		if (err)
			return err;
		address = 0;
	}
	address = map_shared(attachment->shared_file, address, size);
	if (IS_ERR_VALUE(address))
		return (long)address;
	return watch_rings(attachment) ? 0 : -EAGAIN;
}

static bool can_hold(struct file *file, const struct xtrace_rings *rings)
{
	return shmem_mapping(file->f_mapping) &&
	       xtrace_file_is_named(file, XTRACE_SHARED_NAME) &&
	       file->f_mode & FMODE_READ && file->f_mode & FMODE_WRITE &&
	       i_size_read(file_inode(file)) >= xtrace_rings_size(rings);
}

int xtrace_share_rings(struct xtrace_attachment *attachment,
		       struct xtrace_share_rings *request)
{
	struct xtrace_rings rings = {
		.protocol = request->protocol,
		.nr_rings = request->nr_rings,
		.ring_size = request->ring_size,
		.nr_sites = request->nr_sites,
		.seed = request->seed,
		.address = request->address,
		.is_shared = true,
		.process_id = request->process_id,
	};
	struct file *file;
	int err = -EBADF;

	if (!XTRACE_HAS_SITE_TABLE)
		return -EOPNOTSUPP;
	if (!xtrace_rings_valid(&rings) || !rings.process_id)
		return -EINVAL;
	if (xtrace_rings_of(attachment))
		return -EEXIST;
	file = fget(request->fd);
	if (!file)
		return -EBADF;

	attachment->shared_rings = rings;
	attachment->shared_file = file;
	if (can_hold(file, &rings))
		err = xtrace_remote_call(attachment->mm, map_in_target,
					 attachment);
	if (err) {
		attachment->shared_file = NULL;
		fput(file);
		return err;
	}
	request->address = attachment->shared_rings.address;
	return 0;
}

/* The size of the first mapping of shared rings that is not of @kept, or 0. */
static size_t find_other_rings(struct file *kept, unsigned long *address)
{
	VMA_ITERATOR(iterator, current->mm, 0);
	struct vm_area_struct *vma;
	size_t size = 0;

	mmap_read_lock(current->mm);
	for_each_vma(iterator, vma) {
		if (vma->vm_flags & VM_SHARED && !maps_file(vma, kept) &&
		    xtrace_vma_is_named(vma, XTRACE_SHARED_NAME)) {
			*address = vma->vm_start;
			size = vma->vm_end - vma->vm_start;
			break;
		}
	}
	mmap_read_unlock(current->mm);
	return size;
}

static int vacate_in_target(void *kept)
{
	for (int i = 0; i < MAX_MAPPINGS; i++) {
		unsigned long address;
		size_t size = find_other_rings(kept, &address);
		struct file *blank;

		if (!size)
			break;
		blank = xtrace_blank_file(XTRACE_VACANT_NAME, size);
		if (IS_ERR(blank))
			return PTR_ERR(blank);
		address = map_shared(blank, address, size);
		fput(blank);
		if (IS_ERR_VALUE(address))
			return (long)address;
	}
	return 0;
}

/* Take from @mm all shared rings but those of @kept, which may be NULL. */
int xtrace_vacate_shared_rings(struct mm_struct *mm, struct file *kept)
{
	int err;

	if (!mmget_not_zero(mm))
		return 0;
	xtrace_fence_writers(mm);
	err = xtrace_remote_call(mm, vacate_in_target, kept);
	mmput(mm);
	return err;
}

/* The tracer has died: stop the children too, and free the rings' memory. */
void xtrace_abandon_shared_rings(struct xtrace_attachment *attachment)
{
	if (attachment->shared_file)
		shmem_truncate_range(file_inode(attachment->shared_file), 0, -1);
}
