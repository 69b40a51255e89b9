// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/futex.h>
#include <unistd.h>

#include "ctl/backend/ptrace/mappings.h"
#include "ctl/backend/ptrace/swap.h"
#include "ctl/util/error.h"
#include "trampolines/jump.h"
#include "uprobe.h"

#define WHAT "switch detours"

#define PAGEMAP_FILE	(UINT64_C(1) << 61)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)

/* How many of the engine's pages are copied at a time. */
#define FILL_STEP 64

/* A script's calls, where some depend on a condition. */
struct script {
	struct system_call calls[MAX_CALLS];
	size_t count;
};

struct swap {
	const struct process *process;
	/* Of real pages. */
	u64 page_size;
	/* The first of the file's mappings of text, and the piece to replace. */
	const struct mapping *first;
	u64 start;
	u64 end;
	/* The new pages, in rising order. */
	struct text_page **pages;
	size_t nr_pages;
	/* The pagemap's entries for the piece. */
	u64 *entries;

	/* The seed, or 0, and whether the first page can do instead. */
	u64 seed;
	bool first_is_private;
	bool first_may_blink;
	bool is_locked;
	/* The marker and the copy behind it. */
	struct remote_mapping room;
	/* How far the copy is written, and how many of ->pages that took. */
	u64 filled;
	size_t nr_filled;
	bool needs_seed;
};

static void add(struct script *script, struct system_call call)
{
	script->calls[script->count++] = call;
}

/* Where the copy has @address of the text. */
static u64 copy_of(const struct swap *swap, u64 address)
{
	return swap->room.address + COPY_MARKER_PAGES * swap->page_size +
	       address - swap->first->start;
}

/* What cannot be read counts as private. */
static void read_pagemap(const struct process *process, u64 address,
			 u64 *entries, size_t count)
{
	int dir __close = process_open_live_thread(process);
	int fd __close = openat(dir, "pagemap", O_RDONLY | O_CLOEXEC);

	for (size_t i = 0; i < count; i++)
		entries[i] = PAGEMAP_PRESENT;
	if (pread64(fd, entries, count * sizeof(*entries),
		    (off64_t)(address / getpagesize() * sizeof(*entries))) < 0)
		return;
}

static bool entry_is_private(u64 entry)
{
	return (entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) &&
	       !(entry & PAGEMAP_FILE);
}

static bool page_is_private(const struct process *process, u64 address)
{
	u64 entry;

	read_pagemap(process, address, &entry, 1);
	return entry_is_private(entry);
}

static bool is_seed(const struct process *process, const struct mapping *copy)
{
	return copy->is_copy && copy->end - copy->start == (u64)getpagesize() &&
	       !page_is_private(process, copy->start);
}

static u64 find_seed(const struct swap *swap, const struct maps *maps)
{
	const struct mapping *first = swap->first;

	vec_for_each(copy, &maps->mappings)
		if (copy->inode == first->inode &&
		    copy->device == first->device &&
		    copy->offset == first->offset &&
		    is_seed(swap->process, copy))
			return copy->start;
	return 0;
}

static bool has_sleds(const struct patching *patching, u64 inode)
{
	map_for_each(slot, &patching->objects) {
		const struct object *object = slot->value;

		if (object->shared->inode == inode &&
		    !xtrace_arena_has_detours(&object->shared->arena))
			return true;
	}
	return false;
}

/* Whether threads could run the file's first page in place of their own. */
static bool first_page_is_plain(const struct swap *swap)
{
	const size_t size = swap->page_size;
	int fd __close = mapping_open(swap->process, swap->first);
	u8 *own __free = xcalloc(2, size), *plain = own + size;

	if (process_read(swap->process, swap->first->start, own, size) ||
	    pread64(fd, plain, size, (off64_t)swap->first->offset) <= 0)
		return false;
	for (size_t i = 0; i < size; i += XTRACE_CODE_UNIT)
		if (memcmp(own + i, plain + i, XTRACE_CODE_UNIT) != 0 &&
		    !is_breakpoint(xtrace_code_word(own + i, sizeof(u32), 0)))
			return false;
	return true;
}

/*
 * Begin with a call that fails if dlclose() has taken the text away. It compares a
 * word, and wakes nobody.
 */
static struct script guarded_script(const struct swap *swap)
{
	const struct text_page *page = swap->pages[0];
	u32 offset = round_down(page->dirty_start, sizeof(u32)), word;
	u64 address = page->address + offset;

	memcpy(&word, page->old + offset, sizeof(word));
	return (struct script){
		{ CALL(futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address,
		       word) },
		1,
	};
}

/* If it fails, the room is given up. */
static int run(struct loan *loan, const struct swap *swap,
	       const struct script *script, u64 room_size)
{
	s64 result = loan_run(loan, script->calls, script->count);
	bool text_is_gone = !loan->nr_done &&
			    (result == -EAGAIN || result == -EFAULT);

	if (result >= 0)
		return 0;
	loan_calls(loan, CALL(munmap, swap->room.address, room_size));
	return text_is_gone ? -ESTALE : (int)result;
}

