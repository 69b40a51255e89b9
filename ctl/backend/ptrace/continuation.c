// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/backend/ptrace/inject.h"
#include "ctl/backend/ptrace/syscalls.h"

bool stack_has_room(const struct maps *maps, u64 address, u64 size)
{
	const struct mapping *mapping = maps_find(maps, address + size - 1);

	/* The first thread's stack grows when we write below it. */
	return mapping && mapping->writable &&
	       (address >= mapping->start || !strcmp(mapping->path, "[stack]"));
}

bool way_back_is_open(struct thread *thread, const struct frame *frame,
		      u64 stub)
{
	return frame->way_back.number < 0 ||
	       seccomp_judge(thread, &frame->way_back,
			     stub + frame->way_back_end) == VERDICT_ALLOWED;
}

static u64 find_stub(const struct process *process, const struct frame *frame)
{
	struct maps maps __cleanup(maps_release) = {};

	if (maps_read(process, &maps) ||
	    !stack_has_room(&maps, frame->address, frame->size))
		return 0;
	return vdso_room(process, &maps, STUB_CONTINUATION);
}

/* The stub stays for good, since the thread may sleep in it for any time. */
int continuation_enter(struct thread *thread, struct registers *registers,
		       u64 signal_mask, u64 top, const struct system_call *call)
{
	const struct process *process = thread->process;
	struct registers inside = *registers;
	struct frame frame;
	u64 stub;
	int err;

	err = registers_make_frame(thread->tid, registers, signal_mask,
				   STUB_CONTINUATION, top, &frame);
	if (err)
		return err;
	stub = find_stub(process, &frame);
	if (!stub)
		return -EFAULT;
	if (seccomp_judge(thread, call, stub + syscall_size) !=
		    VERDICT_ALLOWED ||
	    !way_back_is_open(thread, &frame, stub))
		return -EPERM;

	registers_enter_stub(&inside, stub, frame.address, call);
	err = process_write(process, stub, frame.code, frame.code_size);
	if (err)
		return err;
	err = process_write(process, frame.address, frame.bytes, frame.size);
	if (err)
		return err;
	err = registers_set(thread->tid, &inside);
	if (!err)
		*registers = inside;
	return err;
}
