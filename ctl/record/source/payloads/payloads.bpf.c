// SPDX-License-Identifier: GPL-2.0-or-later
/* The first bytes of each read from a socket, as the system call returns. */
#include <linux/magic.h>

#include "ctl/record/source/bpf/kernel/members.h"
#include "ctl/record/source/payloads/record.h"

#define NR_POLLERS 4096
/* In struct msghdr. */
#define MESSAGE_VECTOR 16

const volatile __u8 roles[NR_SYSCALLS];
/* By a thread's id: that id, if it has polled since its last read. */
int pollers[NR_POLLERS];

/* The inode number of the socket @fd, or 0 for any other file. */
static __always_inline __u64 socket_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(void *), table->fd + fd);
	if (BPF_CORE_READ(file, f_path.dentry, d_sb, s_magic) != SOCKFS_MAGIC)
		return 0;
	return BPF_CORE_READ(file, f_inode, i_ino);
}

/* Turn *@address into that of the first buffer, and return that one's size. */
static __always_inline __u64 find_buffer(__u8 role, __u64 *address)
{
	__u64 vector[2] = {};

	if (role == ROLE_READ_BUFFER)
		return PAYLOAD_BYTES;
	if (role == ROLE_READ_MESSAGE)
		bpf_probe_read_user(address, sizeof(*address),
				    (void *)(*address + MESSAGE_VECTOR));
	bpf_probe_read_user(vector, sizeof(vector), (void *)*address);
	*address = vector[0];
	return vector[1];
}

static __always_inline void put_payload(const struct kernel_member *member,
					struct task_struct *task,
					struct pt_regs *regs, __u8 role,
					__u64 count)
{
	__u64 socket = socket_of(task, syscall_argument(regs));
	__u64 address = syscall_second_argument(regs), size;
	int *poller = &pollers[(__u32)task->pid % NR_POLLERS];
	struct payload_record *record;

	record = socket ? record_begin(member, task, 0, sizeof(*record)) : NULL;
	if (!record)
		return;
	size = find_buffer(role, &address);
	size = size < count ? size : count;
	barrier_var(size);
	if (size > PAYLOAD_BYTES)
		size = PAYLOAD_BYTES;
	if (bpf_probe_read_user(record->bytes, size, (void *)address))
		size = 0;
	record->head.detail = size;
	record->head.flags = size < count ? PAYLOAD_IS_CUT : 0;
	record->socket = socket;
	if (*poller == task->pid) {
		record->head.flags |= PAYLOAD_FOLLOWS_POLL;
		*poller = 0;
	}
	record_end(record);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long result)
{
	__u64 number = syscall_number(regs);
	const struct kernel_member *member;
	struct task_struct *task;
	__u8 role;

	barrier_var(number);
	if (number >= NR_SYSCALLS || result <= 0)
		return 0;
	role = roles[number];
	if (role == ROLE_NONE)
		return 0;
	task = bpf_get_current_task_btf();
	member = member_of(task);
	if (member && role == ROLE_POLL)
		pollers[(__u32)task->pid % NR_POLLERS] = task->pid;
	else if (member)
		put_payload(member, task, regs, role, result);
	return 0;
}
