// SPDX-License-Identifier: GPL-2.0-or-later
/* The entries and exits of functions without sleds, and USDT probes. */
#include "ctl/record/source/bpf/kernel/members.h"
#include "ctl/record/source/uprobes/record.h"
#include "uapi/xtrace_ring.h"

#include <bpf/usdt.bpf.h>

#define USDT_VALUES 6

static __always_inline struct probe_record *
probe_begin(struct pt_regs *regs, __u8 type, __u32 detail, __u64 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct kernel_member *member = member_of(task);
	struct probe_record *record;

	if (!member)
		return NULL;
	record = record_begin(member, task, type, size);
	if (!record)
		return NULL;
	record->head.detail = detail;
	record->stack = xtrace_record_stack(PT_REGS_SP(regs));
	record->address = PT_REGS_IP(regs);
	record->nr_values = 0;
	return record;
}

static __always_inline __u64 read_register(struct pt_regs *regs, __u64 number)
{
	__u64 value = 0, words = 0;

	/* The verifier allows no arithmetic on @regs, but does on a copy. */
	if (number && !bpf_probe_read_kernel(&words, sizeof(words), &regs))
		bpf_probe_read_kernel(&value, sizeof(value),
				      (__u64 *)words + number - 1);
	return value;
}

static __always_inline __u64 read_operand(struct pt_regs *regs,
					  union probe_cookie cookie)
{
	__u64 value = read_register(regs, cookie.base) + cookie.displacement +
		      (read_register(regs, cookie.index) << cookie.scale);

	if (cookie.is_memory)
		bpf_copy_from_user(&value, sizeof(value), (void *)value);
	return value;
}

/* It may sleep, as a jump's table may not have been paged in yet. */
SEC("uprobe.s")
int on_site(struct pt_regs *regs)
{
	union probe_cookie cookie = { bpf_get_attach_cookie(regs) };
	__u8 type = cookie.is_counted ? PROBE_COUNTED : PROBE_TIMED;
	__u64 operand = read_operand(regs, cookie);
	struct probe_record *record;

	if (cookie.has_values) {
		record = probe_begin(regs, type, cookie.site, sizeof(*record));
		if (!record)
			return 0;
		record->nr_values = NR_ARGUMENT_REGISTERS;
		read_arguments(regs, record->values);
		read_results(regs, record->results);
	} else {
		record = probe_begin(regs, type, cookie.site,
				     __builtin_offsetof(struct probe_record,
							results));
		if (!record)
			return 0;
	}
	record->operand = operand;
	record_end(record);
	return 0;
}

SEC("usdt")
int on_usdt(struct pt_regs *regs)
{
	long values[USDT_VALUES] = {};
	struct probe_record *record;
	__u32 count = 0;

	while (count < USDT_VALUES &&
	       !bpf_usdt_arg(regs, count, &values[count]))
		count++;
	record = probe_begin(regs, PROBE_USDT, bpf_usdt_cookie(regs),
			     sizeof(*record));
	if (!record)
		return 0;
	record->nr_values = count;
	__builtin_memcpy(record->values, values, sizeof(values));
	record_end(record);
	return 0;
}
