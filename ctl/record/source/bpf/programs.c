// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <programs.skel.h>
#include <unistd.h>

#include "ctl/bpf/faults.h"
#include "ctl/record/source/bpf/buffer.h"
#include "ctl/record/source/bpf/programs.h"
#include "ctl/record/source/uprobes/translate.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define DEFAULT_BUFFER_SIZE (8U << 20)

struct member {
	struct translator translator;
	u32 slot;
	u64 losses_seen;
};

struct tap {
	struct programs *programs;
	struct kernel_buffer buffer;
	struct fault_events faults;
	/* How far our time namespace is ahead of the kernel's clock. */
	u64 clock_offset;
	/* By index in the catalog. */
	struct map members;
	bool slot_taken[KERNEL_MAX_PROCESSES];
};

static u64 read_clock_offset(void)
{
	char *text = proc_read_file(AT_FDCWD, "/proc/self/timens_offsets");
	char *at = text ? strstr(text, "monotonic") : NULL;
	u64 offset = 0;

	if (at) {
		offset = strtoll(at + strlen("monotonic"), &at, 10) *
			 NSEC_PER_SEC;
		offset += strtoll(at, NULL, 10);
	}
	free(text);
	return offset;
}

int tap_open(const struct record_options *options, struct tap **result)
{
	u32 size = options->ring_size ?: DEFAULT_BUFFER_SIZE;
	struct tap *tap;
	int err;

	if (!options->waits && !options->uprobes)
		return 0;
	size = max(size, (u32)getpagesize());
	tap = xcalloc(1, sizeof(*tap));
	tap->clock_offset = read_clock_offset();
	err = programs_load(options, size, &tap->programs) ?:
		      fault_events_open(&tap->faults, tap->programs);
	if (!err)
		err = kernel_buffer_map(
			&tap->buffer, bpf_map__fd(tap->programs->maps.records),
			size);
	if (err)
		tap_close(tap);
	else
		*result = tap;
	return err;
}

void tap_close(struct tap *tap)
{
	if (!tap)
		return;
	kernel_buffer_release(&tap->buffer);
	fault_events_close(&tap->faults);
	programs_free(tap->programs);
	map_release(&tap->members, NULL);
	free(tap);
}

const struct programs *tap_programs(const struct tap *tap)
{
	return tap->programs;
}

static u64 read_losses(const struct tap *tap, u32 slot)
{
	return __atomic_load_n(&tap->programs->bss->losses[slot],
			       __ATOMIC_RELAXED);
}

int tap_join(struct tap *tap, struct attachment *attachment)
{
	struct kernel_member entry = {
		.process = attachment->stream.context.process
	};
	u32 pid = attachment->process.pid;
	struct member *member;
	u64 losses;
	int err;

	if (!tap || map_get(&tap->members, entry.process))
		return 0;
	while (entry.slot < KERNEL_MAX_PROCESSES && tap->slot_taken[entry.slot])
		entry.slot++;
	if (entry.slot == KERNEL_MAX_PROCESSES)
		return fail(
			-E2BIG,
			"the BPF programs follow at most %d processes at a time",
			KERNEL_MAX_PROCESSES);
	losses = read_losses(tap, entry.slot);
	err = bpf_map__update_elem(tap->programs->maps.members, &pid,
				   sizeof(pid), &entry, sizeof(entry), BPF_ANY);
	if (err)
		return fail(err,
			    "cannot tell the BPF programs of process %u: %s",
			    pid, strerror(-err));

	member = xmalloc(sizeof(*member));
	*member = (struct member){ .translator.stream = &attachment->stream,
				   .slot = entry.slot,
				   .losses_seen = losses };
	tap->slot_taken[entry.slot] = true;
	map_put(&tap->members, entry.process, member);
	return 0;
}

void tap_leave(struct tap *tap, struct attachment *attachment)
{
	u32 pid = attachment->process.pid;
	struct member *member;

	if (!tap)
		return;
	member = map_remove(&tap->members, attachment->stream.context.process);
	if (!member)
		return;
	bpf_map__delete_elem(tap->programs->maps.members, &pid, sizeof(pid), 0);
	tap->slot_taken[member->slot] = false;
	translator_release(&member->translator);
	free(member);
}

static void take_record(void *context, const struct kernel_record *record)
{
	struct tap *tap = context;
	struct member *member = map_get(&tap->members, record->process);

	if (member)
		translate(&member->translator, record,
			  record->time + tap->clock_offset);
}

/* After the buffer is read, so that later losses follow what it holds next. */
static void note_losses(struct tap *tap, struct member *member, u64 since)
{
	u64 losses = read_losses(tap, member->slot);
	struct gap gap = { .cause = GAP_LOST, .object = NO_OBJECT };

	if (losses == member->losses_seen)
		return;
	gap.end = now_ns();
	gap.lost = losses - member->losses_seen;
	member->losses_seen = losses;
	if (tap->buffer.whole_until)
		since = tap->buffer.whole_until + tap->clock_offset;
	stream_note_gap(member->translator.stream, since, &gap);
}

u64 tap_look(struct tap *tap, const struct time_window *window)
{
	u64 start = window->start.monotonic_ns;
	u64 elapsed = min(window->end.monotonic_ns - start, NSEC_PER_SEC);
	struct kernel_buffer *buffer = &tap->buffer;

	kernel_buffer_read(buffer, take_record, tap);
	map_for_each(slot, &tap->members)
		note_losses(tap, slot->value, start);
	if (!buffer->nr_bytes)
		return UINT64_MAX;
	return elapsed * (buffer->size / 8) / buffer->nr_bytes;
}
