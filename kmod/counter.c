// SPDX-License-Identifier: GPL-2.0-only
/*
 * A thread that turns its cycle counter off would fault at its next event, so
 * its process is disarmed before that system call returns. Probes on the two
 * functions that can do it cost no other system call anything.
 */
#include <linux/kprobes.h>
#include <linux/moduleparam.h>

#include "kmod/cpu.h"
#include "kmod/kmod.h"

/* How many threads may be preempted within a probed function at once. */
#define MAX_CALLERS 256

static bool guards_counter;
module_param(guards_counter, bool, 0444);
MODULE_PARM_DESC(guards_counter, "Out: a target may turn its cycle counter off");

static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	if (xtrace_cpu_check_thread(current) == -EOPNOTSUPP)
		xtrace_registry_halt(current->mm, XTRACE_NO_COUNTER);
	return 0;
}

static struct kretprobe probes[] = {
#ifdef SET_TSC_CTL
	{ .kp.symbol_name = "set_tsc_mode" },
#endif
#ifdef TIF_NOTSC
	{ .kp.symbol_name = "disable_TSC" },
#endif
};

static int nr_registered;

/* A kernel without kprobes still serves; xtracectl then takes more care. */
void __init xtrace_counter_init(void)
{
	/* Link-time optimisation may have inlined the calls. */
	guards_counter = !IS_ENABLED(CONFIG_LTO);
	for (; nr_registered < (int)ARRAY_SIZE(probes); nr_registered++) {
		struct kretprobe *probe = &probes[nr_registered];

		probe->handler = on_return;
		probe->maxactive = MAX_CALLERS;
		if (register_kretprobe(probe)) {
			guards_counter = false;
			break;
		}
	}
}

void xtrace_counter_exit(void)
{
	for (int i = 0; i < nr_registered; i++)
		unregister_kretprobe(&probes[i]);
}
