// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a pidfd to an address space that the caller may trace. Modules can call
 * neither pidfd_get_pid() nor ptrace_may_access(), so we put both questions to
 * a private procfs, with the caller's credentials.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/uio.h>

#include "kmod/cpu.h"
#include "kmod/kmod.h"

#define PATH_SIZE   40
#define FDINFO_SIZE 256
#define PID_FIELD   "\nPid:\t"

static struct vfsmount *procfs;

int __init xtrace_access_init(void)
{
	struct file_system_type *type = get_fs_type("proc");

	if (!type)
		return -ENODEV;
	/* A procfs shows the pid namespace of whoever mounts it. */
	if (task_active_pid_ns(current) != &init_pid_ns) {
		pr_info("load the module from the initial pid namespace\n");
		return -EINVAL;
	}
	procfs = kern_mount(type);
	return PTR_ERR_OR_ZERO(procfs);
}

void xtrace_access_exit(void)
{
	kern_unmount(procfs);
}

/* For a file that is there. procfs says ENOENT if it cannot allocate an inode. */
static struct file *open_in_procfs(const char *path, int flags)
{
	struct file *file = file_open_root_mnt(procfs, path, flags, 0);

	return file == ERR_PTR(-ENOENT) ? ERR_PTR(-ENOMEM) : file;
}

static ssize_t read_fdinfo(int fd, char *text, size_t size)
{
	char path[PATH_SIZE];
	struct iov_iter iter;
	struct kvec vector = { text, size };
	struct kiocb kiocb;
	struct file *file;
	ssize_t length;

	file = fget(fd);
	if (!file)
		return -EBADF;
	fput(file);

	snprintf(path, sizeof(path), "%d/fdinfo/%d", task_pid_nr(current), fd);
	file = open_in_procfs(path, O_RDONLY);
	if (IS_ERR(file))
		return PTR_ERR(file);

	/* kernel_read() refuses files that only have seq_read(). */
	init_sync_kiocb(&kiocb, file);
	iov_iter_kvec(&iter, ITER_DEST, &vector, 1, size);
	length = seq_read_iter(&kiocb, &iter);
	fput(file);
	return length;
}

/* The process's number in the initial namespace, while it has not been reaped. */
static int pidfd_number(int pidfd)
{
	char text[FDINFO_SIZE], *field;
	ssize_t length;
	int number;

	length = read_fdinfo(pidfd, text, sizeof(text) - 1);
	if (length < 0)
		return length;
	text[length] = '\0';

	field = strstr(text, PID_FIELD);
	if (!field)
		return -EBADF;
	field += strlen(PID_FIELD);
	if (kstrtoint(strsep(&field, "\n"), 10, &number))
		return -EBADF;
	return number > 0 ? number : -ESRCH;
}

struct pid *xtrace_pidfd_to_pid(int pidfd)
{
	int number = pidfd_number(pidfd), again;
	struct task_struct *task;
	struct pid *pid = NULL;

	if (number < 0)
		return ERR_PTR(number);

	rcu_read_lock();
	task = pid_task(find_pid_ns(number, &init_pid_ns), PIDTYPE_PID);
	if (task)
		pid = get_task_pid(task, PIDTYPE_TGID);
	rcu_read_unlock();

	/* If it still has the number, nobody else had it in between. */
	again = pidfd_number(pidfd);
	if (pid && again == number)
		return pid;
	put_pid(pid);
	return ERR_PTR(again < 0 ? again : -ESRCH);
}

/* The first thread may have left, so take any that has the memory. */
static struct task_struct *get_live_thread(struct pid *pid)
{
	struct task_struct *leader, *thread, *found = NULL;

	rcu_read_lock();
	leader = pid_task(pid, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, thread) {
			if (READ_ONCE(thread->mm)) {
				found = get_task_struct(thread);
				break;
			}
		}
	}
	rcu_read_unlock();
	return found;
}

static int check_ptrace_access(struct task_struct *task, struct mm_struct *mm)
{
	char path[PATH_SIZE];
	struct file *file;

	snprintf(path, sizeof(path), "%d/mem", task_pid_nr(task));
	file = open_in_procfs(path, O_RDWR);
	if (!IS_ERR(file))
		fput(file);

	/* After an exit or an exec, the answer was about something else. */
	if (READ_ONCE(task->mm) != mm)
		return -ESRCH;
	return PTR_ERR_OR_ZERO(file);
}

/* Whether the trampolines can run in all of the process's threads. */
int xtrace_check_threads(struct pid *pid)
{
	struct task_struct *leader, *thread;
	int err = 0;

	rcu_read_lock();
	leader = pid_task(pid, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, thread)
			err = err ?: xtrace_cpu_check_thread(thread);
	}
	rcu_read_unlock();
	return err;
}

/* The process's address space, for mmput(), if the caller may trace it. */
struct mm_struct *xtrace_access_mm(struct pid *pid)
{
	struct task_struct *task = get_live_thread(pid);
	struct mm_struct *mm;
	int err = -ESRCH;

	if (!task)
		return ERR_PTR(err);

	mm = get_task_mm(task);
	if (mm) {
		err = check_ptrace_access(task, mm) ?: xtrace_check_threads(pid);
		if (err)
			mmput(mm);
	}
	put_task_struct(task);
	return err ? ERR_PTR(err) : mm;
}

/* The credentials of the process that runs in the attachment's memory, or NULL. */
const struct cred *xtrace_get_target_cred(struct xtrace_attachment *attachment)
{
	struct task_struct *task = get_live_thread(attachment->target);
	const struct cred *cred;

	if (!task)
		return NULL;
	cred = get_task_cred(task);
	/* An exec changes the memory first, and then the credentials. */
	smp_rmb();
	if (READ_ONCE(task->mm) != attachment->mm) {
		put_cred(cred);
		cred = NULL;
	}
	put_task_struct(task);
	return cred;
}

/* Our worker has no limits, but past its own the target could map no more. */
int xtrace_check_room(struct xtrace_attachment *attachment, u64 bytes)
{
	u64 pages = READ_ONCE(attachment->mm->total_vm) + (bytes >> PAGE_SHIFT);
	struct task_struct *leader;
	int err = 0;

	rcu_read_lock();
	leader = pid_task(attachment->target, PIDTYPE_TGID);
	if (leader && pages > task_rlimit(leader, RLIMIT_AS) >> PAGE_SHIFT)
		err = -ENOSPC;
	rcu_read_unlock();
	return err;
}

static bool sample(struct task_struct *thread, struct mm_struct *mm,
		   struct xtrace_status *status)
{
	u64 pointer = 0;

	/* The lock holds off an exec, whose addresses are not ours to tell. */
	task_lock(thread);
	if (thread->mm == mm &&
	    !(thread->flags & (PF_EXITING | PF_IO_WORKER | PF_USER_WORKER)))
		pointer = xtrace_cpu_thread_pointer(thread);
	task_unlock(thread);
	if (!pointer)
		return false;

	status->thread_pointer = pointer;
	status->thread_id = task_pid_nr_ns(thread, task_active_pid_ns(thread));
	return true;
}

void xtrace_sample_thread(struct xtrace_attachment *attachment,
			  struct xtrace_status *status)
{
	struct task_struct *leader, *thread;

	rcu_read_lock();
	leader = pid_task(attachment->target, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, thread)
			if (sample(thread, attachment->mm, status))
				break;
	}
	rcu_read_unlock();
}
