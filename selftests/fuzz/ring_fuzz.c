// SPDX-License-Identifier: GPL-2.0-only
/* Whatever a target writes to its rings, the rounds keep their promises. */
#include <assert.h>

#include "counter.h"
#include "selftests/fuzz/fuzz.h"
#include "selftests/lib/ring_rig.h"

enum step {
	STEP_DRAIN,
	/* A slot with a plausible time, then any slot. */
	STEP_RECORD,
	STEP_SLOT,
	STEP_FILL,
	STEP_SCRIBBLE_HEADER,
	STEP_SCRIBBLE_DATA,
	NR_STEPS,
};

struct command {
	u8 step;
	u8 cpu;
	u16 number;
	struct xtrace_record record;
};

static void check_event(const struct batch *batch, const struct event *event)
{
	const struct event_data *data = event_data(batch, event);
	volatile u8 last_byte;

	assert(event->kind <= EVENT_GAP);
	assert(event->kind == EVENT_GAP || event->function < RIG_SLEDS);
	assert(event->kind < EVENT_CUSTOM || data);
	if (!data || !data->size)
		return;
	assert(data->size <= EVENT_DATA_MAX);
	last_byte = data->bytes[data->size - 1];
	(void)last_byte;
}

static int check_round(void *context, const struct round *round)
{
	u64 *watermark = context;

	assert(round->watermark >= *watermark);
	for (size_t i = 0; i < round->nr_batches; i++) {
		const struct batch *batch = &round->batches[i];
		u64 time = *watermark;

		for (size_t n = 0; n < batch->count; n++) {
			assert(batch->events[n].time >= time);
			time = batch->events[n].time;
			check_event(batch, &batch->events[n]);
		}
		assert(time <= round->watermark);
	}
	*watermark = round->watermark;
	return 0;
}

static void obey(struct ring_rig *rig, struct command *command)
{
	struct xtrace_record *record = &command->record;
	u32 cpu = command->cpu % RIG_RINGS;
	u8 *memory = (u8 *)rig_ring(rig, cpu);

	switch (command->step % NR_STEPS) {
	case STEP_DRAIN:
		drain_run(&rig->drain);
		break;
	case STEP_RECORD:
		rig_stamp(record, xtrace_read_counter() + (s16)command->number,
			  record->thread % 8);
		rig_append(rig, cpu, record, sizeof(*record), sizeof(*record));
		break;
	case STEP_SLOT:
		rig_append(rig, cpu, record, sizeof(*record), sizeof(*record));
		break;
	case STEP_FILL:
		for (int i = 0; i < command->number % 256; i++)
			rig_append(rig, cpu, record, sizeof(*record),
				   sizeof(*record));
		break;
	case STEP_SCRIBBLE_HEADER:
		memcpy(memory + command->number % sizeof(struct xtrace_ring),
		       record, sizeof(u32));
		break;
	default:
		memory[XTRACE_RING_DATA + command->number % RIG_RING_SIZE] =
			record->info;
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct command command;
	struct ring_rig rig;
	u64 watermark = 0;

	rig_open(&rig, size % 2 ? XTRACE_PROTOCOL_ATOMIC : XTRACE_PROTOCOL_RSEQ,
		 check_round, &watermark);
	for (size_t at = 0; at + sizeof(command) <= size;
	     at += sizeof(command)) {
		memcpy(&command, data + at, sizeof(command));
		obey(&rig, &command);
	}
	drain_run(&rig.drain);
	rig_close(&rig);
	return 0;
}
