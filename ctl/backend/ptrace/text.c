// SPDX-License-Identifier: GPL-2.0-or-later
#include <time.h>
#include <unistd.h>

#include "ctl/backend/ptrace/swap.h"
#include "ctl/util/clock.h"
#include "ctl/util/error.h"
#include "trampolines/patch.h"

#define PAGE TEXT_PAGE

/* Sleds are written this many pages at a time. */
#define SLED_PAGES 32
/* The kernel then copies by aligned words, so none is seen torn. */
#define WRITE_ALIGNMENT 16
/* How often a page may change between our reading and our writing it. */
#define MAX_TRIES 8

struct cache {
	struct xtrace_text text;
	struct object *object;
	struct patching *patching;
	bool has_arena;
	/* All of its detours are swapped in together, at the end. */
	bool is_one_piece;
	bool has_written;
	struct map pages;
	VEC(struct text_page *) dirty;
	struct xtrace_change changes[XTRACE_MAX_CHANGES];
};

static struct cache *to_cache(struct xtrace_text *text)
{
	return container_of(text, struct cache, text);
}

static const struct process *process_of(const struct cache *cache)
{
	return cache->patching->lender->process;
}

static bool has_detours(const struct cache *cache)
{
	return xtrace_arena_has_detours(&cache->object->shared->arena);
}

int patching_read_maps(struct patching *patching)
{
	if (patching->maps.text)
		return 0;
	return maps_read(patching->lender->process, &patching->maps);
}

static bool is_ours(const struct cache *cache, u64 address)
{
	const struct xtrace_arena *arena = &cache->object->shared->arena;

	if (address - arena->address < arena->header.size)
		return cache->has_arena;
	return object_has_text_at(cache->object, &cache->patching->maps,
				  address);
}

static int get_page(struct cache *cache, u64 address, struct text_page **found)
{
	struct text_page *page = map_get(&cache->pages, address / PAGE);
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
	err = process_read(process_of(cache), page->address, page->bytes, PAGE);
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
		struct text_page *page;
		int err = get_page(to_cache(text), address + done, &page);

		if (err)
			return err;
		part = min(size - done, PAGE - offset);
		memcpy((u8 *)bytes + done, page->bytes + offset, part);
	}
	return 0;
}

static int cache_write(struct xtrace_text *text, __u64 address,
		       const void *bytes, size_t size)
{
	struct cache *cache = to_cache(text);

	for (size_t done = 0, part; done < size; done += part) {
		u32 offset = (address + done) % PAGE;
		struct text_page *page;
		int err = get_page(cache, address + done, &page);

		if (err)
			return err;
		if (!page->dirty_end) {
			memcpy(page->old, page->bytes, PAGE);
			vec_push(&cache->dirty, page);
		}
		part = min(size - done, PAGE - offset);
		memcpy(page->bytes + offset, (const u8 *)bytes + done, part);
		page->dirty_start = min(page->dirty_start, offset);
		page->dirty_end = max(page->dirty_end, offset + part);
	}
	return 0;
}

static int cache_replace(struct xtrace_text *text,
			 struct xtrace_change *changes, __u32 count)
{
	int err = 0;

	for (u32 i = 0; i < count && !err; i++)
		err = cache_write(text, changes[i].address, changes[i].to,
				  changes[i].size);
	return err;
}

static int cache_peek(struct xtrace_text *text, __u64 address, void *bytes,
		      size_t size)
{
	return process_read(process_of(to_cache(text)), address, bytes, size);
}

/*
 * A write goes to an address, and would hit a new breakpoint or another library just
 * as well. So the page is compared at the last moment.
 */
static int write_page(const struct process *process,
		      const struct text_page *page)
{
	u32 start = round_down(page->dirty_start, WRITE_ALIGNMENT);
	u32 end = round_up(page->dirty_end, WRITE_ALIGNMENT);
	u64 limit = FRESH_LOOK_NS / 2, since;

	do {
		limit *= 2;
		since = now_ns();
		if (!process_holds(process, page->address, page->old, PAGE))
			return -ESTALE;
	} while (now_ns() - since > limit);
	return process_write(process, page->address + start,
			     page->bytes + start, end - start);
}

static int write_pages(const struct process *process, void *context)
{
	struct cache *cache = context;
	int err = 0;

	vec_for_each(page, &cache->dirty)
		err = err ?: write_page(process, *page);
	return err;
}

/* A CPU that runs a thread takes an interrupt this often, which serialises it. */
static u64 tick_ns(void)
{
	struct timespec tick = { 0, 10 * NSEC_PER_MSEC };

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return tick.tv_nsec + tick.tv_nsec / 4;
}

