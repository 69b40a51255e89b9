// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls of functions without sleds, and USDT probes. */
#include "ctl/record/source/bpf/kernel/members.h"
#include "ctl/record/source/uprobes/record.h"

#include <bpf/usdt.bpf.h>

/* A thread with this many return probes pending gets no more. */
#define MAX_URETPROBE_DEPTH 64
#define USDT_VALUES	    6

static __always_inline struct kernel_probe_record *
probe_begin(__u8 type, __u64 cookie, __u64 stack, __u64 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct kernel_member *member = member_of(task);
	struct kernel_probe_record *record;

	if (!member)
		return NULL;
	record = record_begin(member, task, type, size);
	if (!record)
		return NULL;
	record->head.detail = cookie;
	record->stack = stack;
	record->nr_values = 0;
	return record;
}

static __always_inline __u8 entry_flags(struct pt_regs *regs, __u64 cookie)
{
	struct task_struct *task = bpf_get_current_task_btf();
	unsigned int depth = task->utask->depth;

	if (cookie & COOKIE_ENTRY_ONLY || depth >= MAX_URETPROBE_DEPTH)
		return KERNEL_ENTRY_ONLY;
	/* A probed caller has had its return sent to the kernel's page. */
	if (depth &&
	    return_address(regs) == task->mm->uprobes_state.xol_area->vaddr)
		return KERNEL_TAIL_CALLED;
	return 0;
}

SEC("uprobe")
int on_entry(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs), stack = PT_REGS_SP(regs);
	struct kernel_probe_record *record;

	if (cookie & COOKIE_VALUES) {
		record = probe_begin(KERNEL_ENTER, cookie, stack,
				     KERNEL_PROBE_SIZE(NR_ARGUMENT_REGISTERS));
		if (!record)
			return 0;
		record->nr_values = NR_ARGUMENT_REGISTERS;
		read_arguments(regs, record->values);
	} else {
		record = probe_begin(KERNEL_ENTER, cookie, stack,
				     KERNEL_PROBE_SIZE(0));
		if (!record)
			return 0;
	}
	record->head.flags = entry_flags(regs, cookie);
	record_end(record);
	return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	struct kernel_probe_record *record =
		probe_begin(KERNEL_EXIT, cookie, PT_REGS_SP(regs) - RETURN_POPS,
			    KERNEL_PROBE_SIZE(2));

	if (!record)
		return 0;
	record->nr_values = cookie & COOKIE_VALUES ? 2 : 0;
	read_results(regs, record->values);
	record_end(record);
	return 0;
}

SEC("usdt")
int on_usdt(struct pt_regs *regs)
{
	long values[USDT_VALUES] = {};
	struct kernel_probe_record *record;
	__u32 count = 0;

	while (count < USDT_VALUES &&
	       !bpf_usdt_arg(regs, count, &values[count]))
		count++;
	record = probe_begin(KERNEL_USDT, bpf_usdt_cookie(regs),
			     PT_REGS_SP(regs), KERNEL_PROBE_SIZE(USDT_VALUES));
	if (!record)
		return 0;
	record->nr_values = count;
	__builtin_memcpy(record->values, values, sizeof(values));
	record_end(record);
	return 0;
}
