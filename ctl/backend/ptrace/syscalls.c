// SPDX-License-Identifier: GPL-2.0-or-later
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "ctl/backend/ptrace/syscalls.h"

/* The socket calls among these give EINTR when the socket has a timeout. */
bool syscall_can_restart(long number)
{
	switch (number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_rt_sigtimedwait:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_io_getevents:
	case SYS_io_uring_enter:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
		return true;
	default:
		return false;
	}
}

bool syscall_can_end_short(const struct system_call *call)
{
	switch (call->number) {
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
		return true;
	case SYS_recvfrom:
		return call->args[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return call->args[2] & MSG_WAITALL;
	case SYS_recvmmsg:
		return !(call->args[3] & MSG_WAITFORONE);
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return call->args[1] > 1;
	case SYS_io_uring_enter:
		/* It has submitted, and would return without waiting. */
		return call->args[1] && call->args[2];
	default:
		return false;
	}
}

bool syscall_can_resume(const struct system_call *call)
{
	const u64 special = MSG_DONTWAIT | MSG_FASTOPEN | MSG_ZEROCOPY |
			    MSG_OOB;

	return call->number == SYS_write ||
	       (call->number == SYS_sendto && !(call->args[3] & special));
}

bool syscall_changes_mappings(long number)
{
	switch (number) {
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_shmat:
	case SYS_execve:
	case SYS_execveat:
		return true;
	default:
		return false;
	}
}
