// SPDX-License-Identifier: GPL-2.0-only
/*
 * Making way for uprobes. Removing one writes back the file's first byte, which
 * would tear a detour's jump that had come under it. So whenever the kernel sets
 * one, each attachment with uprobes puts back the other bytes of such jumps.
 */
#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "kmod/kmod.h"

/* A debugger puts back the byte that it found, so its breakpoints need the rest. */
bool xtrace_traps_are_uprobes(struct xtrace_attachment *attachment)
{
	struct task_struct *leader, *thread;
	bool debugged = false;

	if (!mm_flags_test(MMF_HAS_UPROBES, attachment->mm))
		return false;
	rcu_read_lock();
	leader = pid_task(attachment->target, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, thread)
			debugged |= !!READ_ONCE(thread->ptrace);
	}
	rcu_read_unlock();
	return !debugged;
}

/* The uprobe is set under the mmap_lock, so it is there once we can read. */
void xtrace_yield_to_uprobes(struct work_struct *work)
{
	struct xtrace_attachment *attachment =
		container_of(work, struct xtrace_attachment, yield);
	struct xtrace_object *object;
	unsigned long handle;

	if (!mmget_not_zero(attachment->mm))
		return;
	mutex_lock(&attachment->lock);
	xa_for_each(&attachment->objects, handle, object)
		if (xtrace_text_yield(object, attachment) > 0)
			set_bit(XTRACE_OVERWRITTEN, &attachment->flags);
	mutex_unlock(&attachment->lock);
	mmput(attachment->mm);
}

static int alert(struct xtrace_attachment *attachment, void *unused)
{
	if (mm_flags_test(MMF_HAS_UPROBES, attachment->mm))
		xtrace_attachment_defer(&attachment->yield);
	return 0;
}

static void alert_all(struct work_struct *work)
{
	xtrace_registry_walk(0, alert, NULL);
}

static DECLARE_WORK(alert_work, alert_all);

static void leave_probe(struct irq_work *work)
{
	queue_work(system_highpri_wq, &alert_work);
}

static DEFINE_IRQ_WORK(leave_work, leave_probe);

static int on_set_swbp(struct kprobe *probe, struct pt_regs *regs)
{
	irq_work_queue(&leave_work);
	return 0;
}

static struct kprobe probe = {
	.symbol_name = "set_swbp",
	.pre_handler = on_set_swbp,
};

static bool registered;

/* On ARM, a uprobe covers a whole instruction. */
void __init xtrace_uprobes_init(void)
{
	registered = IS_ENABLED(CONFIG_X86_64) && !register_kprobe(&probe);
}

void xtrace_uprobes_exit(void)
{
	if (registered)
		unregister_kprobe(&probe);
	irq_work_sync(&leave_work);
	cancel_work_sync(&alert_work);
}
