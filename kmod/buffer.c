// SPDX-License-Identifier: GPL-2.0-only
/* The rings' memory, and its mappings in the target and in the tracer. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "kmod/kmod.h"

static vm_fault_t buffer_fault(struct vm_fault *vmf)
{
	struct xtrace_buffer *buffer = vmf->vma->vm_private_data;

	if (vmf->pgoff >= buffer->size >> PAGE_SHIFT)
		return VM_FAULT_SIGBUS;
	vmf->page = vmalloc_to_page(buffer->memory + (vmf->pgoff << PAGE_SHIFT));
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct buffer_vm_ops = {
	.fault = buffer_fault,
};

int xtrace_buffer_mmap(struct xtrace_buffer *buffer, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff ||
	    vma->vm_end - vma->vm_start > buffer->size)
		return -EINVAL;

	/*
	 * VM_MIXEDMAP keeps NUMA balancing away. A writer that took one of its
	 * faults could sleep through the fence and wake to find no mapping.
	 */
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP |
			  VM_MIXEDMAP);
	vma->vm_ops = &buffer_vm_ops;
	vma->vm_private_data = buffer;
	return 0;
}

static void free_buffer(struct xtrace_buffer *buffer)
{
	vfree(buffer->memory);
	xtrace_quota_refund(buffer->payer, buffer->size);
	kfree(buffer);
}

static int rings_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	return xtrace_buffer_mmap(file->private_data, vma);
}

static int rings_file_release(struct inode *inode, struct file *file)
{
	free_buffer(file->private_data);
	return 0;
}

/* The target maps a file of its own, so as not to hold the device open. */
static const struct file_operations rings_file_ops = {
	.owner = THIS_MODULE,
	.mmap = rings_file_mmap,
	.release = rings_file_release,
};

static int fill_buffer(struct xtrace_buffer *buffer)
{
	buffer->memory = __vmalloc(buffer->size, XTRACE_GFP_LARGE);
	if (!buffer->memory)
		return -ENOMEM;
	for (u32 cpu = 0; cpu < buffer->rings.nr_rings; cpu++) {
		xtrace_ring_init(&buffer->rings, buffer->memory, cpu);
		cond_resched();
	}
	buffer->file = anon_inode_getfile(XTRACE_RINGS_NAME, &rings_file_ops,
					  buffer, O_RDWR);
	return PTR_ERR_OR_ZERO(buffer->file);
}

static struct xtrace_buffer *create_buffer(const struct xtrace_rings *rings,
					   kuid_t payer)
{
	u64 size = round_up(xtrace_rings_size(rings), PAGE_SIZE);
	struct xtrace_buffer *buffer;
	int err;

	err = size > SIZE_MAX / 2 ? -EDQUOT : xtrace_quota_charge(payer, size);
	if (err)
		return ERR_PTR(err);
	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer) {
		xtrace_quota_refund(payer, size);
		return ERR_PTR(-ENOMEM);
	}
	buffer->rings = *rings;
	buffer->size = size;
	buffer->payer = payer;
	mutex_init(&buffer->read_lock);
	spin_lock_init(&buffer->count_lock);

	err = fill_buffer(buffer);
	if (!err)
		return buffer;
	free_buffer(buffer);
	return ERR_PTR(err);
}

