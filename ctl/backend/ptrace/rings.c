// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <unistd.h>

#include "ctl/backend/ptrace/mappings.h"
#include "ctl/backend/ptrace/object.h"
#include "ctl/backend/ptrace/rings.h"
#include "ctl/backend/ptrace/swap.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/* A read fault maps this much of what is in the page cache. */
#define FAULT_AROUND (64 << 10)
/* Idle rings do no harm, so a detach does not wait long to take them out. */
#define REMOVAL_PATIENCE_NS (250 * NSEC_PER_MSEC)

/*
 * It ends the names of rings whose writers use rseq, and of the blank that they
 * leave. An atomic writer may wake late, which is harmless only among its own kind.
 */
#define FOR_RSEQ "-rseq"

struct removal {
	struct remote_mapping blank;
	/* Their writers use rseq, so one that is stopped is out of its section. */
	bool may_unmap;
};

static u64 mapping_size(const struct xtrace_rings *rings)
{
	return round_up(xtrace_rings_size(rings), (u64)getpagesize());
}

int rings_disarm(const struct process *process, const struct maps *maps)
{
	struct xtrace_arena_header header;

	vec_for_each(mapping, &maps->mappings)
		if (strstr(mapping->path, XTRACE_ARENA_NAME) &&
		    !process_read(process, mapping->start, &header,
				  sizeof(header)) &&
		    header.magic == XTRACE_ARENA_MAGIC &&
		    arena_disarm(process, mapping->start) == -ESRCH)
			return -ESRCH;
	return 0;
}

static bool is_rings(const struct mapping *mapping)
{
	return mapping->shared && (strstr(mapping->path, XTRACE_RINGS_NAME) ||
				   strstr(mapping->path, XTRACE_SHARED_NAME));
}

/* Any other thread may be in the middle of a record, and must find memory there. */
static int take_out(struct loan *loan, void *context)
{
	struct removal *removal = context;
	struct remote_mapping *blank = &removal->blank;

	if (!remote_is_ours(loan, blank->address, blank->size))
		return -ESTALE;
	if (removal->may_unmap && loan->choice.thread.status.nr_threads == 1)
		return (int)loan_calls(loan, CALL(munmap, blank->address,
						  blank->size));
	return remote_map(loan, blank);
}

static int remove_one(struct lender *lender, const struct mapping *rings)
{
	bool is_rseq = strstr(rings->path, FOR_RSEQ);
	const char *parked = is_rseq ? XTRACE_PARKED_NAME FOR_RSEQ :
				       XTRACE_PARKED_NAME;
	struct removal removal = {
		.blank = { .name = strstr(rings->path, XTRACE_SHARED_NAME) ?
					   XTRACE_VACANT_NAME :
					   parked,
			   .size = rings->end - rings->start,
			   .flags = UNSHARED,
			   .is_inherited = true,
			   .address = rings->start,
			   .file = -1 },
		.may_unmap = is_rseq,
	};
	int err = borrow(lender, REMOVAL_PATIENCE_NS, "take out the rings",
			 take_out, &removal);

	close_variable(&removal.blank.file);
	return err;
}

static int remove_listed(struct lender *lender, u64 spared)
{
	struct maps maps __cleanup(maps_release) = {};
	int err = maps_read(lender->process, &maps);

	vec_for_each(mapping, &maps.mappings)
		if (!err && is_rings(mapping) && mapping->start != spared)
			err = remove_one(lender, mapping);
	return err ?: swap_remove_leftovers(lender, &maps);
}

int rings_remove(struct lender *lender, u64 spared)
{
	pid_t pid = lender->process->pid;
	int err = remove_listed(lender, spared);

	/* A dead worker's thread may only now have finished its script. */
	if (err == -ESTALE)
		err = remove_listed(lender, spared);
	if (!err || err == -ESRCH)
		return err;
	/* The target is safe as it is, so this is no error. */
	pr_warn("process %d keeps its idle rings: %s; 'xtracectl detach %d' removes them later",
		pid, error_take(err).cause, pid);
	return 0;
}

/* A blank mapping of ours that new rings of @size can replace, or 0. */
static u64 find_blank(const struct maps *maps, const char *path, u64 size,
		      u64 wanted)
{
	vec_for_each(mapping, &maps->mappings)
		if (!mapping->shared && mapping->end - mapping->start == size &&
		    !strcmp(mapping->path, path) &&
		    (!wanted || mapping->start == wanted))
			return mapping->start;
	return 0;
}

static bool has_rings(const struct maps *maps)
{
	vec_for_each(mapping, &maps->mappings)
		if (is_rings(mapping))
			return true;
	return false;
}

/* Read @maps, having taken out what an earlier tracer has left. */
static int clear_the_way(struct lender *lender, struct maps *maps)
{
	const struct process *process = lender->process;
	int err = maps_read(process, maps);

	if (!err)
		err = rings_disarm(process, maps);
	if (err || !has_rings(maps))
		return err;
	err = rings_remove(lender, 0);
	maps_release(maps);
	return err ?: maps_read(process, maps);
}

int rings_create(struct lender *lender, struct xtrace_rings *rings)
{
	/* An atomic writer goes on in the child if a signal handler forks. */
	bool is_atomic = rings->protocol != XTRACE_PROTOCOL_RSEQ;
	struct maps maps __cleanup(maps_release) = {};
	struct remote_mapping mapping = {
		.name = is_atomic ? XTRACE_RINGS_NAME :
				    XTRACE_RINGS_NAME FOR_RSEQ,
		.size = mapping_size(rings),
		.flags = MAP_SHARED,
		.is_inherited = is_atomic,
		.file = -1
	};
	int err = clear_the_way(lender, &maps);

	if (err)
		return err;
	mapping.address =
		find_blank(&maps,
			   is_atomic ? "/memfd:" XTRACE_PARKED_NAME :
				       "/memfd:" XTRACE_PARKED_NAME FOR_RSEQ,
			   mapping.size, 0);
	err = borrow(lender, BORROW_PATIENCE_NS, "map the rings", remote_map,
		     &mapping);
	if (err) {
		close_variable(&mapping.file);
		return err;
	}
	rings->address = mapping.address;
	return mapping.file;
}

int rings_share(struct lender *lender, struct xtrace_rings *rings, int file)
{
	struct maps maps __cleanup(maps_release) = {};
	struct remote_mapping new = { .size = mapping_size(rings),
				      .flags = MAP_SHARED,
				      .is_inherited = true,
				      .file = file };
	bool has_others = false;
	struct stat status;
	int err = maps_read(lender->process, &maps);

	if (err)
		return err;
	if (fstat(file, &status))
		return fail_errno("cannot examine the rings");
	vec_for_each(mapping, &maps.mappings) {
		if (!is_rings(mapping))
			continue;
		if (mapping->inode == status.st_ino &&
		    mapping->end - mapping->start == new.size)
			new.address = mapping->start;
		else
			has_others = true;
	}
	if (!new.address) {
		if (rings->address)
			new.address = find_blank(&maps,
						 "/memfd:" XTRACE_VACANT_NAME,
						 new.size, rings->address);
		err = borrow(lender, BORROW_PATIENCE_NS, "map the rings",
			     remote_map, &new);
	}
	if (err)
		return err == -ESTALE ? -EOPNOTSUPP : err;
	rings->address = new.address;
	return has_others;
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
