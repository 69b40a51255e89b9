// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ctl/backend/ptrace/mappings.h"
#include "ctl/util/error.h"

#define PAGE XTRACE_ARENA_PAGE

/* A message that carries one descriptor. A target has our word size. */
struct parcel {
	struct msghdr message;
	union {
		struct cmsghdr header;
		u8 bytes[CMSG_SPACE(sizeof(int))];
	};
};

struct arena_job {
	const struct xtrace_arena *arena;
	/* Our descriptor of the file that is to hold its code. */
	int file;
};

static s64 create_memfd(struct loan *loan)
{
	const u64 name = loan->scratch;
	s64 fd;

	/* The seal forbids exec, not mapping code. Linux 6.3 brought it. */
	fd = loan_calls(loan, CALL(memfd_create, name,
				   MEMFD_FLAGS | MFD_NOEXEC_SEAL));
	if (fd != -EINVAL)
		return fd;
	return loan_calls(loan, CALL(memfd_create, name, MEMFD_FLAGS));
}

/* A server that has run out of descriptors is one that people want to trace. */
static s64 create_memfd_over_limit(struct loan *loan)
{
	pid_t tid = loan->choice.thread.tid;
	struct rlimit own, raised;
	s64 fd;

	if (prlimit(tid, RLIMIT_NOFILE, NULL, &own))
		return -EMFILE;
	raised.rlim_cur = max(own.rlim_cur + 1, own.rlim_max);
	raised.rlim_max = raised.rlim_cur;
	if (prlimit(tid, RLIMIT_NOFILE, &raised, NULL))
		return -EMFILE;
	fd = create_memfd(loan);
	prlimit(tid, RLIMIT_NOFILE, &own, NULL);
	return fd;
}

/*
 * Set @loan->file, and return our own descriptor of it. The target creates it, so
 * that no namespace or socket comes into it.
 */
static int create_file(struct loan *loan, const char *name)
{
	const struct thread *thread = &loan->choice.thread;
	s64 fd = process_write(&thread->process, loan->scratch, name,
			       strlen(name) + 1);
	char path[24];

	if (!fd)
		fd = create_memfd(loan);
	if (fd == -EMFILE)
		fd = create_memfd_over_limit(loan);
	if (fd < 0)
		return (int)fd;
	snprintf(path, sizeof(path), "fd/%d", (int)fd);
	return thread_open(thread, path, O_RDWR);
}

/* A file that shrank would give its other user SIGBUS. */
static int set_size(int file, u64 size)
{
	if (ftruncate(file, (off_t)size) ||
	    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return -errno;
	return 0;
}

/* Send @file through the target's @socket, and make room for it in the scratch. */
static bool post_file(const struct loan *loan, int socket, int file)
{
	const struct process *process = &loan->choice.thread.process;
	int copy __close =
		(int)syscall(SYS_pidfd_getfd, process->pidfd, socket, 0);
	struct parcel parcel = {
		.message.msg_control = parcel.bytes,
		.message.msg_controllen = sizeof(parcel.bytes),
		.header = { .cmsg_len = CMSG_LEN(sizeof(file)),
			    .cmsg_level = SOL_SOCKET,
			    .cmsg_type = SCM_RIGHTS },
	};

	static_assert(sizeof(parcel) <= SCRATCH_SIZE);

	memcpy(CMSG_DATA(&parcel.header), &file, sizeof(file));
	if (sendmsg(copy, &parcel.message, MSG_DONTWAIT) < 0)
		return false;
	parcel.message.msg_control =
		(void *)(uintptr_t)(loan->scratch +
				    offsetof(struct parcel, bytes));
	memset(parcel.bytes, 0, sizeof(parcel.bytes));
	return !process_write(process, loan->scratch, &parcel, sizeof(parcel));
}

/* Set @loan->file to the target's own descriptor of our @file. */
static bool pass_file(struct loan *loan, int file)
{
	const struct process *process = &loan->choice.thread.process;
	struct parcel parcel = {};
	int ends[2];

	if (loan_calls(loan,
		       CALL(socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
			    loan->scratch)) ||
	    process_read(process, loan->scratch, ends, sizeof(ends)))
		return false;
	loan->file = ends[0];
	if (!post_file(loan, ends[0], file) ||
	    loan_calls(loan,
		       CALL(recvmsg, ends[1], loan->scratch,
			    MSG_DONTWAIT | MSG_CMSG_CLOEXEC),
		       CALL(close, ends[1]))) {
		loan_calls(loan, CALL(close, ends[1]));
		return false;
	}
	if (process_read(process, loan->scratch, &parcel, sizeof(parcel)) ||
	    parcel.header.cmsg_type != SCM_RIGHTS)
		return false;
	memcpy(&loan->file, CMSG_DATA(&parcel.header), sizeof(loan->file));
	return true;
}

/*
 * Map one page and let it grow. After mlockall(), a whole mapping would count
 * against the target's limit, and be faulted in while the thread waits.
 */
static s64 map_unlocked(struct loan *loan, const struct remote_mapping *mapping)
{
	u64 one = getpagesize();
	s64 page, result;

	page = loan_calls(loan,
			  CALL(mmap, 0, one, DATA, mapping->flags, loan->file));
	if (page < 0)
		return page;
	result = loan_calls(
		loan, CALL(munlock, page, one),
		CALL(madvise, page, one,
		     mapping->is_inherited ? MADV_DOFORK : MADV_DONTFORK),
		CALL(mremap, page, one, mapping->size, MREMAP_MAYMOVE));
	if (result < 0)
		loan_calls(loan, CALL(munmap, page, one));
	return result;
}

/*
 * A writer may wake at @address at any time. mremap() unmaps what is there before
 * it checks the target's limits, so the mapping must already have its full size.
 */
static s64 move_over(struct loan *loan, s64 mapping, u64 size, u64 address)
{
	s64 result;

	if (mapping < 0 || !address)
		return mapping;
	result = loan_calls(loan, CALL(mremap, mapping, size, size, MOVE_TO,
				       address));
	if (result < 0)
		loan_calls(loan, CALL(munmap, mapping, size));
	return result;
}

bool remote_is_ours(const struct loan *loan, u64 start, u64 size)
{
	static const char ours[] = "/memfd:xtrace-";
	char path[80], name[sizeof(ours)] = {};

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		 loan->choice.thread.tid, start, start + size);
	return readlink(path, name, strlen(ours)) > 0 && !strcmp(name, ours);
}

