// SPDX-License-Identifier: GPL-2.0-or-later
#include <fnmatch.h>

#include "ctl/analysis/finding/idle.h"
#include "ctl/analysis/views/waits_text.h"

#define IS_KNOWN   BIT(0)
#define POLLS	   BIT(1)
#define AWAITS	   BIT(2)
#define LOCKS	   BIT(3)
#define READS	   BIT(4)
#define IS_UNCLEAR BIT(5)
#define IS_TRACING BIT(6)
#define IS_TIMER   BIT(7)

struct meaning {
	const char *pattern;
	uintptr_t flags;
};

#define POLLING "@(epoll_?(p)wait*|?(p)poll*|*select*)"

/* Any other waits for a resource. */
static const struct meaning syscalls[] = {
	{ POLLING, AWAITS },
	{ "@(accept*|recv*|msgrcv|mq_timedreceive*|io_uring_enter)", AWAITS },
	{ "@(pause|*sigsuspend|*sigtimedwait*|wait*|io_*getevents*|exit*)",
	  AWAITS },
	{ "read?(v)", READS },
	{ "*nanosleep*", IS_TIMER },
	{ "@(futex*|sem*op*|restart_syscall|ioctl|system call *)", IS_UNCLEAR },
	{},
};

static const struct meaning libc_functions[] = {
	{ "*(_)?(GI_)*(_)" POLLING, POLLS },
	{ "*@(pthread_cond_*wait|pthread_*join|pthread_barrier_wait)*",
	  AWAITS },
	{ "*@(pthread_mutex_*lock|pthread_rwlock_*lock|lll_lock_wait)*",
	  LOCKS },
	{},
};

static uintptr_t look_up(const struct meaning *meanings, const char *name)
{
	while (meanings->pattern &&
	       fnmatch(meanings->pattern, name, FNM_EXTMATCH))
		meanings++;
	return meanings->flags;
}

static uintptr_t syscall_flags(struct sleep_kinds *kinds, u32 number)
{
	uintptr_t flags = (uintptr_t)map_get(&kinds->syscalls, number);
	char *name __free = NULL;

	if (likely(flags))
		return flags;
	name = syscall_name(kinds->catalog, number);
	flags = IS_KNOWN | (name ? look_up(syscalls, name) : IS_UNCLEAR);
	map_put(&kinds->syscalls, number, (void *)flags);
	return flags;
}

/* Only the frames inside the program's last call count. */
static uintptr_t read_backtrace(const struct catalog *catalog, u32 backtrace)
{
	uintptr_t flags = IS_KNOWN;

	while (backtrace < catalog->backtraces.count) {
		const struct catalog_backtrace *node =
			&catalog->backtraces.items[backtrace];
		const struct catalog_location *location =
			&catalog->locations.items[node->location];

		backtrace = node->caller;
		if (location->kind == LOCATION_TRACER)
			return flags | IS_TRACING;
		if (location->kind == LOCATION_KERNEL)
			continue;
		if (location->object >= catalog->objects.count ||
		    !object_is_runtime(catalog_path(catalog, location->object)))
			break;
		flags |= look_up(libc_functions, location->frames[0].name);
	}
	return flags;
}

static uintptr_t backtrace_flags(struct sleep_kinds *kinds, u32 backtrace)
{
	uintptr_t flags = (uintptr_t)map_get(&kinds->backtraces, backtrace);

	if (!flags) {
		flags = read_backtrace(kinds->catalog, backtrace);
		map_put(&kinds->backtraces, backtrace, (void *)flags);
	}
	return flags;
}

static enum sleep_kind kind_of_read(const char *file)
{
	if (!file)
		return SLEEP_UNCLEAR;
	if (*file != '/' || !strncmp(file, "/dev/", strlen("/dev/")))
		return SLEEP_FOR_EVENT;
	/* A file on a disk, or else a named pipe. */
	return SLEEP_UNCLEAR;
}

enum sleep_kind sleep_kind_of(struct sleep_kinds *kinds,
			      const struct sleep *sleep)
{
	uintptr_t flags = syscall_flags(kinds, sleep->reason & BLOCK_SYSCALL);

	if (sleep->reason & BLOCK_STOPPED)
		return SLEEP_FOR_RESOURCE;
	if (flags & AWAITS)
		return SLEEP_FOR_EVENT;
	if (sleep->reason & BLOCK_FOR_DISK || flags == IS_KNOWN)
		return SLEEP_FOR_RESOURCE;
	if (flags & IS_TIMER)
		return SLEEP_ON_TIMER;
	if (flags & READS)
		return kind_of_read(catalog_label(kinds->catalog, sleep->file));

	flags = backtrace_flags(kinds, sleep->backtrace);
	if (flags & (AWAITS | POLLS))
		return SLEEP_FOR_EVENT;
	return flags & LOCKS ? SLEEP_FOR_RESOURCE : SLEEP_UNCLEAR;
}

bool backtrace_is_polling(struct sleep_kinds *kinds, u32 backtrace)
{
	return backtrace_flags(kinds, backtrace) & POLLS;
}

bool backtrace_is_tracing(struct sleep_kinds *kinds, u32 backtrace)
{
	return backtrace_flags(kinds, backtrace) & IS_TRACING;
}

void sleep_kinds_release(struct sleep_kinds *kinds)
{
	map_release(&kinds->syscalls, NULL);
	map_release(&kinds->backtraces, NULL);
}
