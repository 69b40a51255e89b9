// SPDX-License-Identifier: GPL-2.0-or-later
/* --waits: when traced threads block, wait for a CPU or fault. */
#include <linux/perf_event.h>
#include <waits.skel.h>

#include "ctl/record/source/bpf/programs.h"
#include "ctl/record/source/waits/record.h"

static void take_record(struct source *source,
			const struct kernel_record *record, struct event *event)
{
	static const u8 kinds[] = {
		[KERNEL_BLOCK] = EVENT_BLOCK, [KERNEL_PREEMPT] = EVENT_PREEMPT,
		[KERNEL_WAKE] = EVENT_WAKE,   [KERNEL_RUN] = EVENT_RUN,
		[KERNEL_FAULT] = EVENT_FAULT,
	};
	struct stream *stream = &source->tracee->stream;
	struct peer peer;

	event->kind = kinds[record->type];
	if (event->kind == EVENT_BLOCK)
		event->aux = kernel_block_reason(record);
	if (event->kind != EVENT_PREEMPT && event->kind != EVENT_WAKE) {
		stream_note_event(stream, event, NULL, 0);
		return;
	}
	peer = kernel_peer_of(
		record, &((const struct kernel_peer_record *)record)->peer);
	stream_note_event(stream, event, &peer, sizeof(peer));
}

static int load(struct programs *programs, const struct record_options *options)
{
	struct waits_bpf *skeleton = must_alloc(waits_bpf__open());
	struct perf_event_attr every_fault = {
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
	};
	/* Samples show what faults cost, and a storm of them makes each event dear. */
	bool wants_faults = !options->samples || !options->best_effort;
	bool traces = wants_faults && kernel_facts()->traces_faults;
	bool counts = wants_faults && !traces;
	int err;

	skeleton->rodata->preempt_count_offset = kernel_facts()->preempt_count;
	bpf_program__set_autoload(skeleton->progs.on_user_fault, traces);
	bpf_program__set_autoload(skeleton->progs.on_kernel_fault, traces);
	bpf_program__set_autoload(skeleton->progs.on_counted_fault, counts);
	err = programs_load(programs, skeleton, skeleton->bss->losses, options);
	if (err || !counts)
		return err;
	return programs_attach_perf(programs, skeleton->progs.on_counted_fault,
				    &every_fault);
}

static int waits_check(const struct record_options *options)
{
	return options->waits && !options->best_effort ?
		       programs_check_machine("--waits", "leave it out") :
		       0;
}

static int waits_open(struct record_context *context, void **shared)
{
	struct programs *programs;
	int err;

	if (!context->options->waits)
		return 0;
	programs = xcalloc(1, sizeof(*programs));
	programs->user = "--waits";
	programs->take = take_record;
	err = programs_check_machine("--waits", "there is no way round that") ?:
		      load(programs, context->options);
	if (err)
		programs_close(programs);
	else
		*shared = programs;
	context->catalog.has_waits = !err;
	return programs_do_without(context, FEATURE_WAITS, err);
}

static bool waits_misses_children(const struct source *source)
{
	return source->tracee->context->options->waits;
}

const struct source_ops waits_source = {
	.size = sizeof(struct source),
	.check = waits_check,
	.open = waits_open,
	.look = programs_look,
	.close = programs_close,
	.arm = programs_join,
	.release = programs_leave,
	.misses_children = waits_misses_children,
};
