// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "ctl/backend/ptrace/syscalls.h"
#include "ctl/backend/ptrace/transfer.h"
#include "ctl/backend/ptrace/vdso.h"

/* Other files and devices have reasons of their own for a short count. */
static bool is_stream(const struct thread *thread, int fd)
{
	struct stat file;
	char path[48];

	snprintf(path, sizeof(path), "task/%d/fd/%d", thread->tid, fd);
	if (fstatat(thread->process->dir, path, &file, 0))
		return false;
	if (S_ISCHR(file.st_mode))
		return major(file.st_rdev) == TTY_MAJOR ||
		       major(file.st_rdev) == UNIX98_PTY_SLAVE_MAJOR;
	return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode);
}

static bool is_blocking(const struct thread *thread, int fd)
{
	static const char label[] = "flags:";
	char path[48], *info;
	const char *flags;
	bool blocking;

	snprintf(path, sizeof(path), "task/%d/fdinfo/%d", thread->tid, fd);
	info = proc_read_file(thread->process->dir, path);
	flags = info ? strstr(info, label) : NULL;
	blocking = flags &&
		   !(strtoul(flags + strlen(label), NULL, 8) & O_NONBLOCK);
	free(info);
	return blocking;
}

static bool was_cut_short(const struct thread *thread)
{
	struct system_call call = registers_call(&thread->registers);
	s64 done = registers_result(&thread->registers);

	return syscall_can_resume(&call) && done > 0 &&
	       (u64)done < call.args[2] &&
	       is_stream(thread, (int)call.args[0]) &&
	       is_blocking(thread, (int)call.args[0]);
}

/* The stub stays for good, since the thread may sleep in it for any time. */
static u64 install_stub(const struct process *process)
{
	struct maps maps;
	u64 stub;

	if (maps_read(process, &maps))
		return 0;
	stub = vdso_room(process, &maps, ROOM_TRANSFER);
	maps_release(&maps);
	if (!stub || process_write(process, stub, transfer_stub.bytes,
				   transfer_stub.size))
		return 0;
	return stub;
}

void transfer_resume(struct thread *thread)
{
	struct registers registers = thread->registers;
	struct transfer_frame frame;
	u64 stub, address;

	/* After job control's stop, the short count is not of our making. */
	if (thread->in_group_stop || !was_cut_short(thread))
		return;
	stub = install_stub(thread->process);
	if (!stub)
		return;
	address = registers_resume_transfer(&registers, stub, &frame);
	if (!address ||
	    !process_write(thread->process, address, &frame, sizeof(frame)))
		registers_set(thread->tid, &registers);
}
