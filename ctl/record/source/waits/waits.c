// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/perf_event.h>
#include <programs.skel.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ctl/bpf/faults.h"
#include "ctl/record/drain/ring_size.h"
#include "ctl/util/log.h"

static int watch_cpu(struct fault_events *events,
		     const struct bpf_program *program, u32 cpu)
{
	struct perf_event_attr every_fault = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(every_fault),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.disabled = true,
	};
	int fd = (int)syscall(SYS_perf_event_open, &every_fault, -1, cpu, -1,
			      PERF_FLAG_FD_CLOEXEC);
	struct bpf_link *link;
	int err;

	/* The CPU may be offline. */
	if (fd < 0)
		return errno == ENODEV ? 0 : -errno;
	link = bpf_program__attach_perf_event(program, fd);
	if (!link) {
		err = -errno;
		close(fd);
		return err;
	}
	vec_push(&events->links, link);
	return 0;
}

int fault_events_open(struct fault_events *events,
		      const struct programs *programs)
{
	const struct bpf_program *program = programs->progs.on_counted_fault;
	u32 nr_cpus = bpf_program__autoload(program) ? count_cpus() : 0;

	for (u32 cpu = 0; cpu < nr_cpus; cpu++) {
		int err = watch_cpu(events, program, cpu);

		if (err)
			return fail(
				err,
				"--waits cannot watch page faults: %s; on this kernel that takes perf events, so run as root, or lower kernel.perf_event_paranoid to 2",
				strerror(-err));
	}
	return 0;
}

void fault_events_close(struct fault_events *events)
{
	vec_for_each(link, &events->links)
		bpf_link__destroy(*link);
	vec_free(&events->links);
}
