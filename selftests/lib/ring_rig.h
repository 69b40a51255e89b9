/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recorder's real drain on rings that a test writes by hand. Sled N belongs
 * to function N, and may write any type of record.
 */
#ifndef SELFTESTS_LIB_RING_RIG_H
#define SELFTESTS_LIB_RING_RIG_H

#include "ctl/record/drain/drain.h"

#define RIG_RINGS 2
#define RIG_SLEDS 256
#ifndef RIG_RING_SIZE
#define RIG_RING_SIZE 4096
#endif

struct ring_rig {
	struct backend backend;
	struct site_map sleds;
	struct threads threads;
	struct stream stream;
	struct drain drain;
};

static inline bool rig_explain(struct site_map *map, u32 number, u32 type,
			       struct site_meaning *meaning)
{
	static const u8 kinds[UINT8_MAX + 1] = {
		[XTRACE_RECORD_ENTER] = EVENT_ENTER + 1,
		[XTRACE_RECORD_EXIT] = EVENT_EXIT + 1,
		[XTRACE_RECORD_TAIL] = EVENT_TAIL + 1,
		[XTRACE_RECORD_ENTER_VALUES] = EVENT_ENTER + 1,
		[XTRACE_RECORD_EXIT_VALUES] = EVENT_EXIT + 1,
		[XTRACE_RECORD_TAIL_TO] = EVENT_TAIL + 1,
		[XTRACE_RECORD_ENTER_FIRST_ARG] = EVENT_ENTER + 1,
		[XTRACE_RECORD_CUSTOM_EVENT] = EVENT_CUSTOM + 1,
		[XTRACE_RECORD_TYPED_EVENT] = EVENT_TYPED + 1,
	};

	meaning->function = number;
	meaning->kind = kinds[type] - 1;
	meaning->callee = NO_FUNCTION;
	if (meaning->kind == EVENT_TYPED)
		meaning->type_bits = 16;
	return kinds[type] && number < RIG_SLEDS;
}

static inline u32 rig_function_at(struct site_map *map, u64 address)
{
	return address < RIG_SLEDS ? address : NO_FUNCTION;
}

static inline u64 rig_count_strays(struct backend *backend)
{
	return 0;
}

static inline struct xtrace_ring *rig_ring(struct ring_rig *rig, u32 cpu)
{
	return xtrace_ring_at(&rig->backend.rings, rig->backend.ring_memory,
			      cpu);
}

static inline void rig_open(struct ring_rig *rig, u32 protocol,
			    round_sink_t *sink, void *context)
{
	static const struct site_map_ops sled_ops = { rig_explain,
						      rig_function_at, NULL };
	static const struct backend_ops ops = { .count_strays =
							rig_count_strays };
	struct ring_context rings = { .sites = &rig->sleds,
				      .threads = &rig->threads };

	*rig = (struct ring_rig){
		.backend.ops = &ops,
		.backend.rings = { .protocol = protocol,
				   .nr_rings = RIG_RINGS,
				   .ring_size = RIG_RING_SIZE,
				   .seed = 0x5eed },
		.sleds.ops = &sled_ops,
	};
	rig->backend.ring_memory =
		xcalloc(1, xtrace_rings_size(&rig->backend.rings));
	for (u32 cpu = 0; cpu < RIG_RINGS; cpu++)
		xtrace_ring_init(&rig->backend.rings, rig->backend.ring_memory,
				 cpu);
	stream_init(&rig->stream, &rings);
	stream_connect(&rig->stream, &rig->backend, UINT64_MAX);
	drain_init(&rig->drain, sink, context);
	drain_add(&rig->drain, &rig->stream);
}

static inline void rig_close(struct ring_rig *rig)
{
	drain_release(&rig->drain);
	stream_release(&rig->stream);
	threads_release(&rig->threads);
	site_map_release(&rig->sleds);
	free(rig->backend.ring_memory);
}

static inline void rig_stamp(struct xtrace_record *record, u64 counter, u32 tid)
{
	record->counter = counter;
	record->thread = (u32)(counter >> 32) << XTRACE_TID_BITS | tid;
}

/* Write @size bytes at the head, and move that on by @span. */
static inline void rig_append(struct ring_rig *rig, u32 cpu, const void *bytes,
			      u32 size, u32 span)
{
	struct xtrace_ring *ring = rig_ring(rig, cpu);
	u8 *data = (u8 *)ring + XTRACE_RING_DATA;

	for (u32 i = 0; i < size; i++)
		data[(ring->head + i) % RIG_RING_SIZE] = ((const u8 *)bytes)[i];
	ring->head += span;
}

/* Write an indirect jump from @function to @callee. @head has the rest. */
static inline void rig_jump(struct ring_rig *rig, u32 cpu,
			    struct xtrace_record head, u32 function, u32 callee)
{
	struct {
		struct xtrace_long_record start;
		u64 target;
	} record = { { .head = head, .number = function }, callee };

	record.start.head.info = (u32)XTRACE_RECORD_TAIL_TO << 24 |
				 sizeof(record);
	rig_append(rig, cpu, &record, sizeof(record), sizeof(record));
}

#endif
