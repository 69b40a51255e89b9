// SPDX-License-Identifier: GPL-2.0-or-later
/* What --waits and --samples need of the kernel. */
#include <linux/capability.h>
#include <unistd.h>

#include "ctl/binary/isa.h"
#include "ctl/doctor/doctor.h"
#include "ctl/process/process.h"

void check_sampling(struct doctor *doctor)
{
	const char *lack, *fix;

	if (!isa_native()->has_bpf) {
		lack = "an x86-64 or AArch64 machine";
		fix = "do without them";
	} else if (faccessat(doctor->root, "sys/kernel/btf/vmlinux", R_OK, 0)) {
		lack = "the kernel's type information";
		fix = "use a kernel with CONFIG_DEBUG_INFO_BTF; in a container, mount /sys/kernel/btf";
	} else if (faccessat(doctor->root,
			     "proc/sys/kernel/perf_event_paranoid", F_OK, 0)) {
		lack = "perf events";
		fix = "use a kernel with CONFIG_PERF_EVENTS";
	} else if (!capable(CAP_SYS_ADMIN) &&
		   !(capable(CAP_BPF) && capable(CAP_PERFMON))) {
		lack = "more privilege";
		fix = "run as root, or with CAP_BPF and CAP_PERFMON";
	} else if (doctor_file_has(doctor, "proc/sys/kernel/kptr_restrict",
				   "2")) {
		lack = "/proc/kallsyms to name the kernel's functions";
		fix = "sysctl kernel.kptr_restrict=1";
	} else {
		doctor_note(
			doctor, "samples", VERDICT_OK, NULL,
			"--waits and --samples have the kernel and the privilege that they need");
		return;
	}
	doctor_note(doctor, "samples", VERDICT_WARNING, fix,
		    "--waits and --samples need %s", lack);
}
