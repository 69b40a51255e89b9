// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ctl/backend/ptrace/object.h"
#include "ctl/backend/ptrace/rings.h"
#include "ctl/util/units.h"

/* A read fault maps this much of what is in the page cache. */
#define FAULT_AROUND (64 << 10)
/* Each costs a pause of its own length, and threads inherit the setting. */
#define MAX_COUNTER_CHECKS 16

static u64 mapping_size(const struct xtrace_rings *rings)
{
	return round_up(xtrace_rings_size(rings), (u64)getpagesize());
}

static int check_counter(struct pause *pause, struct thread *thread)
{
	const struct process *process = pause->process;
	struct injector *injector = &pause->injector;
	int err = pause_borrow(pause, thread), mode;

	if (err)
		return err;
	if (inject(injector, prctl, PR_GET_TSC, injector->scratch) ||
	    process_read(process, injector->scratch, &mode, sizeof(mode)) ||
	    mode == PR_TSC_ENABLE)
		return injector->broken;
	return fail(
		-EOPNOTSUPP,
		"cannot trace process %d (%s): it has forbidden itself the cycle counter (PR_SET_TSC), which every event reads",
		process->pid, process->comm);
}

static int check_counters(struct pause *pause)
{
	const struct hold *hold = &pause->hold;
	int err = pause_insist(pause), checked = 0, mode;

	/* Not every kernel has the setting. */
	if (prctl(PR_GET_TSC, &mode, 0, 0, 0) && errno == EINVAL)
		return err;
	for (size_t i = 0; !err && i < hold->threads.count; i++)
		if (thread_can_run_code(hold->threads.items[i]) &&
		    checked++ < MAX_COUNTER_CHECKS)
			err = check_counter(pause, hold->threads.items[i]);
	return err;
}

static bool is_parked_at(const struct maps *maps, u64 address, u64 size)
{
	const struct mapping *mapping = maps_find(maps, address);

	return mapping && mapping->start == address &&
	       mapping->end - address == size &&
	       strstr(mapping->path, XTRACE_PARKED_NAME);
}

int rings_create(struct pause *pause, struct xtrace_rings *rings)
{
	u64 size = mapping_size(rings), address = rings->address;
	int err, file;

	err = pause_insist(pause);
	if (err)
		return err;
	err = rings_remove(pause, NULL);
	if (err)
		return err;
	err = check_counters(pause);
	if (err)
		return err;
	err = pause_borrow(pause, NULL);
	if (err)
		return err;

	if (!is_parked_at(&pause->maps, address, size))
		address = 0;
	/* An atomic writer goes on in the child if a signal handler forks. */
	file = remote_map_rings(&pause->injector,
				rings->protocol != XTRACE_PROTOCOL_RSEQ, size,
				&address);
	rings->address = address;
	return file;
}

/* Returns 1 if any of them uses the atomic protocol. */
static int disarm_all(const struct pause *pause)
{
	bool atomic = false;

	vec_for_each(mapping, &pause->maps.mappings) {
		struct xtrace_arena_header header;
		int err;

		if (!strstr(mapping->path, XTRACE_ARENA_NAME) ||
		    process_read(pause->process, mapping->start, &header,
				 sizeof(header)) ||
		    header.magic != XTRACE_ARENA_MAGIC)
			continue;
		atomic |= header.protocol != XTRACE_PROTOCOL_RSEQ;
		err = arena_disarm(pause->process, mapping->start);
		if (err == -ESRCH)
			return err;
	}
	return atomic;
}

static bool is_rings(const struct mapping *mapping)
{
	return mapping->shared && strstr(mapping->path, XTRACE_RINGS_NAME);
}

static bool has_rings(const struct maps *maps)
{
	vec_for_each(mapping, &maps->mappings)
		if (is_rings(mapping))
			return true;
	return false;
}

static int take_out(struct pause *pause, const struct xtrace_rings *own,
		    bool any_atomic)
{
	int err = 0;

	vec_for_each(mapping, &pause->maps.mappings) {
		u64 size = mapping->end - mapping->start;
		bool atomic = any_atomic;

		if (err || !is_rings(mapping))
			continue;
		if (own && own->address == mapping->start)
			atomic = own->protocol != XTRACE_PROTOCOL_RSEQ;
		err = (atomic ? remote_park_rings : remote_unmap)(
			&pause->injector, size, mapping->start);
	}
	return err ?: pause_read_maps(pause);
}

/* The target is safe as it is, so this is no error. */
static int leave_rings(struct pause *pause)
{
	worker_warn(format(
		"process %d (%s) keeps its idle rings, as a debugger, a seccomp filter, a transfer or a memory limit is in the way; 'xtracectl detach %d' removes them later",
		pause->process->pid, pause->process->comm,
		pause->process->pid));
	return 0;
}

int rings_remove(struct pause *pause, const struct xtrace_rings *own)
{
	int err, any_atomic;

	err = pause_settle(pause);
	if (err)
		return err;
	any_atomic = disarm_all(pause);
	if (any_atomic < 0)
		return any_atomic;
	if (!has_rings(&pause->maps))
		return 0;
	if (!own)
		leftovers_remove(pause);

	/* This settles again, now that no new section can reach the rings. */
	err = pause_borrow(pause, NULL);
	if (err)
		return err == -ESRCH ? err : leave_rings(pause);
	err = take_out(pause, own, any_atomic);
	return err == -ENOMEM ? leave_rings(pause) : err;
}

int rings_populate(struct backend *backend, int file)
{
	const struct xtrace_rings *rings = &backend->rings;
	u64 size = mapping_size(rings);
	void *memory = MAP_FAILED;
	u8 byte;

	if (!fallocate(file, 0, 0, (off_t)size))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_POPULATE, file, 0);
	if (memory == MAP_FAILED)
		return fail_errno("cannot allocate %s of rings",
				  pretty_size(size).text);
	madvise(memory, size, MADV_DONTFORK);
	backend->ring_memory = memory;

	for (u32 cpu = 0; cpu < rings->nr_rings; cpu++)
		xtrace_ring_init(rings, memory, cpu);
	/* Or the first lap's page faults would show as slow calls. */
	for (u64 offset = 0; offset < size; offset += FAULT_AROUND)
		process_read(backend->process, rings->address + offset, &byte,
			     1);
	process_read(backend->process, rings->address + size - 1, &byte, 1);
	return 0;
}

void rings_discard(const struct backend *backend, int file)
{
	fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
		  (off_t)mapping_size(&backend->rings));
}

void rings_release(struct backend *backend, int file)
{
	if (backend->ring_memory)
		munmap(backend->ring_memory, mapping_size(&backend->rings));
	rings_discard(backend, file);
	close(file);
}
