// SPDX-License-Identifier: GPL-2.0-only
/*
 * Putting an arena into a target, and switching its control page. No part of it
 * refers to the module, which may be unloaded while the process lives on.
 */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/mman.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "kmod/kmod.h"

struct installation {
	struct xtrace_object *object;
	/* The target's, which its security policy goes by. */
	const struct cred *cred;
	u8 code[XTRACE_CODE_SIZE];
	u8 found[XTRACE_CODE_SIZE];
};

/* It gets the label that a memfd of the target's would. */
static struct file *create_code_file(struct installation *installation)
{
	const struct cred *own = override_creds(installation->cred);
	struct file *file;
	loff_t position = 0;
	ssize_t written = 0;

	file = xtrace_blank_file(XTRACE_ARENA_NAME, XTRACE_ARENA_CONTROL);
	if (!IS_ERR(file))
		written = kernel_write(file, installation->code,
				       XTRACE_CODE_SIZE, &position);
	revert_creds(own);
	if (IS_ERR(file) || written == XTRACE_CODE_SIZE)
		return file;
	fput(file);
	return ERR_PTR(written == -EACCES ? -EACCES : -ENOMEM);
}

/* The target gets no executable memory that it could not have mapped itself. */
static int map_code(struct installation *installation, struct file *file,
		    unsigned long address, size_t size)
{
	const struct cred *own = override_creds(installation->cred);
	int err = xtrace_map_at(file, address, size, PROT_READ | PROT_EXEC);

	revert_creds(own);
	/* The policy has agreed, but after mlockall() this takes CAP_IPC_LOCK. */
	if (err == -EAGAIN)
		err = xtrace_map_at(file, address, size, PROT_READ | PROT_EXEC);
	return err;
}

static int pin_control(struct xtrace_object *object, struct mm_struct *mm)
{
	unsigned long address = object->arena.address + XTRACE_ARENA_CONTROL;
	struct vm_area_struct *vma;
	struct page *page;
	long got = -ESTALE;

	mmap_write_lock(mm);
	vma = vma_lookup(mm, address);
	if (vma && xtrace_vma_is_anonymous(vma, VM_WRITE) &&
	    vma->vm_start == address &&
	    vma->vm_end == address + XTRACE_ARENA_PAGE) {
		vm_flags_set(vma, VM_WIPEONFORK);
		got = 0;
	}
	mmap_write_downgrade(mm);
	if (!got)
		got = pin_user_pages_remote(mm, address, 1,
					    FOLL_WRITE | FOLL_LONGTERM, &page,
					    NULL);
	mmap_read_unlock(mm);

	if (got != 1)
		return got ?: -EIO;
	object->control = page;
	return 0;
}

/*
 * The code comes last: a child that is born meanwhile finds all or nothing. No
 * part replaces a mapping, since the target could take the hole that a failure
 * leaves, and lose its memory when we clean up.
 */
static int create_arena(void *argument)
{
	struct installation *installation = argument;
	struct xtrace_object *object = installation->object;
	unsigned long start = object->arena.address;
	unsigned long control = start + XTRACE_ARENA_CONTROL;
	unsigned long stubs = start + XTRACE_ARENA_STUBS;
	unsigned long end = start + object->arena.header.size;
	struct file *code;
	int err;

	code = create_code_file(installation);
	if (IS_ERR(code))
		return PTR_ERR(code);

	err = map_code(installation, NULL, stubs, end - stubs);
	if (err)
		goto put_code;
	err = xtrace_map_at(NULL, control, stubs - control,
			    PROT_READ | PROT_WRITE);
	if (err) {
		vm_munmap(stubs, end - stubs);
		goto put_code;
	}
	err = pin_control(object, current->mm);
	if (!err && xtrace_arena_has_detours(&object->arena))
		err = xtrace_text_fill(object, current->mm);
	if (!err)
		err = map_code(installation, code, start, control - start);
	if (err)
		vm_munmap(control, end - control);
put_code:
	fput(code);
	return err;
}

static bool has_arena_mappings(struct xtrace_arena *arena, struct mm_struct *mm)
{
	unsigned long address = arena->address + XTRACE_ARENA_STUBS;
	struct vm_area_struct *vma = vma_lookup(mm, arena->address);

	if (!vma || !xtrace_vma_is_named(vma, XTRACE_ARENA_NAME) ||
	    (vma->vm_flags & (VM_EXEC | VM_WRITE | VM_MAYSHARE)) != VM_EXEC)
		return false;

	for (; address < arena->address + arena->header.size;
	     address = vma->vm_end) {
		vma = vma_lookup(mm, address);
		if (!vma || !xtrace_vma_is_anonymous(vma, VM_EXEC))
			return false;
	}
	return true;
}

static bool arena_holds(struct installation *installation, u64 offset,
			const void *wanted, size_t size)
{
	u8 __user *from = u64_to_user_ptr(installation->object->arena.address);

	for (size_t done = 0, part; done < size; done += part) {
		part = min(size - done, sizeof(installation->found));
		if (copy_from_user(installation->found, from + offset + done,
				   part) ||
		    memcmp(installation->found, wanted + done, part))
			return false;
		cond_resched();
	}
	return true;
}

static bool has_detours(struct installation *installation)
{
	struct xtrace_arena *arena = &installation->object->arena;

	return arena_holds(installation, XTRACE_ARENA_STUBS, arena->stubs,
			   arena->stubs_size) &&
	       arena_holds(installation, xtrace_arena_table(&arena->header),
			   arena->detours,
			   arena->header.nr_detours * sizeof(*arena->detours));
}

