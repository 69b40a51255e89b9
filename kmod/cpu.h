/* SPDX-License-Identifier: GPL-2.0-only */
/* All that the module itself knows of an instruction set. */
#ifndef XTRACE_KMOD_CPU_H
#define XTRACE_KMOD_CPU_H

#include <linux/sched.h>

#ifdef CONFIG_X86_64
#include <asm/sync_core.h>

/* Whether the trampolines can run in @task. */
static inline int xtrace_cpu_check_thread(struct task_struct *task)
{
	if (test_tsk_thread_flag(task, TIF_ADDR32))
		return -ENOEXEC;
	return test_tsk_thread_flag(task, TIF_NOTSC) ? -EOPNOTSUPP : 0;
}

static inline u64 xtrace_cpu_thread_pointer(struct task_struct *task)
{
	return READ_ONCE(task->thread.fsbase);
}

/* Discard the instructions that this CPU has fetched ahead. */
static inline void xtrace_cpu_refetch(void *unused)
{
	sync_core();
}
#endif

#endif
