// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replacing whole instructions of a process whose threads are running, so that
 * none of them ever fetches a part of the old and a part of the new.
 */
#include <linux/highmem.h>
#include <linux/kdebug.h>
#include <linux/stop_machine.h>

#include "kmod/cpu.h"
#include "kmod/kmod.h"

/* Drop the changes whose bytes are no longer those that the engine saw. */
static void compare(struct xtrace_poke *poke)
{
	for (u32 i = 0; i < poke->count; i++) {
		struct xtrace_change *change = &poke->changes[i];
		u8 bytes[sizeof(change->from)];

		if (change->missed)
			continue;
		memcpy_from_page(bytes, poke->pages[i],
				 offset_in_page(change->address), change->size);
		change->missed = memcmp(bytes, change->from, change->size);
	}
}

static void store(struct xtrace_poke *poke, u32 index, u32 offset,
		  const u8 *bytes, u32 size)
{
	struct xtrace_change *change = &poke->changes[index];

	if (!change->missed)
		xtrace_store_code(poke->pages[index],
				  offset_in_page(change->address) + offset,
				  bytes, size);
}

#ifdef CONFIG_X86_64
/*
 * This is how the kernel patches itself, with the CPUs serialised after each step:
 *
 *	1. Store int3 in the first byte. A thread that meets it is sent back.
 *	2. Store the other bytes.
 *	3. Store the first byte.
 *
 * No step can fail or be preempted, and the mmap_lock keeps fork(), debuggers and
 * uprobes from seeing one. A trap keeps interrupts off until on_trap() has run, so
 * none is under way once the CPUs have been serialised.
 */
static DEFINE_RAW_SPINLOCK(pokes_lock);
static LIST_HEAD(pokes);

static bool is_being_replaced(struct mm_struct *mm, unsigned long address)
{
	struct xtrace_poke *poke;

	list_for_each_entry(poke, &pokes, link) {
		if (poke->mm != mm)
			continue;
		for (u32 i = 0; i < poke->count; i++)
			if (poke->changes[i].address == address)
				return !poke->changes[i].missed;
	}
	return false;
}

static int on_trap(struct notifier_block *block, unsigned long event, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	bool ours;

	if (event != DIE_INT3 || !user_mode(regs) || list_empty(&pokes))
		return NOTIFY_DONE;

	raw_spin_lock(&pokes_lock);
	ours = is_being_replaced(current->mm, regs->ip - INT3_INSN_SIZE);
	raw_spin_unlock(&pokes_lock);
	if (!ours)
		return NOTIFY_DONE;
	regs->ip -= INT3_INSN_SIZE;
	return NOTIFY_STOP;
}

/* Ahead of the uprobes' notifier, which takes every trap for its own. */
static struct notifier_block trap_notifier = {
	.notifier_call = on_trap,
	.priority = INT_MAX,
};

int __init xtrace_poke_init(void)
{
	return register_die_notifier(&trap_notifier);
}

void xtrace_poke_exit(void)
{
	unregister_die_notifier(&trap_notifier);
}

static void store_first_bytes(struct xtrace_poke *poke)
{
	for (u32 i = 0; i < poke->count; i++)
		store(poke, i, 0, poke->changes[i].to, 1);
	xtrace_sync_cpus(poke->mm);
}

static void replace_in_steps(struct xtrace_poke *poke)
{
	const u8 int3 = INT3_INSN_OPCODE;

	for (u32 i = 0; i < poke->count; i++)
		store(poke, i, 0, &int3, 1);
	xtrace_sync_cpus(poke->mm);
	for (u32 i = 0; i < poke->count; i++)
		store(poke, i, 1, poke->changes[i].to + 1,
		      poke->changes[i].size - 1);
	xtrace_sync_cpus(poke->mm);
	store_first_bytes(poke);

	/* QEMU before 8.1 may miss a store to code that it is just translating. */
	if (cpu_feature_enabled(X86_FEATURE_HYPERVISOR))
		store_first_bytes(poke);
}

void xtrace_poke_and_unlock(struct xtrace_poke *poke)
{
	compare(poke);

	preempt_disable();
	raw_spin_lock(&pokes_lock);
	list_add(&poke->link, &pokes);
	raw_spin_unlock(&pokes_lock);

	replace_in_steps(poke);

	raw_spin_lock(&pokes_lock);
	list_del(&poke->link);
	raw_spin_unlock(&pokes_lock);
	preempt_enable();

	mmap_write_unlock(poke->mm);
}

#else
/*
 * ARM lets only a few kinds of instruction change under a running thread, and most
 * that detours replace are of none. So, as for a kprobe, every CPU waits.
 * ARM32 refuses detours, and never gets here.
 */
int __init xtrace_poke_init(void)
{
	return 0;
}

void xtrace_poke_exit(void)
{
}

static int replace_words(void *argument)
{
	struct xtrace_poke *poke = argument;

	compare(poke);
	for (u32 i = 0; i < poke->count; i++)
		store(poke, i, 0, poke->changes[i].to, poke->changes[i].size);
#ifdef CONFIG_ARM64
	/* The other CPUs fetch afresh when they return to the process. */
	asm volatile("ic ialluis" : : : "memory");
	dsb(ish);
#endif
	return 0;
}

/*
 * The CPU hotplug lock is taken outside the mmap_lock. A fork() copies whole words,
 * and if a page is replaced meanwhile, the engine's next round finds out.
 */
void xtrace_poke_and_unlock(struct xtrace_poke *poke)
{
	mmap_write_unlock(poke->mm);
	stop_machine(replace_words, poke, NULL);
}
#endif
