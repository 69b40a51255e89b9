// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/record/drain/ring.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/* Each process takes at most half of what is left of this. */
#define MEMORY_BUDGET (UINT64_C(384) << 20)
/* What most kernels give a 32-bit process. */
#define SMALL_ADDRESS_SPACE (UINT64_C(3) << 30)
/* Enough for a thread that calls flat out while the reader sleeps. */
#define LARGEST_DEFAULT	 (32U << 20)
#define SMALLEST_DEFAULT (128U << 10)

static u64 address_space(void)
{
	return sizeof(long) == 4 ? SMALL_ADDRESS_SPACE : UINT64_MAX;
}

static u64 status_bytes(const char *status, const char *key)
{
	u64 kilobytes = 0;

	proc_status_number(status, key, &kilobytes);
	return kilobytes << 10;
}

/* mlockall() fails if the address space is larger, unless it has the right. */
static u64 locking_limit(const struct process *process, const char *status)
{
	const char *rights = strstr(status, "\nCapEff:");
	u64 limit = process_limit(process, RLIMIT_MEMLOCK);

	if (rights &&
	    strtoull(strchr(rights, ':') + 1, NULL, 16) & BIT(CAP_IPC_LOCK))
		return UINT64_MAX;
	/* It has locked already, or cannot even without the rings. */
	if (status_bytes(status, "VmLck") ||
	    status_bytes(status, "VmSize") > limit)
		return UINT64_MAX;
	return limit;
}

/* The rings count against these limits, and must not starve the process. */
static u64 spare_address_space(const struct process *process, bool may_lock)
{
	char *status __free = proc_read_file(process->memory_dir, "status");
	u64 limit = min(process_limit(process, RLIMIT_AS), address_space());
	u64 used = status ? status_bytes(status, "VmSize") : 0;

	if (status && may_lock)
		limit = min(limit, locking_limit(process, status));
	return (limit - min(used, limit)) / 8;
}

static const char *name_limit(const struct process *process, u64 spare)
{
	if (spare < spare_address_space(process, false))
		return "ulimit -l, for its mlockall()";
	return process_limit(process, RLIMIT_AS) < address_space() ?
		       "ulimit -v" :
		       "32 bits";
}

int rings_choose_shape(const struct process *process, bool may_lock,
		       u32 requested, u64 in_use, struct xtrace_rings *rings)
{
	u64 share = (MEMORY_BUDGET - min(in_use, MEMORY_BUDGET)) / 2;
	u64 memory = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	u64 spare = spare_address_space(process, may_lock);

	share = min(share, memory / 16);
	rings->nr_rings = count_cpus();
	rings->ring_size = requested ?: LARGEST_DEFAULT;
	while (!requested && rings->ring_size > SMALLEST_DEFAULT &&
	       xtrace_rings_size(rings) > min(share, spare))
		rings->ring_size /= 2;

	if (xtrace_rings_size(rings) > spare)
		return fail(
			-ENOMEM,
			"%s of rings would bring process %d too near its address-space limit (%s); use a smaller --buffer-size",
			pretty_size(xtrace_rings_size(rings)).text,
			process->pid, name_limit(process, spare));
	if (xtrace_rings_size(rings) + in_use > address_space() / 2)
		return fail(
			-ENOMEM,
			"the rings of all processes would take over half of this 32-bit tracer's address space; use a smaller --buffer-size");
	if (xtrace_rings_size(rings) + in_use > memory / 2)
		return fail(
			-ENOMEM,
			"%u rings of %s would take over half of this machine's memory; use a smaller --buffer-size",
			rings->nr_rings, pretty_size(rings->ring_size).text);
	return 0;
}
