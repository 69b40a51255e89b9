/* SPDX-License-Identifier: GPL-2.0-only */
/* The module is written for the newest kernel; this backfills down to 6.1. */
#ifndef XTRACE_KMOD_COMPAT_H
#define XTRACE_KMOD_COMPAT_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sched/coredump.h>
#include <linux/version.h>
#include <net/genetlink.h>

#define BEFORE_LINUX(major, minor) \
	(KERNEL_VERSION(major, minor, 0) > LINUX_VERSION_CODE)

#if !BEFORE_LINUX(6, 8)
#include <linux/rseq.h>
#endif

#if BEFORE_LINUX(6, 1)
#error "xtrace needs Linux 6.1 or later"
#endif

#if BEFORE_LINUX(6, 3)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

/* Some 6.1 releases have it too. */
#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0
#endif

#if BEFORE_LINUX(6, 5)
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#define pin_user_pages_remote(mm, start, count, flags, pages, locked) \
	pin_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

/* The inode that /proc/PID/maps shows. */
#if BEFORE_LINUX(6, 8)
#define file_user_inode(file) file_inode(file)
#endif

#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN GENL_UNS_ADMIN_PERM
#endif

#if BEFORE_LINUX(6, 13)
static inline void
hrtimer_setup(struct hrtimer *timer,
	      enum hrtimer_restart (*function)(struct hrtimer *),
	      clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* The compiler does not check a probe against its tracepoint. */
#if BEFORE_LINUX(6, 16)
#define EXIT_PROBE_ARGS struct task_struct *task
#else
#define EXIT_PROBE_ARGS struct task_struct *task, bool group_dead
#endif

#if BEFORE_LINUX(6, 17)
#define vfs_mmap(file, vma) call_mmap(file, vma)
#endif

#if BEFORE_LINUX(6, 18)
#define mm_flags_test(flag, mm) test_bit(flag, &(mm)->flags)
#endif

#if BEFORE_LINUX(6, 19)
#define rseq_sched_switch_event(task) rseq_preempt(task)
#endif

#if BEFORE_LINUX(7, 0)
#define SHMEM_RESERVE 0
#else
#define SHMEM_RESERVE ((vma_flags_t){})
#endif

#endif
