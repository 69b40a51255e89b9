// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/tools/waiting.h"

struct synth *synth_with_waits(void)
{
	struct synth *synth = synth_new();

	synth->catalog.has_waits = true;
	return synth;
}

void synth_block(struct synth *synth, u64 time, u32 reason)
{
	synth_event(synth, time, EVENT_BLOCK, NULL)->aux = reason;
}

void synth_peer(struct synth *synth, u64 time, enum event_kind kind,
		struct peer peer)
{
	synth_event(synth, time, kind, NULL);
	synth_data(synth, &peer, sizeof(peer));
}

void synth_run(struct synth *synth, u64 time)
{
	synth_event(synth, time, EVENT_RUN, NULL);
}

void synth_sleep(struct synth *synth, u64 start, u64 end, u32 reason)
{
	synth_block(synth, start, reason);
	synth_peer(synth, end, EVENT_WAKE, BY_INTERRUPT);
	synth_run(synth, end);
}

void synth_faults(struct synth *synth, u64 time, unsigned int count)
{
	while (count--)
		synth_event(synth, time++, EVENT_FAULT, NULL);
}

void save_waits(void)
{
	struct peer compiler = { PEER_OUTSIDER, 0, 77, "cc1" };
	struct synth *synth = synth_with_waits();

	synth_enter(synth, 0, "request");
	synth_faults(synth, 5000, 2);
	synth_enter(synth, 10000, "get");
	synth_block(synth, 20000, NR_FUTEX);
	synth_peer(synth, 60000, EVENT_WAKE, BY_THREAD(101));
	synth_run(synth, 70000);
	synth_exit(synth, 80000);
	synth_peer(synth, 85000, EVENT_PREEMPT, compiler);
	synth_run(synth, 95000);
	synth_exit(synth, 100000);

	synth_thread(synth, 101, NULL);
	synth_call(synth, 45000, 65000, "flush");
	synth_save(synth, "xtrace.data");
}
