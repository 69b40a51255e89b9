// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trampolines/arena.h"

#define TYPE_BITS 0xff000000ULL

bool xtrace_rings_valid(const struct xtrace_rings *rings)
{
	__u32 size = rings->ring_size;

	if (rings->protocol != XTRACE_PROTOCOL_RSEQ &&
	    rings->protocol != XTRACE_PROTOCOL_ATOMIC)
		return false;
	return rings->nr_rings && rings->nr_rings <= XTRACE_MAX_RINGS &&
	       rings->nr_sites <= XTRACE_MAX_SLEDS &&
	       size >= XTRACE_MIN_RING_SIZE && size <= XTRACE_MAX_RING_SIZE &&
	       !(size & (size - 1));
}

/* A mark must pass neither for a record nor for the zeroes of parked rings. */
__u64 xtrace_rings_seed(const struct xtrace_rings *rings)
{
	return (rings->seed & ~TYPE_BITS) | 1;
}

/*
 * Only x86-64's writers take a mark for leave to write, and its stores stay in
 * order. The others wait for the tail, which is released after the marks.
 */
static void store_mark(__u64 *word, __u64 mark)
{
	*word = mark;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

void xtrace_ring_vacate(const struct xtrace_rings *rings,
			struct xtrace_ring *ring, __u32 position, __u32 size)
{
	__u8 *data = (__u8 *)ring + XTRACE_RING_DATA;
	__u32 mask = rings->ring_size - 1, end = position + size;
	__u64 seed = xtrace_rings_seed(rings);

	for (; position != end; position += XTRACE_SLOT_SIZE) {
		__u64 *slot = (__u64 *)(data + (position & mask));
		__u64 mark = xtrace_ring_vacancy(seed, position);

		store_mark(&slot[0], mark);
		store_mark(&slot[1], mark);
	}
}

void xtrace_ring_init(const struct xtrace_rings *rings, void *memory, __u32 cpu)
{
	struct xtrace_ring *ring = xtrace_ring_at(rings, memory, cpu);

	ring->version = XTRACE_RING_VERSION;
	ring->protocol = rings->protocol;
	ring->cpu = cpu;
	ring->data_offset = XTRACE_RING_DATA;
	ring->data_size = rings->ring_size;
	ring->seed = xtrace_rings_seed(rings);
	if (rings->protocol == XTRACE_PROTOCOL_ATOMIC)
		xtrace_ring_vacate(rings, ring, 0, rings->ring_size);
}

void xtrace_control_init(struct xtrace_control *control,
			 const struct xtrace_rings *rings)
{
	*control = (struct xtrace_control){
		.nr_rings = rings->nr_rings,
		.mask = rings->ring_size - XTRACE_SLOT_SIZE,
		.rings = rings->address,
		.stride = xtrace_rings_stride(rings),
		.seed = xtrace_rings_seed(rings),
		.sites = rings->address + xtrace_rings_sites(rings),
		.nr_sites = rings->nr_sites,
	};
	if (!rings->is_shared)
		return;
	control->roster = rings->address + xtrace_rings_roster(rings);
	control->home = rings->home;
	control->process_id = rings->process_id;
}
