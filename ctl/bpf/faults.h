/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Seeing page faults through perf, for kernels that have no tracepoint there. */
#ifndef XTRACE_BPF_FAULTS_H
#define XTRACE_BPF_FAULTS_H

#include "ctl/bpf/load.h"

struct fault_events {
	VEC(struct bpf_link *) links;
};

/* Does nothing unless @programs were loaded to need it. */
int fault_events_open(struct fault_events *events,
		      const struct programs *programs);
void fault_events_close(struct fault_events *events);

#endif
