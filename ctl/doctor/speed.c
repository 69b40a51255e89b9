// SPDX-License-Identifier: GPL-2.0-or-later
/* What the trampolines rest on: the cycle counter, and rseq. */
#include <dlfcn.h>
#include <elf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ctl/binary/isa.h"
#include "ctl/doctor/doctor.h"
#include "ctl/process/rseq.h"
#include "ctl/util/clock.h"

#define RATE_SAMPLE_US 20000

#define CPUINFO "proc/cpuinfo"
#define CLOCKSOURCES \
	"sys/devices/system/clocksource/clocksource0/available_clocksource"

void check_tsc(struct doctor *doctor)
{
	static const char pass_through[] =
		"in a virtual machine, pass the host's CPU through, with invtsc";

	if (!doctor_file_has(doctor, CPUINFO, " rdtscp")) {
		doctor_note(
			doctor, "tsc", VERDICT_WARNING, pass_through,
			"the CPU has no rdtscp, which programs without rseq need");
	} else if (!doctor_file_has(doctor, CPUINFO, " constant_tsc") ||
		   !doctor_file_has(doctor, CPUINFO, " nonstop_tsc")) {
		doctor_note(
			doctor, "tsc", VERDICT_WARNING, pass_through,
			"the counter's rate may vary, which would distort durations");
	} else if (doctor_file_has(doctor, CLOCKSOURCES, "") &&
		   !doctor_file_has(doctor, CLOCKSOURCES, "tsc")) {
		doctor_note(
			doctor, "tsc", VERDICT_WARNING,
			"see 'dmesg | grep -i tsc'; pinning the target to one CPU keeps its times right",
			"the kernel distrusts the counter, which may differ between CPUs");
	} else {
		doctor_note(doctor, "tsc", VERDICT_OK, NULL,
			    "the counter runs at a constant rate");
	}
}

/* Its rate is constant by design, but may be low enough to matter. */
static void check_generic_timer(struct doctor *doctor)
{
	struct clock_sample start, end;
	double tick_ns;

	sample_clocks(&start);
	usleep(RATE_SAMPLE_US);
	sample_clocks(&end);
	tick_ns = (double)(end.monotonic_ns - start.monotonic_ns) /
		  (double)(end.counter - start.counter);
	doctor_note(doctor, "counter", VERDICT_OK, NULL,
		    "it runs at %.1f MHz, so times come in steps of %.0f ns",
		    1000 / tick_ns, max(tick_ns, 1));
}

bool check_counter(struct doctor *doctor)
{
	if (!counter_is_readable()) {
		doctor_note(doctor, "counter", VERDICT_MISSING, COUNTER_FIX,
			    COUNTER_FAULT);
		return false;
	}
	if (isa_native()->elf_machine == EM_X86_64)
		check_tsc(doctor);
	else
		check_generic_timer(doctor);
	return true;
}

/* Programs on this machine will fare as we do. */
void check_rseq(struct doctor *doctor)
{
	const unsigned int *size = dlsym(RTLD_DEFAULT, "__rseq_size");
	const char *why, *fix;

	if (size && *size && !rseq_is_broken()) {
		doctor_note(
			doctor, "rseq", VERDICT_OK, NULL,
			"the C library registers it, so events take the fast path");
		return;
	}

	if (rseq_is_broken()) {
		why = "on AArch64, Linux 6.19 and 7.0 may fail to abort its sections";
		fix = "use Linux 7.1 or later";
	} else if (syscall(SYS_rseq, NULL, 0, 0, 0) && errno != EINVAL) {
		why = "the kernel lacks or denies it";
		fix = "use a kernel with CONFIG_RSEQ, and allow the call in seccomp profiles";
	} else if (!size) {
		why = "the C library does not register it";
		fix = "run programs on glibc 2.35 or later";
	} else {
		why = "it is switched off";
		fix = "remove glibc.pthread.rseq=0 from GLIBC_TUNABLES";
	}
	doctor_note(doctor, "rseq", VERDICT_WARNING, fix,
		    "%s, so events take the slower atomic path", why);
}
