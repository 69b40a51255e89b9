// SPDX-License-Identifier: GPL-2.0-or-later
/* The patch engine's view of a target: a write-back cache of its pages. */
#include <linux/membarrier.h>
#include <unistd.h>

#include "ctl/backend/ptrace/object.h"
#include "trampolines/detour.h"
#include "trampolines/patch.h"
#include "trampolines/sled.h"

/* No mapping starts or ends inside one, whatever the size of real pages. */
#define PAGE 4096U

#define CACHE_LINE 64U

/* A thread is interrupted at least this often, by the timer tick. */
#define LONGEST_TICK_US 10000

enum step {
	STORE_GATE,
	STORE_REST,
	STORE_HEAD,
};

struct page {
	u64 address;
	u32 dirty_start;
	u32 dirty_end;
	u8 bytes[PAGE];
};

struct cache {
	struct xtrace_text text;
	struct object *object;
	struct pause *pause;
	bool has_arena;
	/* The text stays where ->pause->maps has it. */
	bool is_steady;
	struct map pages;
	VEC(struct page *) dirty;
	struct xtrace_change changes[XTRACE_MAX_CHANGES];
};

static struct cache *to_cache(struct xtrace_text *text)
{
	return container_of(text, struct cache, text);
}

static bool is_ours(const struct cache *cache, u64 address)
{
	const struct xtrace_arena *arena = &cache->object->shared->arena;

	if (address - arena->address < arena->header.size)
		return cache->has_arena;
	return cache->is_steady &&
	       object_has_text_at(cache->object, &cache->pause->maps, address);
}

static int get_page(struct cache *cache, u64 address, struct page **found)
{
	struct page *page = map_get(&cache->pages, address / PAGE);
	int err;

	*found = page;
	if (page)
		return 0;
	if (!is_ours(cache, address))
		return -ENXIO;

	page = xmalloc(sizeof(*page));
	page->address = round_down(address, PAGE);
	page->dirty_start = PAGE;
	page->dirty_end = 0;
	err = process_read(cache->pause->process, page->address, page->bytes,
			   PAGE);
	if (err) {
		free(page);
		return err == -EFAULT ? -ENXIO : err;
	}
	map_put(&cache->pages, address / PAGE, page);
	*found = page;
	return 0;
}

static int cache_read(struct xtrace_text *text, __u64 address, void *bytes,
		      size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		u32 offset = (address + done) % PAGE;
		struct page *page;
		int err = get_page(to_cache(text), address + done, &page);

		if (err)
			return err;
		part = min(size - done, PAGE - offset);
		memcpy((u8 *)bytes + done, page->bytes + offset, part);
	}
	return 0;
}

static int write_back(struct cache *cache, struct page *page)
{
	u32 start = page->dirty_start, end = page->dirty_end;

	page->dirty_start = PAGE;
	page->dirty_end = 0;
	return process_write(cache->pause->process, page->address + start,
			     page->bytes + start, end - start);
}

/* A debugger may set breakpoints between our sleds, so write only these. */
static int write_through(struct cache *cache, struct page *page, u32 offset,
			 u32 size)
{
	page->dirty_start = offset;
	page->dirty_end = offset + size;
	return write_back(cache, page);
}

static void mark_dirty(struct cache *cache, struct page *page, u32 offset,
		       u32 size)
{
	if (!page->dirty_end)
		vec_push(&cache->dirty, page);
	page->dirty_start = min(page->dirty_start, offset);
	page->dirty_end = max(page->dirty_end, offset + size);
}

static int cache_write(struct xtrace_text *text, __u64 address,
		       const void *bytes, size_t size)
{
	struct cache *cache = to_cache(text);
	int err = 0;

	for (size_t done = 0, part; done < size && !err; done += part) {
		u32 offset = (address + done) % PAGE;
		struct page *page;

		err = get_page(cache, address + done, &page);
		if (err)
			return err;
		part = min(size - done, PAGE - offset);
		memcpy(page->bytes + offset, (const u8 *)bytes + done, part);
		if (cache->pause->held)
			mark_dirty(cache, page, offset, part);
		else
			err = write_through(cache, page, offset, part);
	}
	return err;
}

/* Each CPU takes an interrupt or switches tasks meanwhile, which serialises. */
static void serialise_running_threads(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		usleep(2 * LONGEST_TICK_US);
}

static int cache_sync(struct xtrace_text *text)
{
	struct cache *cache = to_cache(text);
	struct pause *pause = cache->pause;
	bool tight = pause_is_tight(pause);
	int err = 0;

	vec_for_each(page, &cache->dirty)
		err = err ?: write_back(cache, *page);
	cache->dirty.count = 0;
	if (tight)
		return err;

	map_release(&cache->pages, free);
	err = err ?: pause_renew(pause);
	if (!err && !pause->held)
		serialise_running_threads();
	return err;
}

/* The kernel copies two bytes one by one, but four at once. */
static int store_head(struct cache *cache, u64 address, const void *head)
{
	u64 word = min(address, round_up(address + 1, CACHE_LINE) - 4);
	struct page *page;
	int err = get_page(cache, address, &page);

	if (err)
		return err;
	memcpy(page->bytes + address % PAGE, head, XTRACE_GATE_SIZE);
	return write_through(cache, page, word % PAGE, 4);
}

static int take_step(struct cache *cache, const struct xtrace_change *change,
		     enum step step)
{
	const u32 head = XTRACE_GATE_SIZE;

