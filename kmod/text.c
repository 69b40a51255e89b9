// SPDX-License-Identifier: GPL-2.0-only
/*
 * The patch engine's way into a target. Writes break copy-on-write as a
 * debugger's do, so they reach neither the file nor another process. The
 * mmap_lock is held from the check of a mapping to the last store into it.
 */
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/smp.h>

#include "kmod/cpu.h"
#include "kmod/kmod.h"

#define NR_WINDOWS 16
/* The target's mmap() and fork() wait for no more sleds than this. */
#define SLEDS_PER_LOCK 256
#define FILL_PER_LOCK  SZ_64K
/* How many mappings an anonymous copy of code may consist of. */
#define MAX_MOVED_PARTS 8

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
	return vma && vma->vm_file && xtrace_vma_copies_on_write(vma) &&
	       !(vma->vm_flags & (VM_SPECIAL | VM_HUGETLB));
}

/*
 * The mapping that says whose code @vma holds. To get huge pages, a program may
 * replace a file's code with an anonymous copy, and the rest of the file follows.
 */
static struct vm_area_struct *origin_of(struct vm_area_struct *vma)
{
	if (!vma || !vma_is_anonymous(vma))
		return vma;
	for (int i = 0; i < MAX_MOVED_PARTS && vma && vma_is_anonymous(vma); i++)
		vma = find_vma(vma->vm_mm, vma->vm_end);
	return is_private_file(vma) && vma->vm_pgoff ? vma : NULL;
}

/* VM_EXEC is not asked for: text must be restored under any mprotect(). */
static bool is_text_of(struct xtrace_object *object, struct vm_area_struct *vma)
{
	struct vm_area_struct *origin = origin_of(vma);

	if (!is_private_file(origin) ||
	    file_inode(origin->vm_file) != file_inode(object->file))
		return false;
	if (origin != vma)
		return true;
	for (unsigned int i = 0; i < object->nr_biases; i++)
		if (object->biases[i] == bias_of(vma))
			return true;
	return false;
}

static int learn_mapping(struct xtrace_object *object,
			 struct vm_area_struct *vma, u64 inode)
{
	struct vm_area_struct *origin = origin_of(vma);

	if (!is_private_file(origin) || !(vma->vm_flags & VM_EXEC) ||
	    file_user_inode(origin->vm_file)->i_ino != inode)
		return -ENXIO;

	if (!object->file)
		object->file = get_file(origin->vm_file);
	if (is_text_of(object, vma))
		return 0;
	if (object->nr_biases == XTRACE_MAX_SEGMENTS)
		return -E2BIG;
	object->biases[object->nr_biases++] = bias_of(vma);
	return is_text_of(object, vma) ? 0 : -ENXIO;
}

