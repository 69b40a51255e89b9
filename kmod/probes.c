// SPDX-License-Identifier: GPL-2.0-only
/* Notices a target's fork, exec and exit, through the scheduler's tracepoints. */
#include <linux/binfmts.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>

#include "kmod/kmod.h"

static void announce_fork(struct xtrace_attachment *attachment, void *child)
{
	if (attachment->mm == current->mm)
		xtrace_announce(attachment, XTRACE_CMD_FORK, child);
}

/* An attachment may be made to the new program before we get here. */
static void announce_exec(struct xtrace_attachment *attachment, void *unused)
{
	if (attachment->mm != current->mm &&
	    !test_and_set_bit(XTRACE_ENDED, &attachment->flags))
		xtrace_announce(attachment, XTRACE_CMD_EXEC, NULL);
}

static void announce_exit(struct xtrace_attachment *attachment, void *unused)
{
	if (!test_and_set_bit(XTRACE_ENDED, &attachment->flags))
		xtrace_announce(attachment, XTRACE_CMD_EXIT, NULL);
}

static void on_fork(void *unused, struct task_struct *parent,
		    struct task_struct *child)
{
	if (!same_thread_group(parent, child))
		xtrace_registry_find(parent, announce_fork, child);
}

static void on_exec(void *unused, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *program)
{
	xtrace_registry_find(task, announce_exec, NULL);
}

static void on_exit(void *unused, EXIT_PROBE_ARGS)
{
	if (!atomic_read(&task->signal->live))
		xtrace_registry_find(task, announce_exit, NULL);
}

static struct probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint;
} probes[] = {
	{ "sched_process_fork", on_fork },
	{ "sched_process_exec", on_exec },
	{ "sched_process_exit", on_exit },
};

static void match_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(tracepoint->name, probes[i].name))
			probes[i].tracepoint = tracepoint;
}

static void unregister_probes(size_t count)
{
	while (count--)
		tracepoint_probe_unregister(probes[count].tracepoint,
					    probes[count].function, NULL);
	tracepoint_synchronize_unregister();
}

int __init xtrace_probes_init(void)
{
	for_each_kernel_tracepoint(match_tracepoint, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		struct probe *probe = &probes[i];
		int err = -ENOENT;

		if (probe->tracepoint)
			err = tracepoint_probe_register(probe->tracepoint,
							probe->function, NULL);
		if (err) {
			unregister_probes(i);
			return err;
		}
	}
	return 0;
}

void xtrace_probes_exit(void)
{
	unregister_probes(ARRAY_SIZE(probes));
}