/* No file has this code, so its copy starts blank. The program wanted huge pages. */
static int map_blank_copy(struct loan *loan, const struct swap *swap)
{
	struct script script = guarded_script(swap);
	u64 copy = copy_of(swap, swap->start), size = swap->end - swap->start;
	int err;

	add(&script, CALL(mmap, copy, size, PROT_READ | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	err = run(loan, swap, &script, swap->room.size);
	if (!err)
		loan_calls(loan, CALL(madvise, copy, size, MADV_HUGEPAGE));
	return err;
}

/* MREMAP_DONTUNMAP would unlock the whole text, and copy the lock to the clone. */
static int clone_text(struct loan *loan, void *context)
{
	const u64 clone = MOVE_TO | MREMAP_DONTUNMAP;
	const struct thread_status *status = &loan->choice.thread.status;
	struct swap *swap = context;
	struct script script = guarded_script(swap);
	u64 source = swap->seed ?: swap->first->start, one = swap->page_size;
	u64 spare;
	int err;

	if (swap->first_is_private && !swap->first_may_blink &&
	    status->nr_threads > 1) {
		loan->refusal =
			"something else has changed the first page of the code";
		return -EPERM;
	}
	swap->is_locked = status->locked_kb &&
			  loan_calls(loan, CALL(madvise, swap->start, one,
						MADV_COLD)) == -EINVAL;
	err = remote_map(loan, &swap->room);
	if (err)
		return err;
	if (swap->first->is_moved)
		return map_blank_copy(loan, swap);

	spare = copy_of(swap, swap->end);
	if (swap->is_locked && !swap->seed)
		add(&script, CALL(munlock, source, one));
	add(&script, CALL(mremap, source, one, one, clone, spare));
	if (swap->first_is_private)
		add(&script, CALL(mremap, spare, one, one, clone, source));
	if (swap->is_locked && !swap->seed)
		add(&script, CALL(mlock, source, one));
	add(&script, CALL(mremap, spare, one, swap->end - swap->first->start,
			  MOVE_TO, copy_of(swap, swap->first->start)));
	return run(loan, swap, &script, swap->room.size);
}

static int compare_pages(const void *a, const void *b)
{
	return cmp_int((*(struct text_page *const *)a)->address,
		       (*(struct text_page *const *)b)->address);
}

/* A page that is the file's again is left unwritten, and takes no memory. */
static int fill_page(const struct process *process, struct swap *swap,
		     u64 address, const struct text_page *page)
{
	u64 entry = swap->entries[(address - swap->start) / swap->page_size];
	u8 own[TEXT_PAGE], plain[TEXT_PAGE];
	const u8 *wanted = page ? page->bytes : own;

	if (!page && !entry_is_private(entry))
		return 0;
	if (process_read(process, address, own, TEXT_PAGE) ||
	    (page && memcmp(own, page->old, TEXT_PAGE) != 0) ||
	    process_read(process, copy_of(swap, address), plain, TEXT_PAGE))
		return -ESTALE;
	if (!memcmp(wanted, plain, TEXT_PAGE))
		return 0;
	swap->needs_seed |= !swap->first->is_moved &&
			    address - swap->first->start < swap->page_size;
	return process_write(process, copy_of(swap, address), wanted,
			     TEXT_PAGE);
}

static int fill_some(const struct process *process, void *context)
{
	struct swap *swap = context;

	for (int i = 0; i < FILL_STEP && swap->filled < swap->end; i++) {
		bool is_new = swap->nr_filled < swap->nr_pages &&
			      swap->pages[swap->nr_filled]->address ==
				      swap->filled;
		int err =
			fill_page(process, swap, swap->filled,
				  is_new ? swap->pages[swap->nr_filled] : NULL);

		if (err)
			return err;
		swap->filled += TEXT_PAGE;
		swap->nr_filled += is_new;
	}
	return 0;
}

static int swap_text(struct loan *loan, void *context)
{
	struct swap *swap = context;
	struct script script = guarded_script(swap);
	u64 seed_size = (COPY_MARKER_PAGES + 1) * swap->page_size;
	u64 room_size = copy_of(swap, swap->end) - swap->room.address;
	u64 kept = swap->needs_seed ? seed_size : 0;
	u64 size = swap->end - swap->start;
	int err;

	/* The copy's mapping stays, so that no other can come into the room. */
	add(&script, CALL(mremap, copy_of(swap, swap->start), size, size,
			  MOVE_TO | MREMAP_DONTUNMAP, swap->start));
	if (kept < room_size)
		add(&script,
		    CALL(munmap, swap->room.address + kept, room_size - kept));
	if (swap->seed && swap->start == swap->first->start)
		add(&script,
		    CALL(munmap, swap->seed + swap->page_size - seed_size,
			 seed_size));
	err = run(loan, swap, &script, room_size);
	if (!err && swap->is_locked)
		loan_calls(loan, CALL(mlock, swap->start, size));
	return err;
}

static const struct mapping *find_first(const struct maps *maps,
					const struct mapping *text)
{
	while (text > maps->mappings.items && text[-1].executable &&
	       !text->is_moved && !text[-1].is_moved &&
	       text[-1].end == text->start && text[-1].inode == text->inode &&
	       text[-1].start - text[-1].offset == text->start - text->offset)
		text--;
	return text;
}

static u64 piece_start(const struct mapping *text, u64 address)
{
	return text->start + round_down(address - text->start, PIECE_SIZE);
}

bool swap_is_one_piece(const struct maps *maps, u64 low, u64 high)
{
	const struct mapping *text = maps_find(maps, low);

	return text && high <= text->end &&
	       high - piece_start(text, low) <= PIECE_SIZE;
}

/* Plan the swap of the piece that the first of @swap->pages is in. */
static void plan(struct swap *swap, const struct patching *patching,
		 const struct mapping *text, size_t count)
{
	const struct mapping *first = find_first(&patching->maps, text);

	swap->first = first;
	swap->start = piece_start(text, swap->pages[0]->address);
	swap->end = min(text->end, swap->start + PIECE_SIZE);
	swap->filled = swap->start;
	while (swap->nr_pages < count &&
	       swap->pages[swap->nr_pages]->address < swap->end)
		swap->nr_pages++;

	swap->seed = first->is_moved ? 0 : find_seed(swap, &patching->maps);
	swap->first_is_private = !swap->seed && !first->is_moved &&
				 page_is_private(swap->process, first->start);
	swap->first_may_blink = swap->first_is_private &&
				(has_sleds(patching, first->inode) ||
				 first_page_is_plain(swap));
	swap->room = (struct remote_mapping){
		.name = XTRACE_COPY_NAME,
		.size = (COPY_MARKER_PAGES + 1) * swap->page_size + swap->end -
			first->start,
		.flags = UNSHARED,
		.is_inherited = true,
		.file = -1,
	};
}

static int swap_piece(struct lender *lender, struct swap *swap)
{
	size_t count = (swap->end - swap->start) / swap->page_size;
	u64 *entries __free = xcalloc(count, sizeof(*entries));
	int err = borrow(lender, BORROW_PATIENCE_NS, WHAT, clone_text, swap);

	close_variable(&swap->room.file);
	if (err)
		return err;
	read_pagemap(swap->process, swap->start, entries, count);
	swap->entries = entries;
	while (!err && swap->filled < swap->end)
		err = lender_write(lender, fill_some, swap);
	if (err == -ESTALE || err == -ESRCH)
		return err;
	if (err)
		return fail(err, "cannot write a copy of process %d's code: %s",
			    swap->process->pid, strerror(-err));
	return borrow(lender, BORROW_PATIENCE_NS, WHAT, swap_text, swap);
}

int swap_pages(struct patching *patching, struct text_page **pages,
	       size_t count)
{
	qsort(pages, count, sizeof(struct text_page *), compare_pages);
	for (size_t done = 0; done < count;) {
		struct swap swap = { .process = patching->lender->process,
				     .page_size = getpagesize(),
				     .pages = pages + done };
		const struct mapping *text =
			maps_find(&patching->maps, pages[done]->address);
		int err;

		if (!text || !text->executable || !text->inode)
			return -ESTALE;
		plan(&swap, patching, text, count - done);
		err = swap_piece(patching->lender, &swap);
		if (err)
			return err;
		done += swap.nr_pages;
		/* Else only the text was replaced, by a mapping just like it. */
		if (!swap.seed && !swap.needs_seed &&
		    text->end - text->start <= PIECE_SIZE)
			continue;
		maps_release(&patching->maps);
		err = patching_read_maps(patching);
		if (err)
			return err;
	}
	return 0;
}

struct leftover {
	const struct mapping *marker;
	u64 end;
};

static int unmap(struct loan *loan, void *context)
{
	const struct leftover *room = context;
	u64 start = room->marker->start;

	if (!remote_is_ours(loan, start, room->marker->end - start))
		return -ESTALE;
	return (int)loan_calls(loan, CALL(munmap, start, room->end - start));
}

int swap_remove_leftovers(struct lender *lender, const struct maps *maps)
{
	int err = 0;

	vec_for_each(marker, &maps->mappings) {
		const struct mapping *copy = maps_find(maps, marker->end);
		struct leftover room = { marker, marker->end };

		if (err || !strstr(marker->path, "/memfd:" XTRACE_COPY_NAME) ||
		    (copy && is_seed(lender->process, copy)))
			continue;
		if (copy && copy->is_copy)
			room.end = copy->end;
		err = borrow(lender, BORROW_PATIENCE_NS,
			     "unmap a copy of the code", unmap, &room);
	}
	return err;
}
