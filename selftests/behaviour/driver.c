// SPDX-License-Identifier: GPL-2.0-only
#include <sys/sysinfo.h>

#include "ctl/backend/backend.h"
#include "ctl/util/error.h"
#include "selftests/behaviour/driver.h"
#include "selftests/lib/check.h"

#define RING_SIZE (1U << 18)

struct driver {
	struct process process;
	struct backend *backend;
};

static void must(int err)
{
	struct error error = error_take(err);

	if (err)
		fail_test("%s", error_text(&error));
}

static struct driver *open_backend(pid_t pid, bool kmod)
{
	const struct backend_ops *ops = kmod ? &kmod_backend : &ptrace_backend;
	struct driver *driver = xcalloc(1, sizeof(*driver));

	must(process_open(pid, &driver->process));
	must(ops->open(&driver->process, &driver->backend));
	return driver;
}

struct driver *driver_open(pid_t pid, bool kmod, enum xtrace_protocol protocol)
{
	struct driver *driver = open_backend(pid, kmod);
	const struct xtrace_rings rings = {
		.protocol = protocol,
		.nr_rings = get_nprocs_conf(),
		.ring_size = RING_SIZE,
	};

	must(driver->backend->ops->map_rings(driver->backend, &rings, 0));
	return driver;
}

void driver_close(struct driver *driver)
{
	must(driver->backend->ops->detach(driver->backend));
	driver->backend->ops->close(driver->backend);
	process_close(&driver->process);
	free(driver);
}

static void find_arenas(struct driver *driver, struct maps *maps,
			struct arenas *arenas)
{
	must(maps_read(&driver->process, maps));
	arenas_find(&driver->process, maps, arenas);
}

struct xtrace_arena *driver_place(struct driver *driver,
				  const struct xtrace_arena *planned)
{
	struct backend_object *object = xmalloc(sizeof(*object));
	const struct known_arena *known;
	struct arenas arenas;
	struct maps maps;

	find_arenas(driver, &maps, &arenas);
	known = arenas_match(&arenas, &planned->header);
	*object = (struct backend_object){
		.arena = *planned,
		.cookie = planned->header.digest,
		.inode = planned->header.inode,
		.reuse = known,
	};
	if (known)
		object->arena.address = known->address;
	else
		must(arena_place(&driver->process, &maps, &object->arena,
				 true));
	arenas_release(&arenas);
	maps_release(&maps);
	return &object->arena;
}

static struct backend_object *to_object(struct xtrace_arena *arena)
{
	return container_of(arena, struct backend_object, arena);
}

int driver_add(struct driver *driver, struct xtrace_arena *arena)
{
	struct backend *backend = driver->backend;

	return backend->ops->add_object(backend, to_object(arena)) ?:
		       backend->ops->arm(backend);
}

int driver_patch(struct driver *driver, struct xtrace_arena *arena,
		 const __u8 *modes, __u8 *results)
{
	return driver->backend->ops->patch(driver->backend, to_object(arena),
					   modes, results);
}

int driver_remove(struct driver *driver, struct xtrace_arena *arena)
{
	return driver->backend->ops->remove_object(driver->backend,
						   to_object(arena));
}

void driver_read(struct driver *driver,
		 void (*visit)(const struct xtrace_long_record *, void *),
		 void *context)
{
	struct backend *backend = driver->backend;

	for (u32 cpu = 0; cpu < backend->rings.nr_rings; cpu++) {
		const struct xtrace_ring *ring = xtrace_ring_at(
			&backend->rings, backend->ring_memory, cpu);
		const struct xtrace_long_record *record;

		if (ring->lost || ring->tail)
			fail_test("ring %u has been full", cpu);
		for (u32 at = 0; at < ring->head;
		     at += xtrace_record_span(record->head.info)) {
			record = (const void *)ring + XTRACE_RING_DATA + at;
			if (!xtrace_record_span(record->head.info))
				fail_test("ring %u has a torn record", cpu);
			visit(record, context);
		}
	}
}

int driver_restore(pid_t pid, bool kmod)
{
	struct driver *driver = open_backend(pid, kmod);
	struct arenas arenas;
	struct maps maps;
	int count = 0;

	find_arenas(driver, &maps, &arenas);
	vec_for_each(known, &arenas.known) {
		int result = backend_restore_detours(driver->backend, known);

		must(min(result, 0));
		count += result;
	}
	arenas_release(&arenas);
	maps_release(&maps);
	driver_close(driver);
	return count;
}
