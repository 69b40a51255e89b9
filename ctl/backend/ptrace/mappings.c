// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/backend/ptrace/inject.h"
#include "ctl/backend/ptrace/syscalls.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x0008U
#endif

#define PAGE	    XTRACE_ARENA_PAGE
#define ANONYMOUS   (MAP_PRIVATE | MAP_ANONYMOUS)
#define NO_FILE	    ((u64) - 1)
#define NOWHERE	    1
#define CODE	    (PROT_READ | PROT_EXEC)
#define DATA	    (PROT_READ | PROT_WRITE)
#define MEMFD_FLAGS (MFD_CLOEXEC | MFD_ALLOW_SEALING)

/* A memfd, and its descriptors in the target and here. */
struct shared_file {
	int theirs;
	int ours;
};

static s64 create_memfd(struct injector *injector)
{
	const u64 flags = MEMFD_FLAGS;
	u64 name = injector->scratch;
	s64 fd;

	/* The seal forbids exec, not mapping code. Linux 6.3 brought it. */
	fd = inject(injector, memfd_create, name, flags | MFD_NOEXEC_SEAL);
	return fd == -EINVAL ? inject(injector, memfd_create, name, flags) : fd;
}

/* A server that has run out of descriptors is one that people want to trace. */
static s64 create_memfd_over_limit(struct injector *injector)
{
	pid_t tid = injector->thread->tid;
	struct rlimit own, raised;
	s64 fd;

	if (prlimit(tid, RLIMIT_NOFILE, NULL, &own))
		return -EMFILE;
	raised.rlim_cur = max(own.rlim_cur + 1, own.rlim_max);
	raised.rlim_max = raised.rlim_cur;
	if (prlimit(tid, RLIMIT_NOFILE, &raised, NULL))
		return -EMFILE;
	fd = create_memfd(injector);
	prlimit(tid, RLIMIT_NOFILE, &own, NULL);
	return fd;
}

