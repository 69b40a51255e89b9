/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module is written for the newest kernel; this backfills down to 6.1.
 * features/probe.c finds out what is missing.
 */
#ifndef XTRACE_KMOD_COMPAT_H
#define XTRACE_KMOD_COMPAT_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/rseq.h>
#include <linux/sched.h>
#include <linux/sched/coredump.h>
#include <linux/version.h>
#include <net/genetlink.h>

#include "kernel_features.h"

#if KERNEL_VERSION(6, 1, 0) > LINUX_VERSION_CODE
#error "xtrace needs Linux 6.1 or later"
#endif

#ifndef HAVE_VM_FLAGS_SET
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

#ifndef HAVE_GET_PAGES_WITHOUT_VMAS
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#ifndef HAVE_PIN_PAGES_WITHOUT_VMAS
#define pin_user_pages_remote(mm, start, count, flags, pages, locked) \
	pin_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

/* The inode that /proc/PID/maps shows. */
#ifndef HAVE_FILE_USER_INODE
#define file_user_inode(file) file_inode(file)
#endif

#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN GENL_UNS_ADMIN_PERM
#endif

#ifndef HAVE_HRTIMER_SETUP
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
#ifndef HAVE_EXIT_GROUP_DEAD
#define EXIT_PROBE_ARGS struct task_struct *task
#else
#define EXIT_PROBE_ARGS struct task_struct *task, bool group_dead
#endif

#ifndef HAVE_VFS_MMAP
#define vfs_mmap(file, vma) call_mmap(file, vma)
#endif

#ifndef HAVE_MM_FLAGS_TEST
#define mm_flags_test(flag, mm) test_bit(flag, &(mm)->flags)
#endif

#ifndef HAVE_RSEQ_SCHED_SWITCH_EVENT
#define rseq_sched_switch_event(task) rseq_preempt(task)
#endif

/*
 * From 6.19, arm64 left rseq sections running when it interrupted them. The fix,
 * commit 411c1cf43039, took away its own way back to user space.
 */
#if defined(CONFIG_ARM64) && defined(HAVE_RSEQ_LEGACY_EXIT)
#define RSEQ_IS_BROKEN true
#else
#define RSEQ_IS_BROKEN false
#endif

#ifndef HAVE_SHMEM_VMA_FLAGS
#define SHMEM_RESERVE 0
#else
#define SHMEM_RESERVE ((vma_flags_t){})
#endif

#endif
