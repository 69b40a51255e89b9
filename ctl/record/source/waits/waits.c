// SPDX-License-Identifier: GPL-2.0-or-later
/* --waits: when traced threads block, wait for a CPU or fault. */
#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <waits.skel.h>

#include "ctl/record/source/bpf/programs.h"
#include "ctl/record/source/waits/record.h"

static u32 block_reason(const struct kernel_record *record)
{
	return min(record->detail, NO_SYSCALL) |
	       (record->flags & KERNEL_FOR_DISK ? BLOCK_FOR_DISK : 0) |
	       (record->flags & KERNEL_STOPPED ? BLOCK_STOPPED : 0);
}

static struct peer peer_in(const struct kernel_record *head)
{
	const struct kernel_peer_record *record = (const void *)head;
	struct peer peer = {};

	if (head->flags == KERNEL_PEER_INTERRUPT) {
		peer.kind = PEER_INTERRUPT;
	} else if (head->flags == KERNEL_PEER_MEMBER) {
		peer.kind = PEER_TRACED;
		peer.process = record->process;
		peer.tid = record->tid;
	} else if (head->flags == KERNEL_PEER_OUTSIDER) {
		peer.kind = PEER_OUTSIDER;
		peer.tid = record->tid;
		memcpy(peer.name, record->comm,
		       strnlen(record->comm, sizeof(peer.name) - 1));
	}
	return peer;
}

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
		event->aux = block_reason(record);
	if (event->kind != EVENT_PREEMPT && event->kind != EVENT_WAKE) {
		stream_note_event(stream, event, NULL, 0);
		return;
	}
	peer = peer_in(record);
	stream_note_event(stream, event, &peer, sizeof(peer));
}

/* Where a per-CPU variable is within each CPU's area, or -ENOENT. */
static s64 per_cpu_offset(const struct btf *btf, const char *name)
{
	int section =
		btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	int variable = btf__find_by_name_kind(btf, name, BTF_KIND_VAR);
	const struct btf_type *type;

	if (section < 0 || variable < 0)
		return -ENOENT;
	type = btf__type_by_id(btf, section);
	for (u16 i = 0; i < btf_vlen(type); i++)
		if (btf_var_secinfos(type)[i].type == (u32)variable)
			return btf_var_secinfos(type)[i].offset;
	return -ENOENT;
}

/* From Linux 6.2 to 6.14, the count follows a pointer in pcpu_hot. */
static s64 find_preempt_count(const struct btf *btf)
{
	s64 count = per_cpu_offset(btf, "__preempt_count");
	s64 hot = per_cpu_offset(btf, "pcpu_hot");
	s64 queue = per_cpu_offset(btf, "runqueues");

	if (count < 0 && hot >= 0)
		count = hot + (s64)sizeof(u64);
	return count < 0 || queue < 0 ? 0 : count - queue;
}

static void choose_programs(struct waits_bpf *skeleton)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF);
	bool traces_faults;

	/* Then loading fails too, and says why. */
	if (!btf)
		return;
	skeleton->rodata->preempt_count_offset = find_preempt_count(btf);
	traces_faults = btf__find_by_name_kind(btf, "btf_trace_page_fault_user",
					       BTF_KIND_TYPEDEF) > 0;
	btf__free(btf);
	bpf_program__set_autoload(skeleton->progs.on_user_fault, traces_faults);
	bpf_program__set_autoload(skeleton->progs.on_kernel_fault,
				  traces_faults);
	bpf_program__set_autoload(skeleton->progs.on_counted_fault,
				  !traces_faults);
}

static int watch_cpu(struct programs *programs,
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
	vec_push(&programs->links, link);
	return 0;
}

/* Through perf, for kernels that have no tracepoint there. */
static int watch_faults(struct programs *programs,
			const struct bpf_program *program)
{
	u32 nr_cpus = bpf_program__autoload(program) ? count_cpus() : 0;

	for (u32 cpu = 0; cpu < nr_cpus; cpu++) {
		int err = watch_cpu(programs, program, cpu);

		if (err)
			return fail(
				err,
				"--waits cannot watch page faults: %s; on this kernel that takes perf events, so run as root, or lower kernel.perf_event_paranoid to 2",
				strerror(-err));
	}
	return 0;
}

static int waits_check(const struct record_options *options)
{
	return options->waits ?
		       programs_check_machine("--waits", "leave it out") :
		       0;
}

static int waits_open(struct record_context *context, void **shared)
{
	struct waits_bpf *skeleton;
	struct programs *programs;
	int err;

	if (!context->options->waits)
		return 0;
	context->catalog.has_waits = true;
	*shared = programs = xcalloc(1, sizeof(*programs));
	programs->user = "--waits";
	programs->take = take_record;
	skeleton = must_alloc(waits_bpf__open());
	choose_programs(skeleton);
	err = programs_load(programs, skeleton, skeleton->bss->losses,
			    context->options);
	return err ?: watch_faults(programs, skeleton->progs.on_counted_fault);
}

const struct source_ops waits_source = {
	.size = sizeof(struct source),
	.check = waits_check,
	.open = waits_open,
	.look = programs_look,
	.close = programs_close,
	.arm = programs_join,
	.release = programs_leave,
};
