// SPDX-License-Identifier: GPL-2.0-or-later
/* What the programs must be told of the kernel, since libbpf cannot fit them to it. */
#include <bpf/btf.h>
#include <pthread.h>

#include "ctl/record/source/bpf/programs.h"

static struct kernel_facts facts;

/* Where a per-CPU variable is within each CPU's area, or -ENOENT. */
static s64 per_cpu_offset(const struct btf *btf, const char *name)
{
	int section =
		btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	int variable = btf__find_by_name_kind(btf, name, BTF_KIND_VAR);
	const struct btf_type *type;

	if (section < 0 || variable < 0)
		return -ENOENT;
	type = btf__type_by_id(btf, section);
	for (u16 i = 0; i < btf_vlen(type); i++)
		if (btf_var_secinfos(type)[i].type == (u32)variable)
			return btf_var_secinfos(type)[i].offset;
	return -ENOENT;
}

/* From Linux 6.2 to 6.14, the count follows a pointer in pcpu_hot. */
static s64 find_preempt_count(const struct btf *btf)
{
	s64 count = per_cpu_offset(btf, "__preempt_count");
	s64 hot = per_cpu_offset(btf, "pcpu_hot");
	s64 queue = per_cpu_offset(btf, "runqueues");

	if (count < 0 && hot >= 0)
		count = hot + (s64)sizeof(u64);
	return count < 0 || queue < 0 ? 0 : count - queue;
}

static void find_facts(void)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF);

	/* Then loading fails too, and says why. */
	if (!btf)
		return;
	facts.preempt_count = find_preempt_count(btf);
	facts.traces_faults =
		btf__find_by_name_kind(btf, "btf_trace_page_fault_user",
				       BTF_KIND_TYPEDEF) > 0;
	btf__free(btf);
}

const struct kernel_facts *kernel_facts(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_facts);
	return &facts;
}
