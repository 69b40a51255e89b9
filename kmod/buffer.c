// SPDX-License-Identifier: GPL-2.0-only
/* The rings' memory, and its mapping in the tracer. */
#include <linux/file.h>
#include <linux/random.h>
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
	if (vma->vm_flags & VM_EXEC)
		return -EPERM;

	vm_flags_clear(vma, VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &buffer_vm_ops;
	vma->vm_private_data = buffer;
	return 0;
}

void xtrace_buffer_free(struct xtrace_buffer *buffer)
{
	if (buffer->backing)
		fput(buffer->backing);
	kvfree(buffer->bounce);
	vfree(buffer->memory);
	xtrace_quota_refund(buffer->payer, buffer->size);
	kfree(buffer);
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

	buffer->memory = __vmalloc(size, XTRACE_GFP_LARGE);
	if (!buffer->memory) {
		xtrace_buffer_free(buffer);
		return ERR_PTR(-ENOMEM);
	}
	for (u32 cpu = 0; cpu < rings->nr_rings; cpu++) {
		xtrace_ring_init(rings, buffer->memory, cpu);
		cond_resched();
	}
	return buffer;
}

int xtrace_map_rings(struct xtrace_attachment *attachment,
		     struct xtrace_map_rings *request)
{
	struct xtrace_rings rings = {
		.protocol = request->protocol,
		.nr_rings = request->nr_rings,
		.ring_size = request->ring_size,
		.nr_sites = request->nr_sites,
		.seed = get_random_u64(),
		.address = request->address,
	};
	struct xtrace_buffer *buffer;
	int err;

	if (!xtrace_rings_valid(&rings) || request->watermark > rings.ring_size ||
	    request->reserved)
		return -EINVAL;
	if (xtrace_rings_of(attachment))
		return -EEXIST;

	buffer = create_buffer(&rings, attachment->payer);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	buffer->watermark = request->watermark;
	err = xtrace_insert_rings(buffer, attachment);
	if (err) {
		xtrace_buffer_free(buffer);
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
	for (u32 cpu = 0; cpu < xtrace_rings_in_use(buffer); cpu++) {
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
