// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Telling the programs what to read for captures. A function with a sled or a detour
 * gets no uprobe of its own: its stubs call their arena's probe point. An arena's code
 * is a file that only its process and that one's forked children map, so one uprobe
 * serves them all, each from its first call.
 */
#include <bpf/bpf.h>
#include <unistd.h>
#include <uprobes.skel.h>

#include "ctl/record/source/uprobes/probes.h"

struct probe_point {
	u64 inode;
	u32 place;
	u32 nr_users;
	struct links links;
	/* The sites that have lists. */
	struct map numbers;
};

static struct uprobes_bpf *skeleton_of(const struct uprobes *uprobes)
{
	return uprobes->programs.skeleton;
}

static int lists_of(const struct uprobes *uprobes)
{
	return bpf_map__fd(skeleton_of(uprobes)->maps.fetch_lists);
}

int fetches_add(struct uprobes *uprobes, struct fetch_key key, u32 function,
		enum capture_side side, s32 stack_correction)
{
	const struct capture_plan *plan =
		captures_of(uprobes->captures, function);
	struct fetch_list list = { .point = capture_point(function, side),
				   .stack_correction = stack_correction };
	int err;

	if (capture_mode(plan, side) != XTRACE_MODE_PROBED)
		return 0;
	vec_for_each(value, &plan->sides[side].list)
		if (fetch_reads_memory(&value->compiled.fetch))
			list.fetches[list.count++] = value->compiled.fetch;
	err = bpf_map_update_elem(lists_of(uprobes), &key, &list, BPF_ANY);
	if (err)
		return fail(
			err,
			"cannot tell the BPF programs what to capture: %s; capture at fewer functions",
			strerror(-err));
	return 0;
}

/* The process could have mapped a library there, which others use too. */
static int open_arena(const struct process *process, u64 address, u64 *inode)
{
	struct maps maps __cleanup(maps_release) = {};
	int fd = maps_read(process, &maps);
	const struct mapping *mapping = fd ? NULL : maps_find(&maps, address);
	struct stat status;

	if (!mapping || !strstr(mapping->path, XTRACE_ARENA_NAME))
		return -ESTALE;
	fd = mapping_open(process, mapping);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) || status.st_nlink) {
		close(fd);
		return -ESTALE;
	}
	*inode = status.st_ino;
	return fd;
}

static int place_probe(struct probes *probes, struct probe_point *point, int fd)
{
	const struct uprobes_bpf *skeleton = skeleton_of(probes->source.shared);
	u64 offset = XTRACE_ARENA_PROBE, cookie = point->place;
	struct probe_list list = { { &offset, 1, 1 }, { &cookie, 1, 1 } };

	links_init(&point->links, skeleton, fd, 0);
	point->links.program = skeleton->progs.on_probe_point;
	return tracee_unlocked(probes->source.tracee,
			       links_add(&point->links, &list));
}

/* Fails silently. */
static int use_arena(struct probes *probes, u64 address)
{
	struct uprobes *uprobes = probes->source.shared;
	struct tracee *tracee = probes->source.tracee;
	struct probe_point *point;
	u64 inode = 0;
	int fd __close = tracee_unlocked(tracee, open_arena(tracee->process,
							    address, &inode));

	if (fd < 0)
		return fd;
	point = map_get_or_add(&uprobes->points, inode, sizeof(*point));
	map_put(&probes->points, address, point);
	if (point->nr_users++)
		return 0;
	point->inode = inode;
	point->place = FIRST_ARENA_PLACE + uprobes->nr_places++;
	return place_probe(probes, point, fd);
}

/* The budget must know that its calls cost far more than others. */
static void price(const struct uprobes *uprobes, u32 function)
{
	const struct capture_plan *plan =
		captures_of(uprobes->captures, function);
	u64 traps = plan->sides[SIDE_ENTRY].reads_memory +
		    plan->sides[SIDE_EXIT].reads_memory;

	catalog_price_function(uprobes->captures->catalog, function,
			       uprobes->costs.least_ns * 1000 * traps /
				       NR_SIDES);
}

static int serve_site(struct probes *probes, const struct probed_site *site)
{
	struct uprobes *uprobes = probes->source.shared;
	struct tracee *tracee = probes->source.tracee;
	int err = map_get(&probes->points, site->arena) ?
			  0 :
			  use_arena(probes, site->arena);
	struct probe_point *point = map_get(&probes->points, site->arena);

	if (err && tracee_memory_is_gone(tracee))
		return -ESRCH;
	if (err)
		return fail(
			err,
			"cannot place the uprobe that reads the memory of process %d: %s; that takes root and CONFIG_UPROBE_EVENTS",
			tracee->process->pid, strerror(-err));
	price(uprobes, site->function);
	map_put_index(&point->numbers, site->number, 0);
	return fetches_add(uprobes,
			   (struct fetch_key){ point->place, site->number },
			   site->function, site->side, site->stack_correction);
}

int fetches_serve_arenas(struct probes *probes)
{
	struct tracee *tracee = probes->source.tracee;
	int err = 0;

	vec_for_each(site, &tracee->probed)
		if (!err)
			err = serve_site(probes, site);
	tracee->probed.count = 0;
	return err;
}

static void remove_point(struct probes *probes, struct probe_point *point)
{
	struct uprobes *uprobes = probes->source.shared;

	map_remove(&uprobes->points, point->inode);
	tracee_unlock(probes->source.tracee);
	links_truncate(&point->links, 0);
	tracee_lock(probes->source.tracee);
	map_for_each(slot, &point->numbers)
		bpf_map_delete_elem(lists_of(uprobes),
				    &(struct fetch_key){ point->place,
							 slot->key });
	map_release(&point->numbers, NULL);
	free(point);
}

void fetches_leave_arenas(struct probes *probes)
{
	map_for_each(slot, &probes->points)
		if (!--((struct probe_point *)slot->value)->nr_users)
			remove_point(probes, slot->value);
	map_release(&probes->points, NULL);
}

void fetches_take_reading(struct programs *programs,
			  const struct kernel_record *head)
{
	struct uprobes *uprobes =
		container_of(programs, struct uprobes, programs);
	const struct reading_record *record = (const void *)head;

	captures_take_reading(uprobes->captures, head->detail, head->tid,
			      record->ticket, record + 1, record->size);
}