int remote_map(struct loan *loan, void *context)
{
	struct remote_mapping *mapping = context;
	s64 result;

	if (mapping->name) {
		mapping->file = create_file(loan, mapping->name);
		if (mapping->file < 0)
			return mapping->file;
		result = set_size(mapping->file, mapping->size);
		if (result)
			return (int)result;
	} else if (!pass_file(loan, mapping->file)) {
		return -ESTALE;
	}
	result = move_over(loan, map_unlocked(loan, mapping), mapping->size,
			   mapping->address);
	if (result < 0)
		return (int)result;
	mapping->address = result;
	return 0;
}

/*
 * No page is ever writable and executable, or becomes executable later, which MDWE
 * would refuse. As above, the arena grows from one page.
 */
static int map_arena(struct loan *loan, void *context)
{
	struct arena_job *job = context;
	const u64 start = job->arena->address, size = job->arena->header.size;
	const u64 control = start + XTRACE_ARENA_CONTROL, one = getpagesize();
	size_t nr_done;
	s64 result;

	job->file = create_file(loan, XTRACE_ARENA_NAME);
	if (job->file < 0)
		return job->file;
	result = loan_calls(
		loan,
		CALL(mmap, start, one, CODE, ANONYMOUS | MAP_FIXED_NOREPLACE,
		     NO_FILE),
		CALL(munlock, start, one), CALL(mremap, start, one, size, 0),
		CALL(mmap, control, PAGE, DATA, ANONYMOUS | MAP_FIXED, NO_FILE),
		CALL(madvise, control, PAGE, MADV_WIPEONFORK),
		CALL(munlock, control, PAGE),
		CALL(mmap, start, PAGE, CODE, MAP_PRIVATE | MAP_FIXED,
		     loan->file),
		CALL(munlock, start, PAGE));
	nr_done = loan->nr_done;
	if (result && nr_done)
		loan_calls(loan, CALL(munmap, start, nr_done > 2 ? size : one));
	/* It could not grow, since something has been mapped behind it. */
	return result == -ENOMEM && nr_done == 2 ? -EEXIST : (int)result;
}

/* The code comes last: an arena with a header is whole. */
static int fill_arena(struct lender *lender, const struct xtrace_arena *arena,
		      int file)
{
	u64 table = xtrace_arena_table(&arena->header);
	u8 code[XTRACE_CODE_SIZE];
	int err = 0;

	if (xtrace_arena_has_detours(arena))
		err = lender_write_code(lender,
					arena->address + XTRACE_ARENA_STUBS,
					arena->stubs, arena->stubs_size);
	if (!err)
		err = lender_write_code(lender, arena->address + table,
					arena->detours,
					arena->header.size - table);
	if (err)
		return err;
	xtrace_arena_render(arena, code);
	if (pwrite(file, code, sizeof(code), 0) != sizeof(code))
		return -ENOMEM;
	return set_size(file, PAGE);
}

int remote_map_arena(struct lender *lender, const struct xtrace_arena *arena)
{
	const struct process *process = lender->process;
	struct arena_job job = { arena, -1 };
	int err = borrow(lender, BORROW_PATIENCE_NS, "map the trampolines",
			 map_arena, &job);
	int file __close = job.file;

	if (err)
		return err;
	err = fill_arena(lender, arena, file);
	if (!err || err == -ESRCH)
		return err;
	return fail(err, "cannot write the trampolines of process %d (%s): %s",
		    process->pid, process->comm, strerror(-err));
}
