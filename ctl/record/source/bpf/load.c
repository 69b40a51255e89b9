// SPDX-License-Identifier: GPL-2.0-or-later
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <programs.skel.h>
#include <stdio.h>

#include "ctl/record/source/uprobes/links.h"
#include "ctl/util/log.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* libbpf's first warning since the last failure: later ones only repeat it. */
static char complaint[256];

__printf(2, 0) static int take_complaint(enum libbpf_print_level level,
					 const char *text, va_list args)
{
	if (level != LIBBPF_WARN)
		return 0;
	if (getenv("XTRACE_BPF_LOG"))
		return vfprintf(stderr, text, args);
	if (!complaint[0])
		vsnprintf(complaint, sizeof(complaint), text, args);
	complaint[strcspn(complaint, "\n")] = '\0';
	return 0;
}

static int fail_to_load(const char *option, int err)
{
	if (err == -EPERM)
		return fail(
			err,
			"%s may not load its BPF programs; run as root or with CAP_BPF and CAP_PERFMON, outside any user namespace, seccomp filter or kernel lockdown that bars BPF",
			option);
	return fail(
		err,
		"%s cannot load its BPF programs (%s); it needs Linux 6.1 or later with CONFIG_BPF_EVENTS, and XTRACE_BPF_LOG=1 shows more",
		option, complaint[0] ? complaint : strerror(-err));
}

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

static int read_btf(const char *option, struct programs *programs,
		    bool *traces_faults)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF);

	if (!btf)
		return fail(
			-ENOENT,
			"%s needs the kernel's type information, and cannot read %s; use a kernel built with CONFIG_DEBUG_INFO_BTF, and in a container mount the host's /sys/kernel/btf",
			option, KERNEL_BTF);
	programs->rodata->preempt_count_offset = find_preempt_count(btf);
	*traces_faults = btf__find_by_name_kind(btf,
						"btf_trace_page_fault_user",
						BTF_KIND_TYPEDEF) > 0;
	btf__free(btf);
	return 0;
}

static void choose_programs(const struct record_options *options,
			    struct programs *programs, bool traces_faults)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->obj)
	{
		if (bpf_program__type(program) == BPF_PROG_TYPE_TRACING)
			bpf_program__set_autoload(program, options->waits);
		if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
			bpf_program__set_autoload(program, options->uprobes);
	}
	bpf_program__set_autoload(programs->progs.on_user_fault,
				  options->waits && traces_faults);
	bpf_program__set_autoload(programs->progs.on_kernel_fault,
				  options->waits && traces_faults);
	bpf_program__set_autoload(programs->progs.on_counted_fault,
				  options->waits && !traces_faults);
	if (options->uprobes)
		links_prepare(programs);
}

static int load_and_attach(struct programs *programs, u32 buffer_size)
{
	return bpf_map__set_max_entries(programs->maps.records, buffer_size) ?:
		       programs__load(programs)				     ?:
		       bpf_prog_test_run_opts(bpf_program__fd(programs->progs.find_home), NULL) ?:
		       programs__attach(programs);
}

int programs_load(const struct record_options *options, u32 buffer_size,
		  struct programs **result)
{
	const char *option = options->uprobes ? "--uprobes" : "--waits";
	struct programs *programs;
	bool traces_faults = false;
	int err;

	complaint[0] = '\0';
	libbpf_set_print(take_complaint);
	programs = programs__open();
	if (!programs)
		return fail_to_load(option, -errno);

	err = read_btf(option, programs, &traces_faults);
	if (!err) {
		choose_programs(options, programs, traces_faults);
		err = load_and_attach(programs, buffer_size);
		err = err ? fail_to_load(option, err) : 0;
	}
	if (err)
		programs__destroy(programs);
	else
		*result = programs;
	return err;
}

void programs_free(struct programs *programs)
{
	programs__destroy(programs);
}
