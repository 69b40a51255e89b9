/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that the module itself knows of an instruction set:
 *
 * xtrace_cpu_check_thread()	whether the trampolines can run in a task
 * xtrace_cpu_thread_pointer()	that task's, or 0
 * xtrace_cpu_clean_code()	let instruction fetches see a unit just stored
 * xtrace_cpu_refetch()		discard what this CPU has fetched ahead
 * xtrace_cpus_of()		the CPUs that may hold an address space's code
 */
#ifndef XTRACE_KMOD_CPU_H
#define XTRACE_KMOD_CPU_H

#include <linux/mm_types.h>
#include <linux/sched.h>
#include <linux/smp.h>

#if defined(CONFIG_X86_64)
#include <asm/sync_core.h>
#include <asm/text-patching.h>

typedef u8 xtrace_code_unit_t;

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

static inline void xtrace_cpu_clean_code(void *unit)
{
}

static inline void xtrace_cpu_refetch(void *unused)
{
	sync_core();
}

/* switch_mm() serialises a CPU that joins later. */
static inline const struct cpumask *xtrace_cpus_of(struct mm_struct *mm)
{
	return mm_cpumask(mm);
}

#elif defined(CONFIG_ARM64)
#include <linux/compat.h>

typedef u32 xtrace_code_unit_t;

static inline int xtrace_cpu_check_thread(struct task_struct *task)
{
	if (is_compat_thread(task_thread_info(task)))
		return -ENOEXEC;
#ifdef TIF_TSC_SIGSEGV
	if (test_tsk_thread_flag(task, TIF_TSC_SIGSEGV))
		return -EOPNOTSUPP;
#endif
	return 0;
}

struct xtrace_thread_sample {
	struct task_struct *task;
	u64 pointer;
};

/* User space sets the register itself, and only a task switch saves it. */
static inline void xtrace_cpu_sample_thread(void *argument)
{
	struct xtrace_thread_sample *sample = argument;

	if (sample->task == current)
		sample->pointer = read_sysreg(tpidr_el0);
	else
		sample->pointer = READ_ONCE(sample->task->thread.uw.tp_value);
}

static inline u64 xtrace_cpu_thread_pointer(struct task_struct *task)
{
	struct xtrace_thread_sample sample = { task };

	if (smp_call_function_single(task_cpu(task), xtrace_cpu_sample_thread,
				     &sample, true))
		xtrace_cpu_sample_thread(&sample);
	return sample.pointer;
}

/* Not "dc cvau", which some Cortex-A53s get wrong. */
static inline void xtrace_cpu_clean_code(void *unit)
{
	asm volatile("dc civac, %0" : : "r"(unit) : "memory");
	dsb(ish);
}

/* The cache may be indexed by the target's addresses, so drop all of it. */
static inline void xtrace_cpu_refetch(void *unused)
{
	asm volatile("ic iallu" : : : "memory");
	dsb(nsh);
	isb();
}

/* mm_cpumask() is not kept up here. */
static inline const struct cpumask *xtrace_cpus_of(struct mm_struct *mm)
{
	return cpu_online_mask;
}

#elif defined(CONFIG_ARM)
#include <asm/arch_timer.h>
#include <asm/cputype.h>
#include <asm/hwcap.h>

#define ID_PFR1_GENERIC_TIMER GENMASK(19, 16)

typedef u32 xtrace_code_unit_t;

static inline int xtrace_cpu_check_thread(struct task_struct *task)
{
	if (!(elf_hwcap & HWCAP_VFP))
		return -ENOEXEC;
	if (!(read_cpuid_ext(CPUID_EXT_PFR1) & ID_PFR1_GENERIC_TIMER) ||
	    !(arch_timer_get_cntkctl() & ARCH_TIMER_USR_VCT_ACCESS_EN))
		return -EOPNOTSUPP;
	return 0;
}

static inline u64 xtrace_cpu_thread_pointer(struct task_struct *task)
{
	return READ_ONCE(task_thread_info(task)->tp_value[0]);
}

static inline void xtrace_cpu_clean_code(void *unit)
{
	/* DCCMVAU */
	asm volatile("mcr p15, 0, %0, c7, c11, 1" : : "r"(unit) : "memory");
	dsb(ish);
}

/* The cache may be indexed by the target's addresses, so drop all of it. */
static inline void xtrace_cpu_refetch(void *unused)
{
	/* ICIALLU and BPIALL */
	asm volatile("mcr p15, 0, %0, c7, c5, 0\n\t"
		     "mcr p15, 0, %0, c7, c5, 6" : : "r"(0) : "memory");
	dsb(nsh);
	isb();
}

/* A CPU leaves mm_cpumask() with its instruction cache as it was. */
static inline const struct cpumask *xtrace_cpus_of(struct mm_struct *mm)
{
	return cpu_online_mask;
}
#endif

#endif
