// SPDX-License-Identifier: GPL-2.0-or-later
#include <limits.h>
#include <linux/io_uring.h>
#include <sys/socket.h>

#include "ctl/backend/ptrace/syscalls.h"

bool syscall_is_same(const struct system_call *a, const struct system_call *b)
{
	return a->number == b->number &&
	       !memcmp(a->args, b->args, sizeof(a->args));
}

long syscall_family(long number)
{
	switch (number) {
#ifdef SYS_mmap2
	case SYS_send:
		return SYS_sendto;
	case SYS_recv:
		return SYS_recvfrom;
	case SYS_sendfile64:
		return SYS_sendfile;
	case SYS_recvmmsg_time64:
		return SYS_recvmmsg;
	case SYS_rt_sigtimedwait_time64:
		return SYS_rt_sigtimedwait;
	case SYS_semtimedop_time64:
		return SYS_semtimedop;
	case SYS_io_pgetevents_time64:
		return SYS_io_pgetevents;
	case SYS_clock_nanosleep_time64:
		return SYS_clock_nanosleep;
	case SYS_futex_time64:
		return SYS_futex;
#endif
	default:
		return number;
	}
}

/* The socket calls among these give EINTR when the socket has a timeout. */
bool syscall_can_restart(long number)
{
	switch (syscall_family(number)) {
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
	switch (syscall_family(call->number)) {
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

bool syscall_loses_deadline(const struct system_call *call)
{
	switch (syscall_family(call->number)) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		return (int)call->args[3] > 0;
	case SYS_rt_sigtimedwait:
		return call->args[2];
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return call->args[3];
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return call->args[4];
	case SYS_io_uring_enter:
		return call->args[3] & IORING_ENTER_EXT_ARG;
	default:
		return false;
	}
}

bool syscall_waits_for_socket(long number)
{
	switch (syscall_family(number)) {
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
		return true;
	default:
		return false;
	}
}

bool syscall_keeps_deadline(long number)
{
	switch (syscall_family(number)) {
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_futex:
		return true;
	default:
		return false;
	}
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