	if (step == STORE_HEAD)
		return store_head(cache, change->address, change->to);
	if (change->size == head)
		return 0;
	if (step == STORE_GATE)
		return store_head(cache, change->address, XTRACE_GATE);
	return cache_write(&cache->text, change->address + head,
			   change->to + head, change->size - head);
}

/*
 * For threads that may wake at any time: close the gate, change what is behind it,
 * and put the new first bytes in its place. A thread that meets a gate spins, so no
 * failure keeps the other changes from being finished.
 */
static int replace_in_steps(struct cache *cache, struct xtrace_change *changes,
			    u32 count)
{
	int err = cache_sync(&cache->text);

	if (err)
		return err;
	for (enum step step = STORE_GATE; step <= STORE_HEAD; step++) {
		int sync_err;

		for (u32 i = 0; i < count; i++)
			if (!changes[i].missed)
				changes[i].missed =
					take_step(cache, &changes[i], step);
		sync_err = cache_sync(&cache->text);
		err = err ?: sync_err;
	}
	return err;
}

/*
 * A page is written whole or not at all, even if we are killed. So while no thread
 * can run, that is all it takes.
 */
static int cache_replace(struct xtrace_text *text,
			 struct xtrace_change *changes, __u32 count)
{
	struct cache *cache = to_cache(text);
	struct pause *pause = cache->pause;
	int err = pause_stop_sleepers(pause);

	if (!err && !pause_is_tight(pause)) {
		if (XTRACE_CODE_UNIT == 1)
			return replace_in_steps(cache, changes, count);
		err = pause_tighten(pause);
	}
	if (err)
		return err == -ESRCH ? err : -EBUSY;

	for (u32 i = 0; i < count && !err; i++)
		err = cache_write(text, changes[i].address, changes[i].to,
				  changes[i].size);
	return err;
}

static int cache_peek(struct xtrace_text *text, __u64 address, void *bytes,
		      size_t size)
{
	return process_read(to_cache(text)->pause->process, address, bytes,
			    size);
}

static const struct xtrace_text_ops cache_ops = {
	.read = cache_read,
	.write = cache_write,
	.sync = cache_sync,
	.replace = cache_replace,
	.peek = cache_peek,
};

static bool sled_has_work(const struct xtrace_site *site,
			  const struct process *process)
{
	u64 bytes;

	if (site->goal != XTRACE_MODE_OFF)
		return site->goal != XTRACE_MODE_KEEP;
	return process_read(process, site->address, &bytes, sizeof(bytes)) ||
	       xtrace_sled_is_live(site->kind, &bytes);
}

static bool detour_has_work(const struct xtrace_detour *detour, u8 goal,
			    const struct process *process)
{
	u8 bytes[sizeof(detour->original)];

	if (goal != XTRACE_MODE_OFF)
		return goal != XTRACE_MODE_KEEP;
	return xtrace_detour_is_live_kind(detour) &&
	       (process_read(process, detour->address, bytes, detour->size) ||
		memcmp(bytes, detour->original, detour->size) != 0);
}

/* Whether anything is to be opened, or anything open closed. */
static bool has_work(const struct object *object, const struct process *process)
{
	const struct xtrace_arena *arena = &object->shared->arena;
	const struct xtrace_detour *detours = arena->detours;
	bool any = false;

	for (u32 i = 0; i < xtrace_arena_spans(arena) && !any; i++) {
		if (xtrace_arena_has_detours(arena))
			any = detour_has_work(
				&detours[i],
				arena->sites[detours[i].group].goal, process);
		else
			any = sled_has_work(&arena->sites[i], process);
	}
	return any;
}

/* An address in what is still mapped of its text, or 0. */
static u64 find_text(const struct object *object, const struct maps *maps)
{
	vec_for_each(range, &object->ranges)
		for (u64 at = range->start; at < range->end; at += PAGE)
			if (object_has_text_at(object, maps, at))
				return at;
	return 0;
}

/* A write goes to an address, and would hit whatever had taken its place. */
static int steady_text(struct cache *cache)
{
	struct pause *pause = cache->pause;
	u64 text;
	int err;

	if (!pause_is_tight(pause)) {
		text = find_text(cache->object, &pause->maps);
		if (!text)
			return 0;
		err = code_is_permanent(pause->process, &pause->maps, text) ?
			      0 :
			      pause_tighten(pause);
		if (err)
			return err == -ESRCH ? err : -EBUSY;
	}
	cache->is_steady = true;
	return 0;
}

int object_patch(struct object *object, struct pause *pause)
{
	const struct process *process = pause->process;
	struct cache cache = {
		.text = { .ops = &cache_ops, .changes = cache.changes },
		.object = object,
		.pause = pause,
	};
	int err = pause_settle(pause) ?: steady_text(&cache);

	if (err == -EBUSY && !has_work(object, process))
		return 0;
	if (err)
		return err;
	cache.has_arena = object_has_arena(object, process);
	cache.text.traps_are_uprobes = pause->held;
	err = xtrace_patch_apply(&object->shared->arena, &cache.text);
	map_release(&cache.pages, free);
	vec_free(&cache.dirty);

	if (!err || err == -ESRCH || err == -EBUSY)
		return err;
	return fail(err, "cannot write the code of process %d (%s): %s",
		    process->pid, process->comm, strerror(-err));
}
