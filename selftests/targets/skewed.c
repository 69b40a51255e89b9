// SPDX-License-Identifier: GPL-2.0-only
/* Makes its own rings look as if the counter of one CPU were off. */
#include "selftests/targets/serve.h"
#include "uapi/xtrace_ring.h"

static cpu_set_t allowed;

/* It is entered on one CPU and left on the other. */
TRACED long hop(long nth)
{
	move_to_cpu(&allowed, nth % 2);
	return nth;
}

UNTRACED static long hops(long count)
{
	move_to_cpu(&allowed, 1);
	for (long i = 0; i < count; i++)
		MUST(hop(i) == i);
	return count;
}

UNTRACED static struct xtrace_ring *ring_of_this_cpu(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[4096], *rings = NULL;
	size_t stride;

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "xtrace-rings"))
			rings = (char *)strtoul(line, NULL, 16);
	MUST(rings && !fclose(maps));
	stride = XTRACE_RING_DATA + ((struct xtrace_ring *)rings)->data_size;
	return (struct xtrace_ring *)(rings + sched_getcpu() * stride);
}

/* By 2 to the |@power|, back if that is negative. Returns how many it moved. */
UNTRACED static long shift_unread_records(long power)
{
	__u64 ticks = power < 0 ? -(1ULL << -power) : 1ULL << power;
	struct xtrace_ring *ring = ring_of_this_cpu();
	struct xtrace_record *records =
		(void *)((char *)ring + XTRACE_RING_DATA);

	for (__u32 at = ring->tail; at != ring->head; at += XTRACE_SLOT_SIZE) {
		struct xtrace_record *record =
			&records[at % ring->data_size / XTRACE_SLOT_SIZE];
		__u64 counter = xtrace_record_counter(record) + ticks;

		record->counter = counter;
		record->thread = (__u32)(counter >> 32) << XTRACE_TID_BITS |
				 xtrace_record_tid(record);
	}
	return (ring->head - ring->tail) / XTRACE_SLOT_SIZE;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(hops),
		REQUEST(shift_unread_records),
		{},
	};

	MUST(!sched_getaffinity(0, sizeof(allowed), &allowed));
	MUST(CPU_COUNT(&allowed) > 1);
	return serve(requests);
}