/* Check that every sled or detour is in the code of the file @inode, and note where. */
int xtrace_text_locate(struct xtrace_object *object, struct mm_struct *mm,
		       u64 inode)
{
	struct xtrace_arena *arena = &object->arena;
	u64 checked = 0;
	int err;

	err = mmap_read_lock_killable(mm);
	if (err)
		return err;

	for (u32 i = 0; i < xtrace_arena_spans(arena) && !err; i++) {
		struct xtrace_span span = xtrace_arena_span(arena, i);

		while (checked < span.end && !err) {
			struct vm_area_struct *vma;

			vma = vma_lookup(mm, max(checked, span.start));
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

static int lock_for_reading(struct remote_text *remote)
{
	if (!remote->locked && mmap_read_lock_killable(remote->mm))
		return -EINTR;
	remote->locked = true;
	return 0;
}

/* The page is pinned for a @write, and else only referenced. */
static int get_text_page(struct mm_struct *mm, unsigned long address, bool write,
			 struct page **page)
{
	long got;

	if (write)
		got = pin_user_pages_remote(mm, address, 1,
					    FOLL_FORCE | FOLL_WRITE, page, NULL);
	else
		got = get_user_pages_remote(mm, address, 1, FOLL_FORCE, page,
					    NULL);
	/* Past the end of a file that has been cut short. */
	if (got == -EFAULT)
		return -ENXIO;
	if (got != 1)
		return got ?: -EIO;
	return 0;
}

static int open_window(struct remote_text *remote, struct window *window,
		       unsigned long address, bool write)
{
	struct page *page;
	int err;

	close_window(window);
	err = lock_for_reading(remote);
	if (err)
		return err;
	if (!is_ours(remote, address))
		return -ENXIO;
	err = get_text_page(remote->mm, address, write, &page);
	if (!err)
		*window = (struct window){ address, page, write };
	return err;
}

/* Threads are running this code, so no unit may be torn. */
void xtrace_store_code(struct page *page, size_t offset, const u8 *from,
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
			xtrace_store_code(window->page, offset, from + done,
					  part);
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

void xtrace_sync_cpus(struct mm_struct *mm)
{
	/* Pairs with switch_mm(), which serialises a CPU that we miss. */
	smp_mb();
	on_each_cpu_mask(xtrace_cpus_of(mm), xtrace_cpu_refetch, NULL, true);
}

static int text_sync(struct xtrace_text *text)
{
	struct remote_text *remote = to_remote(text);

	let_go(remote);
	xtrace_sync_cpus(remote->mm);
	return 0;
}

static int text_peek(struct xtrace_text *text, u64 address, void *bytes,
		     size_t size)
{
	struct remote_text *remote = to_remote(text);
	int err = lock_for_reading(remote);

	for (size_t done = 0, part; done < size && !err; done += part) {
		struct vm_area_struct *vma;
		struct page *page;

		vma = vma_lookup(remote->mm, address + done);
		if (!vma || !xtrace_vma_is_anonymous(vma, VM_EXEC))
			return -ENXIO;
		err = get_text_page(remote->mm, address + done, false, &page);
		if (err)
			return err;
		part = min_t(size_t, size - done,
			     PAGE_SIZE - offset_in_page(address + done));
		memcpy_from_page(bytes + done, page,
				 offset_in_page(address + done), part);
		put_page(page);
	}
	return err;
}

static bool shares_page(const struct xtrace_poke *poke, u32 index)
{
	return index && !((poke->changes[index].address ^
			   poke->changes[index - 1].address) >> PAGE_SHIFT);
}

static void unpin_changes(struct xtrace_poke *poke)
{
	for (u32 i = 0; i < poke->count; i++)
		if (poke->pages[i] && !shares_page(poke, i))
			unpin_user_pages_dirty_lock(&poke->pages[i], 1, true);
}

/* Raises the poke's count to as many of @count as it has dealt with. */
static int pin_changes(struct remote_text *remote, u32 count)
{
	struct xtrace_poke *poke = remote->object->poke;

	for (poke->count = 0; poke->count < count; poke->count++) {
		struct xtrace_change *change = &poke->changes[poke->count];
		struct page **page = &poke->pages[poke->count];
		int err = 0;

		*page = NULL;
		if (shares_page(poke, poke->count))
			*page = page[-1];
		else if (is_ours(remote, change->address))
			err = get_text_page(remote->mm, change->address, true,
					    page);
		if (err && err != -ENXIO)
			return err;
		change->missed = !*page;
	}
	return 0;
}

/* The engine has just read these pages, so the process waits for no disk. */
static int text_replace(struct xtrace_text *text, struct xtrace_change *changes,
			u32 count)
{
	struct remote_text *remote = to_remote(text);
	int err;

	let_go(remote);
	if (mmap_write_lock_killable(remote->mm))
		return -EINTR;
	err = pin_changes(remote, count);
	if (err)
		mmap_write_unlock(remote->mm);
	else
		xtrace_poke_and_unlock(remote->object->poke);
	unpin_changes(remote->object->poke);
	return err;
}

static const struct xtrace_text_ops text_ops = {
	.read = text_read,
	.write = text_write,
	.pause = text_pause,
	.sync = text_sync,
	.replace = text_replace,
	.peek = text_peek,
};

static void open_remote(struct remote_text *remote, struct xtrace_object *object,
			struct mm_struct *mm)
{
	*remote = (struct remote_text){
		.text.ops = &text_ops,
		.object = object,
		.mm = mm,
	};
}

static int fill(struct remote_text *remote, u64 offset, const void *bytes,
		size_t size)
{
	u64 address = remote->object->arena.address + offset;
	int err = 0;

	for (size_t done = 0, part; done < size && !err; done += part) {
		part = min_t(size_t, size - done, FILL_PER_LOCK);
		err = text_write(&remote->text, address + done, bytes + done,
				 part);
		let_go(remote);
		cond_resched();
	}
	return err;
}

/* Write the stubs and the table of @object's detours into its new arena. */
int xtrace_text_fill(struct xtrace_object *object, struct mm_struct *mm)
{
	struct xtrace_arena *arena = &object->arena;
	struct remote_text remote;
	int err;

	open_remote(&remote, object, mm);
	err = fill(&remote, XTRACE_ARENA_STUBS, arena->stubs, arena->stubs_size);
	if (!err)
		err = fill(&remote, xtrace_arena_table(&arena->header),
			   arena->detours,
			   arena->header.nr_detours * sizeof(*arena->detours));
	xtrace_sync_cpus(mm);
	return err;
}

/* Carry out what has been requested of @object's sleds or groups. */
int xtrace_text_apply(struct xtrace_object *object,
		      struct xtrace_attachment *attachment)
{
	struct remote_text remote;
	int err;

	open_remote(&remote, object, attachment->mm);
	if (object->poke) {
		object->poke->mm = attachment->mm;
		remote.text.changes = object->poke->changes;
		remote.text.traps_are_uprobes =
			xtrace_traps_are_uprobes(attachment);
	}
	err = xtrace_patch_apply(&object->arena, &remote.text);
	let_go(&remote);
	return err;
}

/* As xtrace_detours_yield(). */
int xtrace_text_yield(struct xtrace_object *object,
		      struct xtrace_attachment *attachment)
{
	struct remote_text remote;
	int result;

	open_remote(&remote, object, attachment->mm);
	remote.text.traps_are_uprobes = xtrace_traps_are_uprobes(attachment);
	result = xtrace_detours_yield(&object->arena, &remote.text);
	let_go(&remote);
	return result;
}
