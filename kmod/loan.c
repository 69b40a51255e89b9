// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lending the rings to a target. It maps a blank shmem file, and the rings' pages
 * are inserted over that. Where they are missing, a write lands in the file and
 * does no harm: after they are taken back, and in a child that was forked in the
 * middle of a record. Nor does the mapping hold on to the module.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "kmod/kmod.h"

/*
 * VM_IO keeps mlockall() from filling the file and counting it against the
 * target's limit. VM_MIXEDMAP also keeps NUMA balancing away: a writer that took
 * one of its faults could sleep through the fence and wake to find no mapping.
 */
#define LOAN_FLAGS (VM_IO | VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTDUMP)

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

	vma_set_file(vma, blank->file);
	vm_flags_clear(vma, VM_MAYEXEC);
	vm_flags_set(vma, LOAN_FLAGS | blank->on_fork);
	return vfs_mmap(blank->file, vma);
}

/* Only in a file's mmap() can a mapping get flags before it is first used. */
static const struct file_operations redirect_ops = {
	.owner = THIS_MODULE,
	.mmap = redirect_mmap,
};

/* Map a new file into current->mm, over what is at *@address if that is not 0. */
static struct file *map_blank(const char *name, unsigned long *address,
			      size_t size, vm_flags_t on_fork)
{
	struct blank blank = { .on_fork = on_fork };
	struct file *redirect;
	unsigned long result;

	blank.file = xtrace_blank_file(name, size);
	if (IS_ERR(blank.file))
		return blank.file;
	redirect = anon_inode_getfile(name, &redirect_ops, &blank, O_RDWR);
	if (IS_ERR(redirect)) {
		fput(blank.file);
		return redirect;
	}

	result = vm_mmap(redirect, *address, size, PROT_READ | PROT_WRITE,
			 MAP_SHARED | (*address ? MAP_FIXED : 0), 0);
	/* A worker's fput() would keep the module busy for a while longer. */
	__fput_sync(redirect);
	if (IS_ERR_VALUE(result)) {
		fput(blank.file);
		return ERR_PTR(result);
	}
	*address = result;
	return blank.file;
}

/* A MAP_FIXED that fails may leave a hole, so do not give up at once. */
static void park(unsigned long address, size_t size)
{
	for (int i = 0; i < ATTEMPTS; i++) {
		struct file *file;

		file = map_blank(XTRACE_PARKED_NAME, &address, size, 0);
		if (!IS_ERR(file)) {
			fput(file);
			return;
		}
	}
}

static bool is_parked(unsigned long address, size_t size)
{
	struct vm_area_struct *vma;
	bool parked;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	parked = vma && vma->vm_start == address &&
		 vma->vm_end - address == size &&
		 xtrace_vma_is_named(vma, XTRACE_PARKED_NAME);
	mmap_read_unlock(current->mm);
	return parked;
}

static int insert_page(struct xtrace_buffer *buffer, struct vm_area_struct *vma,
		       size_t offset)
{
	struct page *page = vmalloc_to_page(buffer->memory + offset);

	for (int i = 0; i < ATTEMPTS; i++) {
		int err = vm_insert_page(vma, vma->vm_start + offset, page);

		if (err != -EBUSY)
			return err;
		/* A late writer has faulted the file's own page in. */
		unmap_mapping_range(buffer->loan->f_mapping, offset, PAGE_SIZE,
				    true);
	}
	return -EAGAIN;
}

static bool is_whole_loan(struct xtrace_buffer *buffer,
			  struct vm_area_struct *vma)
{
	return vma && vma->vm_file == buffer->loan &&
	       vma->vm_start == buffer->rings.address &&
	       vma->vm_end - vma->vm_start == buffer->size;
}

static int insert_pages(struct xtrace_buffer *buffer, struct mm_struct *mm)
{
	size_t offset = 0;
	int err = 0;

	while (offset < buffer->size && !err) {
		size_t end = min(offset + BYTES_PER_LOCK, buffer->size);
		struct vm_area_struct *vma;

		mmap_read_lock(mm);
		vma = vma_lookup(mm, buffer->rings.address);
		if (!is_whole_loan(buffer, vma))
			err = -EAGAIN;
		for (; offset < end && !err; offset += PAGE_SIZE)
			err = insert_page(buffer, vma, offset);
		mmap_read_unlock(mm);
		cond_resched();
	}
	return err;
}

struct loan_range {
	unsigned long start;
	unsigned long end;
	/* No writer will come back to it. */
	bool abandoned;
};

/* Move @range on to the next loan, which may be one that a fork left behind. */
static bool next_loan(struct xtrace_buffer *buffer, struct loan_range *range)
{
	VMA_ITERATOR(iterator, current->mm, range->end);
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	for_each_vma(iterator, vma) {
		if ((vma->vm_flags & LOAN_FLAGS) != LOAN_FLAGS ||
		    !xtrace_vma_is_named(vma, XTRACE_RINGS_NAME))
			continue;
		range->start = vma->vm_start;
		range->end = vma->vm_end;
		/* What the target has split or moved, it may go on using. */
		range->abandoned = buffer && !buffer->must_park &&
				   is_whole_loan(buffer, vma);
		break;
	}
	mmap_read_unlock(current->mm);
	return vma;
}

static int clear_loans(void *buffer)
{
	struct loan_range range = {};

	while (next_loan(buffer, &range)) {
		size_t size = range.end - range.start;

		if (!range.abandoned || vm_munmap(range.start, size))
			park(range.start, size);
	}
	return 0;
}

/* This cannot fail, and finds the pages wherever the target has moved them. */
static void take_pages_back(struct xtrace_buffer *buffer)
{
	unmap_mapping_range(buffer->loan->f_mapping, 0, 0, true);
}

static int lend(void *argument)
{
	struct xtrace_buffer *buffer = argument;
	bool rseq = buffer->rings.protocol == XTRACE_PROTOCOL_RSEQ;
	unsigned long address = buffer->rings.address;
	struct file *file;
	int err;

	buffer->must_park = address;
	if (address && !is_parked(address, buffer->size))
		return -ESTALE;

	/* An rseq section ends with the signal whose handler might fork. */
	file = map_blank(XTRACE_RINGS_NAME, &address, buffer->size,
			 rseq ? VM_DONTCOPY : VM_WIPEONFORK);
	if (IS_ERR(file)) {
		if (address)
			park(address, buffer->size);
		return PTR_ERR(file);
	}
	buffer->loan = file;
	buffer->rings.address = address;

	err = insert_pages(buffer, current->mm);
	if (err) {
		take_pages_back(buffer);
		clear_loans(buffer);
	}
	return err;
}

/* Sets @buffer->loan, perhaps also when it fails. */
int xtrace_lend_rings(struct xtrace_buffer *buffer, struct mm_struct *mm)
{
	return xtrace_remote_call(mm, lend, buffer);
}

/* Take @buffer, which may be NULL, out of @mm, whose arenas are disarmed. */
void xtrace_recall_rings(struct xtrace_buffer *buffer, struct mm_struct *mm)
{
	bool alive = mmget_not_zero(mm);

	if (alive)
		xtrace_fence_writers(mm);
	if (buffer)
		take_pages_back(buffer);
	if (alive) {
		xtrace_remote_call(mm, clear_loans, buffer);
		mmput(mm);
	}
}