/* Wait until every thread has seen the last pass. One that sleeps has. */
static void await_last_pass(const struct cache *cache)
{
	u64 seen = cache->object->seen_ns;
	struct thread_status status;

	if (now_ns() >= seen)
		return;
	status = first_threads_status(process_of(cache));
	if (status.nr_threads == 1 && status.state != 'R')
		return;
	for (u64 now = now_ns(); now < seen; now = now_ns())
		usleep((seen - now) / NSEC_PER_USEC + 1);
}

static int flush(struct cache *cache)
{
	int err = 0;

	if (cache->dirty.count && has_detours(cache)) {
		err = swap_pages(cache->patching, cache->dirty.items,
				 cache->dirty.count);
	} else if (cache->dirty.count) {
		await_last_pass(cache);
		err = lender_write(cache->patching->lender, write_pages, cache);
		cache->has_written = true;
	}
	cache->dirty.count = 0;
	map_release(&cache->pages, free);
	return err;
}

static int cache_sync(struct xtrace_text *text)
{
	struct cache *cache = to_cache(text);

	return cache->is_one_piece ? 0 : flush(cache);
}

static int cache_pause(struct xtrace_text *text)
{
	struct cache *cache = to_cache(text);
	size_t limit = has_detours(cache) ? PIECE_SIZE / PAGE : SLED_PAGES;

	return cache->pages.count > limit ? cache_sync(text) : 0;
}

static const struct xtrace_text_ops cache_ops = {
	.read = cache_read,
	.write = cache_write,
	.pause = cache_pause,
	.sync = cache_sync,
	.replace = cache_replace,
	.peek = cache_peek,
};

/* Returns 1 if its sleds need another pass, and -ESTALE if a page has changed. */
static int try_to_advance(struct object *object, struct patching *patching)
{
	const struct process *process = patching->lender->process;
	struct xtrace_arena *arena = &object->shared->arena;
	struct cache cache = {
		.text = { .ops = &cache_ops, .changes = cache.changes },
		.object = object,
		.patching = patching,
		.has_arena = object_has_arena(object, process),
	};
	int result = patching_read_maps(patching);

	if (result)
		return result;
	if (has_detours(&cache)) {
		cache.is_one_piece = swap_is_one_piece(&patching->maps,
						       arena->low, arena->high);
		cache.text.traps_are_uprobes =
			!first_threads_status(process).tracer;
		result = xtrace_detours_apply(arena, &cache.text);
		if (!result)
			result = flush(&cache);
	} else {
		result = xtrace_patch_pass(arena, &cache.text);
	}
	if (cache.has_written)
		object->seen_ns = now_ns() + tick_ns();
	map_release(&cache.pages, free);
	vec_free(&cache.dirty);
	return result;
}

/* The engine took for done what was only in the cache. */
static void ask_again(struct xtrace_arena *arena, const u8 *goals, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		if (goals[i] == XTRACE_MODE_KEEP)
			continue;
		arena->sites[i].goal = goals[i];
		arena->sites[i].result = XTRACE_RESULT_OK;
		arena->sites[i].touched = true;
	}
}

/* That we could not write the code does not mean that somebody else has. */
static void clear_results(struct xtrace_arena *arena, const u8 *goals,
			  u32 count)
{
	for (u32 i = 0; i < count; i++)
		if (goals[i] != XTRACE_MODE_KEEP)
			arena->sites[i].result = XTRACE_RESULT_OK;
}

static int explain(const struct process *process, bool is_swapped, int err)
{
	const char *why = strerror(-err);

	if (process_memory_is_gone(process))
		return -ESRCH;
	if (err == -ESTALE)
		why = "something else keeps changing it";
	else if (err == -ESRCH || is_swapped)
		return err;
	else if (err == -EBUSY || err == -EACCES)
		why = "this kernel allows that at most to its ptracer (proc_mem.force_override), which may be a debugger";
	return fail(
		err == -ESTALE ? -EBUSY : err,
		"cannot write the code of process %d (%s): %s; use the kernel module (--backend kmod)",
		process->pid, process->comm, why);
}

int object_advance(struct object *object, struct patching *patching)
{
	struct xtrace_arena *arena = &object->shared->arena;
	const u32 count = xtrace_arena_sites(arena);
	u8 *goals __free = xmalloc(count);
	int result = -ESTALE;

	for (u32 i = 0; i < count; i++)
		goals[i] = arena->sites[i].goal;
	for (int i = 0; i < MAX_TRIES && result == -ESTALE; i++) {
		result = try_to_advance(object, patching);
		if (result < 0) {
			ask_again(arena, goals, count);
			maps_release(&patching->maps);
		}
	}
	if (result > 0 && --object->passes_left)
		return 0;
	object->passes_left = 0;
	xtrace_patch_give_up(arena);
	if (result >= 0)
		return 0;
	clear_results(arena, goals, count);
	return explain(patching->lender->process,
		       xtrace_arena_has_detours(arena), result);
}
