// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "ctl/backend/ptrace/syscalls.h"

/* They go on the thread's stack, which may be a small one. */
#define MAX_PIECES 128

/* With any of these, a short count is normal or a second call is not the same. */
#define SPECIAL_FLAGS                                                      \
	(MSG_DONTWAIT | MSG_FASTOPEN | MSG_ZEROCOPY | MSG_OOB | MSG_PEEK | \
	 MSG_ERRQUEUE)

/* What is left of a call. A target has our word size, and so our structs. */
struct rest {
	struct system_call call;
	/* Where the memory below goes, and how much of it. */
	u64 address;
	size_t size;
	struct {
		struct msghdr message;
		struct iovec pieces[MAX_PIECES];
	} memory;
};

bool transfer_can_end_short(const struct thread *thread,
			    const struct system_call *call)
{
	/* A pipe takes so little all at once. */
	if (call->number == SYS_write && call->args[2] <= PIPE_BUF &&
	    S_ISFIFO(thread_stat_file(thread, (int)call->args[0]).st_mode))
		return false;
	return syscall_can_end_short(call);
}

static bool is_stream_socket(const struct thread *thread, int fd)
{
	char path[48], protocol[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread->tid, fd);
	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* Other files and devices have reasons of their own for a short count. */
static bool moves_all_or_fails(const struct thread *thread,
			       const struct system_call *call)
{
	struct stat file = thread_stat_file(thread, (int)call->args[0]);

	switch (syscall_family(call->number)) {
	case SYS_recvfrom:
	case SYS_recvmsg:
		return is_stream_socket(thread, (int)call->args[0]);
	case SYS_sendfile:
		return S_ISSOCK(file.st_mode);
	default:
		break;
	}
	if (S_ISCHR(file.st_mode))
		return major(file.st_rdev) == TTY_MAJOR ||
		       major(file.st_rdev) == UNIX98_PTY_SLAVE_MAJOR;
	return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode);
}

static bool is_blocking(const struct thread *thread, int fd)
{
	static const char label[] = "flags:";
	char name[24], *info __free = NULL;
	const char *flags;

	snprintf(name, sizeof(name), "fdinfo/%d", fd);
	info = thread_read_file(thread, name);
	flags = info ? strstr(info, label) : NULL;
	return flags && !(strtoul(flags + strlen(label), NULL, 8) & O_NONBLOCK);
}

static bool skip_bytes(u64 *buffer, u64 *size, u64 done)
{
	if (done >= *size)
		return false;
	if (buffer)
		*buffer += done;
	*size -= done;
	return true;
}

/* Copy what is left of the @count pieces at @array, and describe the copy. */
static bool skip_pieces(const struct thread *thread, struct rest *rest,
			u64 array, u64 count, u64 done)
{
	struct msghdr *message = &rest->memory.message;
	struct iovec *pieces = rest->memory.pieces;

	for (;; array += sizeof(*pieces), count--) {
		if (!count || process_read(thread->process, array, pieces,
					   sizeof(*pieces)))
			return false;
		if (done < pieces->iov_len)
			break;
		done -= pieces->iov_len;
	}
	count = min(count, MAX_PIECES);
	if (process_read(thread->process, array, pieces,
			 count * sizeof(*pieces)))
		return false;
	pieces->iov_base = (u8 *)pieces->iov_base + done;
	pieces->iov_len -= done;

	rest->size = sizeof(*message) + count * sizeof(*pieces);
	rest->address = round_down(rest->address - rest->size, 16);
	*message = (struct msghdr){
		.msg_iov =
			(void *)(uintptr_t)(rest->address + sizeof(*message)),
		.msg_iovlen = count,
	};
	return true;
}

static bool skip_in_message(const struct thread *thread, struct rest *rest,
			    u64 done)
{
	u64 *args = rest->call.args;
	struct msghdr message;

	if (process_read(thread->process, args[1], &message, sizeof(message)))
		return false;
	/* Ancillary data has gone with the first byte, but more could come. */
	if (rest->call.number == SYS_recvmsg && message.msg_control)
		return false;
	if (!skip_pieces(thread, rest, (uintptr_t)message.msg_iov,
			 message.msg_iovlen, done))
		return false;
	args[1] = rest->address;
	return true;
}

/* False if nothing is left, or if no call can do just that. */
static bool find_rest(const struct thread *thread, struct rest *rest, u64 done)
{
	u64 *args = rest->call.args;

	switch (syscall_family(rest->call.number)) {
	case SYS_write:
		return skip_bytes(&args[1], &args[2], done);
	case SYS_sendto:
	case SYS_recvfrom:
		return !(args[3] & SPECIAL_FLAGS) &&
		       skip_bytes(&args[1], &args[2], done);
	case SYS_sendfile:
		return skip_bytes(NULL, &args[3], done);
	case SYS_writev:
		if (!skip_pieces(thread, rest, args[1], args[2], done))
			return false;
		args[1] = (uintptr_t)rest->memory.message.msg_iov;
		args[2] = rest->memory.message.msg_iovlen;
		return true;
	case SYS_sendmsg:
	case SYS_recvmsg:
		return !(args[2] & SPECIAL_FLAGS) &&
		       skip_in_message(thread, rest, done);
	default:
		return false;
	}
}

/* Cancellation cannot unwind from the stub, and would skip destructors. */
static bool may_be_cancelled(const struct thread *thread)
{
	return thread_status(thread, "Threads") != 1 &&
	       code_may_cancel_threads(thread->process);
}

void transfer_resume(struct thread *thread, const struct system_call *call)
{
	struct registers *registers = &thread->registers;
	s64 done = registers_result(registers);
	struct rest rest = { *call, registers_stack_top(registers), 0, {} };
	u64 mask;

	if (done <= 0 || !syscall_can_end_short(call) ||
	    !find_rest(thread, &rest, done) ||
	    !moves_all_or_fails(thread, call) ||
	    !is_blocking(thread, (int)call->args[0]) ||
	    may_be_cancelled(thread) || thread_dispatches_calls(thread) ||
	    thread_get_signal_mask(thread, &mask) ||
	    process_write(thread->process, rest.address, &rest.memory,
			  rest.size))
		return;
	continuation_enter(thread, registers, mask, rest.address, &rest.call);
}