static int adopt_arena(void *argument)
{
	struct installation *installation = argument;
	struct xtrace_object *object = installation->object;
	struct mm_struct *mm = current->mm;
	bool plausible;

	mmap_read_lock(mm);
	plausible = has_arena_mappings(&object->arena, mm);
	mmap_read_unlock(mm);

	if (!plausible ||
	    copy_from_user(installation->found,
			   u64_to_user_ptr(object->arena.address),
			   XTRACE_CODE_SIZE) ||
	    !xtrace_arena_code_matches(installation->found, installation->code))
		return -ESTALE;
	if (object->arena.stubs && !has_detours(installation))
		return -ESTALE;
	return pin_control(object, mm);
}

/* Whether arming it for @rings will change nothing but addresses. */
static bool is_armed_alike(struct xtrace_control *control,
			   const struct xtrace_rings *rings)
{
	struct xtrace_control wanted;

	if (!rings || !rings->is_shared)
		return false;
	xtrace_control_init(&wanted, rings);
	return READ_ONCE(control->seed) == wanted.seed &&
	       READ_ONCE(control->nr_rings) == wanted.nr_rings &&
	       READ_ONCE(control->mask) == wanted.mask &&
	       READ_ONCE(control->nr_sites) == wanted.nr_sites;
}

/*
 * Take over from whoever used the arena last, however they ended. A child that has
 * armed itself for its family's rings goes on recording.
 */
static void inherit(struct xtrace_object *object,
		    struct xtrace_attachment *attachment)
{
	struct xtrace_control *control = kmap_local_page(object->control);
	bool must_disarm = READ_ONCE(control->nr_rings) &&
			   !is_armed_alike(control, xtrace_rings_of(attachment));

	object->earlier_strays = READ_ONCE(control->strays);
	kunmap_local(control);

	if (must_disarm) {
		xtrace_control_disarm(object);
		xtrace_fence_writers(attachment->mm);
	}
	for (u32 i = 0; i < xtrace_arena_sites(&object->arena); i++)
		object->arena.sites[i].touched = true;
}

/* Sets @object->control, perhaps also when it fails. */
int xtrace_arena_install(struct xtrace_object *object,
			 struct xtrace_attachment *attachment, bool reuse)
{
	struct installation *installation;
	int err = -ESRCH;

	installation = kvmalloc(sizeof(*installation), GFP_KERNEL);
	if (!installation)
		return -ENOMEM;
	installation->object = object;
	xtrace_arena_render(&object->arena, installation->code);

	installation->cred = xtrace_get_target_cred(attachment);
	if (installation->cred)
		err = xtrace_remote_call(attachment->mm,
					 reuse ? adopt_arena : create_arena,
					 installation);
	put_cred(installation->cred);
	kvfree(installation);
	if (!err && reuse)
		inherit(object, attachment);
	return err;
}

static void describe_control(struct xtrace_control *control,
			     struct xtrace_attachment *attachment)
{
	struct pid_namespace *ns = ns_of_pid(attachment->tracer);

	xtrace_control_init(control, xtrace_rings_of(attachment));
	control->owner_pid = pid_nr_ns(attachment->tracer, ns);
	control->owner_namespace = ns->ns.inum;
}

/* Let children arm themselves. The lock keeps a fork from copying half of it. */
int xtrace_arena_set_template(struct xtrace_object *object,
			      struct xtrace_attachment *attachment)
{
	unsigned long address = object->arena.address;
	struct mm_struct *mm = attachment->mm;
	struct xtrace_control template;
	struct vm_area_struct *vma;
	struct page *page;
	long got = -ESTALE;

	describe_control(&template, attachment);
	if (mmap_read_lock_killable(mm))
		return -EINTR;
	vma = vma_lookup(mm, address);
	if (vma && xtrace_vma_copies_on_write(vma) &&
	    xtrace_vma_is_named(vma, XTRACE_ARENA_NAME))
		got = pin_user_pages_remote(mm, address, 1,
					    FOLL_FORCE | FOLL_WRITE, &page, NULL);
	if (got == 1) {
		memcpy_to_page(page, XTRACE_ARENA_TEMPLATE, (char *)&template,
			       XTRACE_TEMPLATE_SIZE);
		unpin_user_pages_dirty_lock(&page, 1, true);
	}
	mmap_read_unlock(mm);
	if (got != 1)
		return got ?: -EIO;
	return 0;
}

void xtrace_control_arm(struct xtrace_object *object,
			struct xtrace_attachment *attachment)
{
	struct xtrace_control *control, armed;

	describe_control(&armed, attachment);
	control = kmap_local_page(object->control);
	WRITE_ONCE(control->seed, armed.seed);
	WRITE_ONCE(control->process_id, armed.process_id);
	WRITE_ONCE(control->home, armed.home);
	/* Pairs with the atomic writers' second load of the seed. */
	smp_wmb();
	WRITE_ONCE(control->roster, armed.roster);
	WRITE_ONCE(control->sites, armed.sites);
	WRITE_ONCE(control->rings, armed.rings);
	control->mask = armed.mask;
	control->stride = armed.stride;
	control->nr_sites = armed.nr_sites;
	control->owner_pid = armed.owner_pid;
	control->owner_namespace = armed.owner_namespace;
	/* Pairs with the writers' load of nr_rings, before the other fields. */
	smp_store_release(&control->nr_rings, armed.nr_rings);
	kunmap_local(control);
}

void xtrace_control_disarm(struct xtrace_object *object)
{
	struct xtrace_control *control = kmap_local_page(object->control);

	WRITE_ONCE(control->nr_rings, 0);
	kunmap_local(control);
}

u64 xtrace_control_strays(struct xtrace_object *object)
{
	struct xtrace_control *control = kmap_local_page(object->control);
	u64 strays = READ_ONCE(control->strays);

	kunmap_local(control);
	return strays - min(strays, object->earlier_strays);
}
