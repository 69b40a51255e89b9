// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "ctl/backend/ptrace/syscalls.h"

/* The process stands still while we look at its descriptors. */
#define MAX_DESCRIPTORS 256

/* A kernel without I/O accounting leaves those counts at 0. */
struct call_counts thread_count_calls(const struct thread *thread)
{
	struct call_counts counts = {
		.sleeps = thread_status(thread, "voluntary_ctxt_switches"),
	};
	char *io __free = thread_read_file(thread, "io");

	if (io) {
		proc_status_number(io, "syscr", &counts.reads);
		proc_status_number(io, "syscw", &counts.writes);
	}
	return counts;
}

static bool is_only_socket(const struct thread *thread, int fd)
{
	struct stat socket = thread_stat_file(thread, fd);
	bool only = S_ISSOCK(socket.st_mode);
	struct dirent *entry;
	char path[32];
	DIR *files;
	int dir;

	snprintf(path, sizeof(path), "task/%d/fd", thread->tid);
	dir = openat(thread->process->dir, path, O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return false;
	files = must_alloc(fdopendir(dir));
	for (int count = 0; only && (entry = readdir(files)); count++) {
		struct stat file;

		only = count < MAX_DESCRIPTORS &&
		       !fstatat(dir, entry->d_name, &file, 0) &&
		       (!S_ISSOCK(file.st_mode) ||
			file.st_ino == socket.st_ino);
	}
	closedir(files);
	return only;
}

bool lookalike_is_always_possible(long number)
{
	return number == SYS_semop || number == SYS_semtimedop ||
	       number == SYS_splice;
}

bool lookalike_is_possible(const struct thread *thread,
			   const struct call_counts *now)
{
	const struct call_counts *seen = &thread->counts;
	const struct system_call *call = &thread->asleep_in;

	/* The kernel counts these as they end, with any result. */
	switch (call->number) {
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
		return now->reads != seen->reads + 1;
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendfile:
		return now->writes != seen->writes + 1;
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
		return !is_only_socket(thread, (int)call->args[0]);
	case SYS_io_getevents:
	case SYS_io_uring_enter:
		return syscall_can_end_short(call) &&
		       now->sleeps > seen->sleeps + 1;
	default:
		/* A guess: loops seldom block on two epoll or signal sets. */
		return lookalike_is_always_possible(call->number);
	}
}
