// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapping the rings into a target. The target maps a blank shmem file, and the
 * rings' pages are inserted over that. Where those pages are missing, a write
 * lands in the file and does no harm: after they are removed, and in a child that
 * was forked in the middle of a record. The mapping does not pin the module.
 *
 * A mapping that a sleeping writer may come back to is parked, and used again.
 * It is never replaced: a MAP_FIXED that fails leaves a hole.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/shmem_fs.h>
#include <linux/vmalloc.h>

#include "kmod/kmod.h"

/*
 * VM_IO keeps mlockall() from filling the file and counting it against the
 * target's limit. VM_MIXEDMAP also keeps NUMA balancing away: a writer that took
 * one of its faults could sleep through the fence and wake to find no mapping.
 */
#define RINGS_FLAGS (VM_IO | VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTDUMP)

/* The target's mmap() and fork() wait for no more pages than this. */
#define BYTES_PER_LOCK (512 * PAGE_SIZE)
#define ATTEMPTS       4

struct blank {
	struct file *file;
	vm_flags_t on_fork;
};

/* As dma-buf does, hand the mapping on to another file. */
static int redirect_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct blank *blank = file->private_data;
	int err;

	vma_set_file(vma, blank->file);
	vm_flags_clear(vma, VM_MAYEXEC);
	vm_flags_set(vma, RINGS_FLAGS | blank->on_fork);
	err = vfs_mmap(blank->file, vma);
	/* Children share the file, so only one address space may reuse it. */
	vma->vm_private_data = vma->vm_mm;
	return err;
}

/* Only in a file's mmap() can a mapping get flags before it is first used. */
static const struct file_operations redirect_ops = {
	.owner = THIS_MODULE,
	.mmap = redirect_mmap,
};

static int map_blank(struct xtrace_buffer *buffer)
{
	/* An rseq section ends with the signal whose handler might fork. */
	bool rseq = buffer->rings.protocol == XTRACE_PROTOCOL_RSEQ;
	struct blank blank = { .on_fork = rseq ? VM_DONTCOPY : VM_WIPEONFORK };
	struct file *redirect;
	unsigned long address;

	blank.file = xtrace_blank_file(XTRACE_RINGS_NAME, buffer->size);
	if (IS_ERR(blank.file))
		return PTR_ERR(blank.file);
	buffer->backing = blank.file;
	redirect = anon_inode_getfile(XTRACE_RINGS_NAME, &redirect_ops, &blank,
				      O_RDWR);
	if (IS_ERR(redirect))
		return PTR_ERR(redirect);

	address = vm_mmap(redirect, 0, buffer->size, PROT_READ | PROT_WRITE,
			  MAP_SHARED, 0);
	/* A worker's fput() would keep the module busy for a while longer. */
	__fput_sync(redirect);
	if (IS_ERR_VALUE(address))
		return (long)address;
	buffer->rings.address = address;
	return 0;
}

static bool maps_rings(struct vm_area_struct *vma, const char *name)
{
	return (vma->vm_flags & RINGS_FLAGS) == RINGS_FLAGS &&
	       xtrace_vma_is_named(vma, name) &&
	       shmem_mapping(vma->vm_file->f_mapping);
}

/* Until the write lock is dropped. Modules get the mapping's own lock this way. */
static void keep_faults_out(struct vm_area_struct *vma)
{
	vm_flags_set(vma, RINGS_FLAGS);
}

/* Give the mapping another file of the same inode, under the write lock. */
static int rename_mapping(struct vm_area_struct *vma, const char *name)
{
	struct file *old = vma->vm_file, *new;
	struct inode *inode = file_inode(old);

	ihold(inode);
	new = alloc_file_pseudo(inode, old->f_path.mnt, name, O_RDWR, old->f_op);
	if (IS_ERR(new)) {
		iput(inode);
		return PTR_ERR(new);
	}

	keep_faults_out(vma);
	/* Walks of the file's mappings look at it too. */
	i_mmap_lock_write(inode->i_mapping);
	vma->vm_file = new;
	i_mmap_unlock_write(inode->i_mapping);
	fput(old);
	return 0;
}

static bool can_unpark(struct xtrace_buffer *buffer, struct vm_area_struct *vma)
{
	const vm_flags_t needed = VM_READ | VM_WRITE | VM_WIPEONFORK;
	u64 wanted = buffer->rings.address;

	return (!wanted || vma->vm_start == wanted) && !vma->vm_pgoff &&
	       vma->vm_end - vma->vm_start == buffer->size &&
	       (vma->vm_flags & needed) == needed &&
	       vma->vm_private_data == vma->vm_mm &&
	       maps_rings(vma, XTRACE_PARKED_NAME);
}

/* Take parked rings: those at the buffer's address, or any if that is 0. */
static int unpark(struct xtrace_buffer *buffer)
{
	VMA_ITERATOR(iterator, current->mm, 0);
	struct vm_area_struct *vma;
	int err = -ESTALE;

	mmap_write_lock(current->mm);
	for_each_vma(iterator, vma) {
		if (can_unpark(buffer, vma)) {
			err = rename_mapping(vma, XTRACE_RINGS_NAME);
			break;
		}
	}
	if (!err) {
		buffer->backing = get_file(vma->vm_file);
		buffer->rings.address = vma->vm_start;
		buffer->must_park = true;
	}
	mmap_write_unlock(current->mm);
	return err;
}