static int open_their_file(const struct thread *thread, int theirs)
{
	char path[48];
	int fd;

	snprintf(path, sizeof(path), "task/%d/fd/%d", thread->tid, theirs);
	fd = openat(thread->process->dir, path, O_RDWR | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static void close_file(struct injector *injector, struct shared_file *file)
{
	if (file->theirs >= 0)
		inject(injector, close, file->theirs);
	close_variable(&file->ours);
}

/* The target creates it, so that no namespace or socket comes into it. */
static int create_file(struct injector *injector, const char *name, u64 size,
		       struct shared_file *file)
{
	int err;

	*file = (struct shared_file){ -1, -1 };
	err = process_write(injector->thread->process, injector->scratch, name,
			    strlen(name) + 1);
	if (err)
		return err;
	file->theirs = (int)create_memfd(injector);
	if (file->theirs == -EMFILE)
		file->theirs = (int)create_memfd_over_limit(injector);
	if (file->theirs < 0)
		return file->theirs;

	file->ours = open_their_file(injector->thread, file->theirs);
	if (file->ours < 0)
		return file->ours;
	/* A file that shrank would give its other user SIGBUS. */
	if (ftruncate(file->ours, (off_t)size) ||
	    fcntl(file->ours, F_ADD_SEALS,
		  F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return -errno;
	return 0;
}

/* After mlockall(), it must not count against the target's limit. */
static s64 map_part(struct injector *injector, u64 address, u64 size,
		    u64 protection, int fd)
{
	u64 flags = (fd < 0 ? ANONYMOUS : MAP_PRIVATE) | MAP_FIXED_NOREPLACE;
	u64 mapped = size;
	s64 result;

	result =
		inject(injector, mmap, address, size, protection, flags, fd, 0);
	if (result == -EAGAIN) {
		mapped = getpagesize();
		result = inject(injector, mmap, address, mapped, protection,
				flags, fd, 0);
	}
	if (result < 0)
		return result;
	result = inject(injector, munlock, address, mapped);
	if (!result && mapped < size)
		result = inject(injector, mremap, address, mapped, size, 0);
	if (result < 0)
		inject(injector, munmap, address, mapped);
	return min(result, 0);
}

static s64 map_code(struct injector *injector, const struct xtrace_arena *arena)
{
	u8 code[XTRACE_CODE_SIZE];
	struct shared_file file;
	s64 result;

	xtrace_arena_render(arena, code);
	result = create_file(injector, XTRACE_ARENA_NAME, PAGE, &file);
	if (!result && pwrite(file.ours, code, sizeof(code), 0) != sizeof(code))
		result = -ENOMEM;
	if (!result)
		result = map_part(injector, arena->address, PAGE, CODE,
				  file.theirs);
	close_file(injector, &file);
	return result;
}

static int write_detours(const struct process *process,
			 const struct xtrace_arena *arena)
{
	int err = process_write(process, arena->address + XTRACE_ARENA_STUBS,
				arena->stubs, arena->stubs_size);

	if (err)
		return err;
	return process_write(
		process, arena->address + xtrace_arena_table(&arena->header),
		arena->detours,
		arena->header.nr_detours * sizeof(*arena->detours));
}

/*
 * No page is ever writable and executable, or becomes executable later, which
 * MDWE would refuse. The code comes last: an arena with a name is whole.
 */
int remote_map_arena(struct injector *injector,
		     const struct xtrace_arena *arena)
{
	u64 control = arena->address + XTRACE_ARENA_CONTROL;
	u64 stubs = arena->address + XTRACE_ARENA_STUBS;
	u64 end = arena->address + arena->header.size, lowest = end;
	s64 result;

	result = map_part(injector, stubs, end - stubs, CODE, -1);
	if (!result) {
		lowest = stubs;
		result = map_part(injector, control, PAGE, DATA, -1);
	}
	if (!result) {
		lowest = control;
		result = inject(injector, madvise, control, PAGE,
				MADV_WIPEONFORK);
	}
	if (!result && xtrace_arena_has_detours(arena))
		result = write_detours(injector->thread->process, arena);
	result = result ?: map_code(injector, arena);
	if (result && lowest < end)
		inject(injector, munmap, lowest, end - lowest);
	if (!result || result == -EEXIST)
		return (int)result;
	return injector_fail(injector, result, "map the trampolines");
}

/*
 * Map one page and let it grow. After mlockall(), a whole mapping would count
 * against the target's limit, and be faulted in while its threads wait.
 */
static s64 map_unlocked(struct injector *injector, int fd, u64 flags,
			bool inherited, u64 size)
{
	u64 one = getpagesize();
	s64 page, result;

	page = inject(injector, mmap, 0, one, DATA, flags, fd, 0);
	if (page < 0)
		return page;
	result = inject(injector, munlock, page, one);
	if (!result && !inherited)
		result = inject(injector, madvise, page, one, MADV_DONTFORK);
	if (!result)
		result = inject(injector, mremap, page, one, size,
				MREMAP_MAYMOVE);
	if (result < 0)
		inject(injector, munmap, page, one);
	return result;
}

/*
 * A writer may wake at @address at any time. mremap() unmaps what is there before
 * it checks the target's limits, so the mapping must already have its full size.
 */
static s64 move_over(struct injector *injector, s64 mapping, u64 size,
		     u64 address)
{
	s64 result;

	if (mapping < 0 || !address)
		return mapping;
	result = inject(injector, mremap, mapping, size, size,
			MREMAP_MAYMOVE | MREMAP_FIXED, address);
	if (result < 0)
		inject(injector, munmap, mapping, size);
	return result;
}

int remote_map_rings(struct injector *injector, bool inherited, u64 size,
		     u64 *address)
{
	struct shared_file file;
	int ours = -1;
	s64 result;

	result = create_file(injector, XTRACE_RINGS_NAME, size, &file);
	if (!result)
		result = map_unlocked(injector, file.theirs, MAP_SHARED,
				      inherited, size);
	result = move_over(injector, result, size, *address);
	if (result >= 0) {
		*address = result;
		ours = file.ours;
		file.ours = -1;
	}
	close_file(injector, &file);
	return result < 0 ? injector_fail(injector, result, "map the rings") :
			    ours;
}

int remote_park_rings(struct injector *injector, u64 size, u64 address)
{
	struct shared_file file;
	s64 result;

	result = create_file(injector, XTRACE_PARKED_NAME, size, &file);
	if (!result)
		result = map_unlocked(injector, file.theirs,
				      MAP_PRIVATE | MAP_NORESERVE, true, size);
	result = move_over(injector, result, size, address);
	close_file(injector, &file);
	if (result >= 0 || result == -ENOMEM)
		return (int)min(result, 0);
	return injector_fail(injector, result, "park the rings");
}

int remote_unmap(struct injector *injector, u64 size, u64 address)
{
	s64 result = inject(injector, munmap, address, size);

	return result ? injector_fail(injector, result, "unmap the rings") : 0;
}

#define SAMPLE(name, ...)           \
	{                           \
		SYS_##name,         \
		{                   \
			__VA_ARGS__ \
		}                   \
	}

const struct system_call remote_calls[] = {
	SAMPLE(prctl, PR_GET_TSC, NOWHERE),
	SAMPLE(memfd_create, NOWHERE, MEMFD_FLAGS),
	SAMPLE(memfd_create, NOWHERE, MEMFD_FLAGS | MFD_NOEXEC_SEAL),
	SAMPLE(close, NO_FILE),
	SAMPLE(mmap, 0, PAGE, DATA, MAP_SHARED, NO_FILE),
	SAMPLE(mmap, 0, PAGE, DATA, MAP_PRIVATE | MAP_NORESERVE, NO_FILE),
	SAMPLE(mmap, NOWHERE, PAGE, CODE, ANONYMOUS | MAP_FIXED_NOREPLACE,
	       NO_FILE),
	SAMPLE(mmap, NOWHERE, PAGE, DATA, ANONYMOUS | MAP_FIXED_NOREPLACE,
	       NO_FILE),
	SAMPLE(mmap, NOWHERE, PAGE, CODE, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
	       NO_FILE),
	SAMPLE(munlock, NOWHERE, PAGE),
	SAMPLE(madvise, NOWHERE, PAGE, MADV_DONTFORK),
	SAMPLE(madvise, NOWHERE, PAGE, MADV_WIPEONFORK),
	SAMPLE(mremap, NOWHERE, PAGE, PAGE, 0),
	SAMPLE(mremap, NOWHERE, PAGE, PAGE, MREMAP_MAYMOVE),
	SAMPLE(mremap, NOWHERE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
	       NOWHERE),
	SAMPLE(munmap, NOWHERE, PAGE),
	{ .number = -1 },
};