/* Cover a range of current->mm with zeroes that a late writer may spoil. */
static int park(unsigned long address, size_t size, unsigned long flags)
{
	struct file *file;
	int err;

	file = shmem_file_setup(XTRACE_PARKED_NAME, size, SHMEM_NORESERVE);
	if (IS_ERR(file))
		return PTR_ERR(file);
	err = xtrace_map_at(file, address, size, PROT_READ | PROT_WRITE, flags);
	fput(file);
	return err;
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

static int map_into_target(void *argument)
{
	struct xtrace_buffer *buffer = argument;
	unsigned long parked = buffer->rings.address, address;

	if (parked && !is_parked(parked, buffer->size))
		return -ESTALE;

	address = vm_mmap(buffer->file, parked, buffer->size,
			  PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_POPULATE | (parked ? MAP_FIXED : 0),
			  0);
	if (IS_ERR_VALUE(address)) {
		/* A MAP_FIXED that fails may leave a hole. */
		if (parked)
			park(parked, buffer->size, MAP_FIXED_NOREPLACE);
		return (long)address;
	}
	buffer->rings.address = address;
	buffer->must_park = parked;
	return 0;
}

int xtrace_map_rings(struct xtrace_attachment *attachment,
		     struct xtrace_map_rings *request)
{
	struct xtrace_rings rings = {
		.protocol = request->protocol,
		.nr_rings = request->nr_rings,
		.ring_size = request->ring_size,
		.seed = get_random_u64(),
		.address = request->address,
	};
	struct xtrace_buffer *buffer;
	int err;

	if (!xtrace_rings_valid(&rings) || request->watermark > rings.ring_size)
		return -EINVAL;
	if (attachment->buffer)
		return -EEXIST;

	buffer = create_buffer(&rings, attachment->payer);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	buffer->watermark = request->watermark;
	err = xtrace_remote_call(attachment->mm, map_into_target, buffer);
	if (err) {
		fput(buffer->file);
		return err;
	}

	request->address = buffer->rings.address;
	request->map_size = buffer->size;
	WRITE_ONCE(attachment->charged, attachment->charged + buffer->size);
	/* Pairs with the acquire in xtrace_buffer_of(). */
	smp_store_release(&attachment->buffer, buffer);
	return 0;
}

/* Heads wrap, so the timer calls this often enough to see every lap. */
void xtrace_buffer_count(struct xtrace_buffer *buffer, u64 *bytes, u64 *lost)
{
	u32 heads = 0;

	*lost = 0;
	spin_lock_bh(&buffer->count_lock);
	for (u32 cpu = 0; cpu < buffer->rings.nr_rings; cpu++) {
		struct xtrace_ring *ring;

		ring = xtrace_ring_at(&buffer->rings, buffer->memory, cpu);
		heads += READ_ONCE(ring->head);
		*lost += READ_ONCE(ring->lost);
	}
	/* An atomic writer may set its head back for a moment. */
	if ((s32)(heads - buffer->heads) > 0) {
		buffer->bytes += heads - buffer->heads;
		buffer->heads = heads;
	}
	*bytes = buffer->bytes;
	spin_unlock_bh(&buffer->count_lock);
}

/* Move [*start, *end) on to the next mapping of @file, if there is one. */
static bool next_mapping(struct file *file, unsigned long *start,
			 unsigned long *end)
{
	VMA_ITERATOR(iterator, current->mm, *end);
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	for_each_vma(iterator, vma) {
		if (vma->vm_file == file) {
			*start = vma->vm_start;
			*end = vma->vm_end;
			break;
		}
	}
	mmap_read_unlock(current->mm);
	return vma;
}

/* What the target has split or moved, it may go on using: park that too. */
static int unmap_from_target(void *argument)
{
	struct xtrace_buffer *buffer = argument;
	unsigned long start, end = 0;

	while (next_mapping(buffer->file, &start, &end)) {
		if (!buffer->must_park && start == buffer->rings.address &&
		    end - start == buffer->size)
			vm_munmap(start, end - start);
		else if (park(start, end - start, MAP_FIXED))
			park(start, end - start, MAP_FIXED);
	}
	return 0;
}

/*
 * Take the rings out of @mm, whose control pages are disarmed. If that fails,
 * they stay until it exits.
 */
void xtrace_buffer_withdraw(struct xtrace_buffer *buffer, struct mm_struct *mm)
{
	xtrace_fence_writers(mm);
	xtrace_remote_call(mm, unmap_from_target, buffer);
}