static bool is_whole_mapping(struct xtrace_buffer *buffer,
			     struct vm_area_struct *vma)
{
	return vma && vma->vm_file == buffer->backing &&
	       vma->vm_start == buffer->rings.address &&
	       vma->vm_end - vma->vm_start == buffer->size;
}

/* Advances *@offset. -EBUSY means that a page of the file itself is there. */
static int insert_batch(struct xtrace_buffer *buffer, size_t *offset,
			struct xtrace_watch *watch)
{
	struct vm_area_struct *vma = vma_lookup(current->mm,
						buffer->rings.address);
	size_t end = min(*offset + BYTES_PER_LOCK, buffer->size);

	if (!is_whole_mapping(buffer, vma))
		return -EAGAIN;
	for (; *offset < end; *offset += PAGE_SIZE) {
		struct page *page = vmalloc_to_page(buffer->memory + *offset);
		int err = vm_insert_page(vma, vma->vm_start + *offset, page);

		if (err)
			return err;
	}
	if (end == buffer->size)
		xtrace_watch_rings(watch, vma->vm_start, buffer->size);
	return 0;
}

/* Late writers have faulted pages in, and would again if they were let. */
static int replace_batch(struct xtrace_buffer *buffer, size_t *offset,
			 struct xtrace_watch *watch)
{
	struct vm_area_struct *vma;
	int err = -EAGAIN;

	mmap_write_lock(current->mm);
	vma = vma_lookup(current->mm, buffer->rings.address);
	if (is_whole_mapping(buffer, vma)) {
		keep_faults_out(vma);
		unmap_mapping_range(buffer->backing->f_mapping, *offset,
				    BYTES_PER_LOCK, true);
		err = insert_batch(buffer, offset, watch);
	}
	mmap_write_unlock(current->mm);
	return err;
}

static int insert_pages(struct xtrace_buffer *buffer, struct xtrace_watch *watch)
{
	size_t offset = 0;
	int err = 0;

	while (offset < buffer->size && !err) {
		mmap_read_lock(current->mm);
		err = insert_batch(buffer, &offset, watch);
		mmap_read_unlock(current->mm);
		if (err == -EBUSY)
			err = replace_batch(buffer, &offset, watch);
		cond_resched();
	}
	return err;
}

/* What the target has split or moved, it may go on using. */
static void unmap_abandoned(struct xtrace_buffer *buffer)
{
	unsigned long address = buffer->rings.address;
	bool whole;

	mmap_read_lock(current->mm);
	whole = is_whole_mapping(buffer, vma_lookup(current->mm, address));
	mmap_read_unlock(current->mm);
	if (whole)
		vm_munmap(address, buffer->size);
}

/*
 * Unmap or park every mapping of rings, also those that a fork left behind. One
 * that cannot be renamed is just as harmless.
 */
static int retire_mappings(void *argument)
{
	VMA_ITERATOR(iterator, current->mm, 0);
	struct xtrace_buffer *buffer = argument;
	struct vm_area_struct *vma;

	if (buffer && !buffer->must_park)
		unmap_abandoned(buffer);

	mmap_write_lock(current->mm);
	for_each_vma(iterator, vma)
		for (int i = 0; i < ATTEMPTS && maps_rings(vma, XTRACE_RINGS_NAME); i++)
			rename_mapping(vma, XTRACE_PARKED_NAME);
	mmap_write_unlock(current->mm);
	return 0;
}

/* This cannot fail, and finds the pages wherever the target has moved them. */
static void remove_pages(struct xtrace_buffer *buffer)
{
	unmap_mapping_range(buffer->backing->f_mapping, 0, 0, true);
	shmem_truncate_range(file_inode(buffer->backing), 0, -1);
}

struct map_request {
	struct xtrace_attachment *attachment;
	struct xtrace_buffer *buffer;
};

static int map_in_target(void *argument)
{
	struct map_request *request = argument;
	struct xtrace_buffer *buffer = request->buffer;
	bool anywhere = !buffer->rings.address;
	int err = -ESTALE;

	if (!anywhere || buffer->rings.protocol == XTRACE_PROTOCOL_ATOMIC)
		err = unpark(buffer);
	if (err == -ESTALE && anywhere)
		err = xtrace_check_room(request->attachment, buffer->size) ?:
		      map_blank(buffer);
	if (err)
		return err;

	err = insert_pages(buffer, request->attachment->watch);
	if (err) {
		remove_pages(buffer);
		retire_mappings(buffer);
	}
	return err;
}

/* Sets @buffer->backing, perhaps also when it fails. */
int xtrace_insert_rings(struct xtrace_buffer *buffer,
			struct xtrace_attachment *attachment)
{
	struct map_request request = { attachment, buffer };

	return xtrace_remote_call(attachment->mm, map_in_target, &request);
}

/* Take @buffer, which may be NULL, out of @mm, whose arenas are disarmed. */
void xtrace_remove_rings(struct xtrace_buffer *buffer, struct mm_struct *mm)
{
	bool alive = mmget_not_zero(mm);

	if (alive)
		xtrace_fence_writers(mm);
	if (buffer)
		remove_pages(buffer);
	if (alive) {
		xtrace_remote_call(mm, retire_mappings, buffer);
		mmput(mm);
	}
}
