// SPDX-License-Identifier: GPL-2.0-or-later
/* What all the programs share, and how they learn where the recorder lives. */
#include "ctl/record/source/bpf/kernel/members.h"

char LICENSE[] SEC("license") = "GPL";

__u64 losses[KERNEL_MAX_PROCESSES];
__u64 home_namespace;
__u32 home_level;

/* Never attached: the recorder runs it once. */
SEC("raw_tp")
int find_home(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid;

	home_level = BPF_CORE_READ(pid, level);
	upid = upid_at(pid, home_level);
	home_namespace = (__u64)BPF_CORE_READ(upid, ns);
	return 0;
}
