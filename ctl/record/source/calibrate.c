// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>
#include <sys/rseq.h>

#include "ctl/backend/self.h"
#include "ctl/record/source/calibrate.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"
#include "probe.h"

#define CALLS_PER_RUN 500
#define RING_SIZE     16384
#define RUNS	      20
/*
 * A program's many stubs miss in the CPU's caches, as the probe's two never do.
 * That adds this part of a timed event's cost, unless a clock read covers it.
 */
#define COLD_DIVISOR 10
/* The probe's page, and room for its arena. */
#define PROBE_SPACE (16 * (size_t)XTRACE_ARENA_PAGE)

typedef void probe_t(void);

static void empty_rings(struct backend *backend)
{
	const struct xtrace_rings *rings = &backend->rings;

	for (u32 cpu = 0; cpu < rings->nr_rings; cpu++) {
		struct xtrace_ring *ring =
			xtrace_ring_at(rings, backend->ring_memory, cpu);

		if (rings->protocol == XTRACE_PROTOCOL_ATOMIC)
			xtrace_ring_vacate(rings, ring,
					   ring->tail + rings->ring_size,
					   ring->head - ring->tail);
		ring->tail = ring->head;
	}
}

/* The quickest run is the one that nothing interrupted. */
static u64 time_calls(struct backend *backend, probe_t *probe)
{
	u64 best = UINT64_MAX;

	for (int run = 0; run < RUNS; run++) {
		u64 start = now_ns(), ns;

		for (int i = 0; i < CALLS_PER_RUN; i++)
			probe();
		ns = now_ns() - start;
		best = min(best, ns);
		empty_rings(backend);
	}
	return best;
}

/* What an event adds to the @dormant time, with both sites' words set to @word. */
static u32 time_event(struct backend *backend, probe_t *probe, u64 dormant,
		      u32 word)
{
	u32 *words = (u32 *)((u8 *)backend->ring_memory +
			     xtrace_rings_sites(&backend->rings));
	u64 traced;

	words[0] = words[1] = word;
	traced = time_calls(backend, probe);
	return (traced - min(dormant, traced)) * 1000 / 2 / CALLS_PER_RUN;
}

static struct event_costs measure(struct backend *backend, u8 *code,
				  u32 protocol)
{
	static const u8 modes[] = { XTRACE_MODE_ON, XTRACE_MODE_ON };
	const struct xtrace_rings rings = { .protocol = protocol,
					    .nr_rings = count_cpus(),
					    .ring_size = RING_SIZE,
					    .nr_sites = ARRAY_SIZE(modes) };
	const struct backend_ops *ops = backend->ops;
	struct xtrace_site sites[] = {
		{ .address = (uintptr_t)code, .kind = XTRACE_SLED_ENTRY },
		{ .address = (uintptr_t)code + XTRACE_PROBE_EXIT,
		  .kind = XTRACE_SLED_EXIT },
	};
	struct backend_object object = {
		.arena = { .address = (uintptr_t)code + XTRACE_ARENA_PAGE,
			   .sites = sites },
	};
	u8 results[ARRAY_SIZE(sites)];
	probe_t *probe = (probe_t *)code;
	struct event_costs costs = {};
	u64 dormant;

	object.arena.header.nr_sleds = ARRAY_SIZE(sites);
	object.arena.header.protocol = protocol;
	if (protocol == XTRACE_PROTOCOL_RSEQ)
		object.arena.header.rseq_offset = (s32)__rseq_offset;
	if (xtrace_arena_plan(&object.arena, 0) ||
	    ops->map_rings(backend, &rings, 0))
		return costs;

	dormant = time_calls(backend, probe);
	munmap(code + XTRACE_ARENA_PAGE, PROBE_SPACE - XTRACE_ARENA_PAGE);
	if (!ops->add_object(backend, &object) &&
	    !ops->patch(backend, &object, modes, results) &&
	    !ops->arm(backend)) {
		costs.timed_ps = time_event(backend, probe, dormant, 0);
		costs.counted_ps = costs.shed_ps = costs.timed_ps;
		costs.is_measured = costs.timed_ps;
	}
	if (costs.is_measured && XTRACE_HAS_SITE_TABLE) {
		u32 cold_ps = costs.timed_ps / COLD_DIVISOR;

		costs.counted_ps = cold_ps + time_event(backend, probe, dormant,
							XTRACE_SITE_COUNTED);
		costs.shed_ps = cold_ps + time_event(backend, probe, dormant,
						     XTRACE_SITE_SHED);
	}
	ops->detach(backend);
	return costs;
}

/* An arena's page may be larger than the kernel's. */
static u8 *map_probe_space(void)
{
	u8 *start = mmap(NULL, PROBE_SPACE + XTRACE_ARENA_PAGE,
			 PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0);
	size_t skip = -(uintptr_t)start % XTRACE_ARENA_PAGE;

	if (start == MAP_FAILED)
		return NULL;
	if (skip)
		munmap(start, skip);
	munmap(start + skip + PROBE_SPACE, XTRACE_ARENA_PAGE - skip);
	return start + skip;
}

static struct event_costs measure_in(const struct process *self, u32 protocol)
{
	static const u8 probe[] = XTRACE_PROBE_CODE;
	u8 *code = map_probe_space();
	struct backend *backend;
	struct event_costs cost = {};

	if (!code)
		return cost;
	if (!self_write_code(self, (uintptr_t)code, probe, sizeof(probe)) &&
	    !self_backend.open(self, &backend)) {
		cost = measure(backend, code, protocol);
		self_backend.close(backend);
	}
	munmap(code, XTRACE_ARENA_PAGE);
	return cost;
}

static struct event_costs costs[XTRACE_PROTOCOL_ATOMIC + 1];

void calibrate(void)
{
	struct process self;

	if (!process_open_self(&self)) {
		costs[XTRACE_PROTOCOL_ATOMIC] =
			measure_in(&self, XTRACE_PROTOCOL_ATOMIC);
		costs[XTRACE_PROTOCOL_RSEQ] =
			__rseq_size ? measure_in(&self, XTRACE_PROTOCOL_RSEQ) :
				      costs[XTRACE_PROTOCOL_ATOMIC];
		process_close(&self);
	}
	error_take_last();
}

struct event_costs event_costs(enum xtrace_protocol protocol)
{
	static const struct event_costs assumed = { 30000, 10000, 5000, false };

	return costs[protocol].is_measured ? costs[protocol] : assumed;
}
