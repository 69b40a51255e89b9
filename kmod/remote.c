// SPDX-License-Identifier: GPL-2.0-only
/* Acting on another process's address space, without stopping the process. */
#include <linux/kthread.h>
#include <linux/mman.h>
#include <linux/shmem_fs.h>
#include <linux/smp.h>

#include "kmod/cpu.h"
#include "kmod/kmod.h"

struct remote_call {
	struct work_struct work;
	struct mm_struct *mm;
	int (*function)(void *argument);
	void *argument;
	int result;
};

static struct workqueue_struct *remote_queue;

int __init xtrace_remote_init(void)
{
	remote_queue = alloc_workqueue("xtrace-remote", WQ_UNBOUND, 0);
	return remote_queue ? 0 : -ENOMEM;
}

void xtrace_remote_exit(void)
{
	destroy_workqueue(remote_queue);
}

static void run_call(struct work_struct *work)
{
	struct remote_call *call = container_of(work, struct remote_call, work);

	kthread_use_mm(call->mm);
	call->result = call->function(call->argument);
	kthread_unuse_mm(call->mm);
}

/* Run @function with @mm, which the caller keeps alive, as current->mm. */
int xtrace_remote_call(struct mm_struct *mm, int (*function)(void *),
		       void *argument)
{
	struct remote_call call = {
		.mm = mm,
		.function = function,
		.argument = argument,
	};

	INIT_WORK_ONSTACK(&call.work, run_call);
	queue_work(remote_queue, &call.work);
	flush_work(&call.work);
	destroy_work_on_stack(&call.work);
	return call.result;
}

/*
 * It is reserved, or strict overcommit could answer a late writer with SIGBUS.
 * shmem says ENOSPC when it has no memory for an inode.
 */
struct file *xtrace_blank_file(const char *name, size_t size)
{
	struct file *file = shmem_file_setup(name, size, SHMEM_RESERVE);

	return file == ERR_PTR(-ENOSPC) ? ERR_PTR(-ENOMEM) : file;
}

/* mlockall() passes over VM_DONTEXPAND, as it does over the vDSO. */
void xtrace_exempt_from_locking(unsigned long address, size_t size)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;

	mmap_write_lock(mm);
	vma = find_exact_vma(mm, address, address + size);
	if (vma) {
		if (vma->vm_flags & VM_LOCKED)
			mm->locked_vm -= vma_pages(vma);
		vm_flags_clear(vma, VM_LOCKED | VM_LOCKONFAULT);
		vm_flags_set(vma, VM_DONTEXPAND);
	}
	mmap_write_unlock(mm);
}

/* A private mapping in current->mm, where there is none yet. */
int xtrace_map_at(struct file *file, unsigned long address, size_t size,
		  unsigned long protection)
{
	unsigned long flags = MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED_NOREPLACE;

	address = vm_mmap(file, address, size, protection,
			  flags | (file ? 0 : MAP_ANONYMOUS), 0);
	if (IS_ERR_VALUE(address))
		return (long)address;
	xtrace_exempt_from_locking(address, size);
	return 0;
}

bool xtrace_vma_copies_on_write(struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_MAYWRITE | VM_MAYSHARE)) == VM_MAYWRITE;
}

/* Whether it is private memory that allows reading and exactly @access. */
bool xtrace_vma_is_anonymous(struct vm_area_struct *vma, vm_flags_t access)
{
	return vma_is_anonymous(vma) &&
	       (vma->vm_flags & (VM_ACCESS_FLAGS | VM_MAYSHARE)) ==
		       (VM_READ | access);
}

/* The ptrace backend's files have a prefix: they are memfds. */
bool xtrace_file_is_named(struct file *file, const char *name)
{
	struct name_snapshot snapshot;
	bool named;

	take_dentry_name_snapshot(&snapshot, file->f_path.dentry);
	named = strstr(snapshot.name.name, name);
	release_dentry_name_snapshot(&snapshot);
	return named;
}

bool xtrace_vma_is_named(struct vm_area_struct *vma, const char *name)
{
	return vma->vm_file && xtrace_file_is_named(vma->vm_file, name);
}

static void abort_section(void *mm)
{
	if (current->mm == mm)
		rseq_sched_switch_event(current);
}

/*
 * Abort every rseq section that is open in @mm, as membarrier() does. A thread
 * that is not running has been preempted, which does the same.
 */
void xtrace_fence_writers(struct mm_struct *mm)
{
	/* Pairs with switch_mm(): a CPU that we miss sees what we disarmed. */
	smp_mb();
	on_each_cpu_mask(xtrace_cpus_of(mm), abort_section, mm, true);
}
