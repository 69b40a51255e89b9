// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "ctl/backend/self.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"
#include "trampolines/patch.h"

struct self {
	struct backend backend;
	struct xtrace_text text;
	struct xtrace_change changes[XTRACE_MAX_CHANGES];
	VEC(struct backend_object *) objects;
};

#define to_self(pointer, member) container_of(pointer, struct self, member)

int process_open_self(struct process *process)
{
	int err;

	*process = (struct process){
		.pid = getpid(),
		.pidfd = pidfd_open(getpid(), 0),
		.dir = open("/proc/self", O_DIRECTORY | O_CLOEXEC),
		.memory_dir = open("/proc/self", O_DIRECTORY | O_CLOEXEC),
		.memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC),
		.comm = "self",
	};
	if (process->pidfd >= 0 && process->dir >= 0 &&
	    process->memory_dir >= 0 && process->memory >= 0)
		return 0;
	err = fail_errno("cannot open /proc/self");
	process_close(process);
	return err;
}

static void *at(u64 address)
{
	return (void *)(uintptr_t)address;
}

/*
 * Some kernels let only a ptracer write through /proc/PID/mem to code, and some
 * policies let nobody make code writable. So try both.
 */
int self_write_code(const struct process *self, u64 address, const void *bytes,
		    size_t size)
{
	u64 page = address - address % getpagesize();
	size_t span = address + size - page;

	if (!process_write(self, address, bytes, size))
		return 0;
	if (mprotect(at(page), span, PROT_READ | PROT_WRITE | PROT_EXEC))
		return -errno;
	memcpy(at(address), bytes, size);
	__builtin___clear_cache(at(address), at(address + size));
	return mprotect(at(page), span, PROT_READ | PROT_EXEC) ? -errno : 0;
}

static struct xtrace_control *control_of(const struct backend_object *object)
{
	return at(object->arena.address + XTRACE_ARENA_CONTROL);
}

static int text_read(struct xtrace_text *text, __u64 address, void *bytes,
		     size_t size)
{
	return process_read(to_self(text, text)->backend.process, address,
			    bytes, size);
}

static int text_write(struct xtrace_text *text, __u64 address,
		      const void *bytes, size_t size)
{
	return self_write_code(to_self(text, text)->backend.process, address,
			       bytes, size);
}

static int text_sync(struct xtrace_text *text)
{
	return 0;
}

/* No other thread runs the code that we measure. */
static int text_replace(struct xtrace_text *text, struct xtrace_change *changes,
			__u32 count)
{
	int err = 0;

	for (u32 i = 0; i < count && !err; i++)
		err = text_write(text, changes[i].address, changes[i].to,
				 changes[i].size);
	return err;
}

static int self_open(const struct process *process, struct backend **backend)
{
	static const struct xtrace_text_ops text_ops = {
		.read = text_read,
		.write = text_write,
		.sync = text_sync,
		.replace = text_replace,
		.peek = text_read,
	};
	struct self *self = xmalloc(sizeof(*self));

	*self = (struct self){
		.backend = { .ops = &self_backend,
			     .process = process,
			     .wake_fd = -1 },
		.text = { .ops = &text_ops, .changes = self->changes },
	};
	*backend = &self->backend;
	return 0;
}

static int self_sample_thread(struct backend *backend, u64 *pointer, u32 *tid)
{
	*pointer = (uintptr_t)__builtin_thread_pointer();
	*tid = gettid();
	return 0;
}

static void *map_file(const char *name, u64 address, u64 size, int protection,
		      int flags)
{
	int fd = memfd_create(name, MFD_CLOEXEC);
	void *memory = MAP_FAILED;

	if (fd < 0)
		return MAP_FAILED;
	if (!ftruncate(fd, (off_t)size))
		memory = mmap(at(address), size, protection, flags, fd, 0);
	close(fd);
	return memory;
}

static int self_map_rings(struct backend *backend,
			  const struct xtrace_rings *rings, u32 watermark)
{
	void *memory = map_file(XTRACE_RINGS_NAME, 0, xtrace_rings_size(rings),
				PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_POPULATE);

	if (memory == MAP_FAILED)
		return fail_errno("cannot map rings");
	backend->ring_memory = memory;
	backend->rings = *rings;
	backend->rings.address = (uintptr_t)memory;
	backend->rings.seed = now_ns();
	for (u32 cpu = 0; cpu < rings->nr_rings; cpu++)
		xtrace_ring_init(&backend->rings, memory, cpu);
	return 0;
}

static int self_add_object(struct backend *backend,
			   struct backend_object *object)
{
	const struct xtrace_arena *arena = &object->arena;
	u8 *memory = mmap(at(arena->address), arena->header.size,
			  PROT_READ | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			  0);
	u8 code[XTRACE_CODE_SIZE];
	int err;

	if (memory == MAP_FAILED)
		return errno == EEXIST ? -EEXIST :
					 fail_errno("cannot map an arena");
	xtrace_arena_render(arena, code);
	err = self_write_code(backend->process, arena->address, code,
			      sizeof(code));
	if (!err && xtrace_arena_has_detours(arena))
		err = self_write_code(backend->process,
				      arena->address + XTRACE_ARENA_STUBS,
				      arena->stubs, arena->stubs_size);
	if (!err && mprotect(control_of(object), XTRACE_ARENA_PAGE,
			     PROT_READ | PROT_WRITE))
		err = -errno;
	if (err) {
		munmap(memory, arena->header.size);
		return fail(err, "cannot fill an arena: %s", strerror(-err));
	}
	vec_push(&to_self(backend, backend)->objects, object);
	return 0;
}

static int self_remove_object(struct backend *backend,
			      struct backend_object *object)
{
	struct self *self = to_self(backend, backend);
	int err;

	xtrace_patch_request_restore(&object->arena);
	err = xtrace_patch_apply(&object->arena, &self->text);
	/* The arena stays: the kernel may yet read an rseq descriptor there. */
	control_of(object)->nr_rings = 0;
	vec_remove(&self->objects, object);
	return err;
}

static int self_patch(struct backend *backend, struct backend_object *object,
		      const u8 *modes, u8 *results)
{
	struct xtrace_arena *arena = &object->arena;
	u32 count = xtrace_arena_sites(arena);
	int err = xtrace_patch_request(arena, 0, count, modes);

	if (!err)
		err = xtrace_patch_apply(arena,
					 &to_self(backend, backend)->text);
	if (err)
		return fail(err, "cannot patch our own code: %s",
			    strerror(-err));
	for (u32 i = 0; i < count; i++)
		results[i] = arena->sites[i].result;
	return 0;
}

static int self_arm(struct backend *backend)
{
	vec_for_each(object, &to_self(backend, backend)->objects)
		if (!control_of(*object)->nr_rings)
			xtrace_control_init(control_of(*object),
					    &backend->rings);
	return 0;
}

static u64 self_count_strays(struct backend *backend)
{
	u64 strays = 0;

	vec_for_each(object, &to_self(backend, backend)->objects)
		strays += control_of(*object)->strays;
	return strays;
}

static int self_detach(struct backend *backend)
{
	struct self *self = to_self(backend, backend);
	int err = 0;

	while (self->objects.count && !err)
		err = self_remove_object(backend, self->objects.items[0]);
	return err;
}

static void self_close(struct backend *backend)
{
	struct self *self = to_self(backend, backend);

	if (!self_detach(backend) && backend->ring_memory)
		munmap(backend->ring_memory,
		       xtrace_rings_size(&backend->rings));
	vec_free(&self->objects);
	free(self);
}

const struct backend_ops self_backend = {
	.name = "self",
	.open = self_open,
	.sample_thread = self_sample_thread,
	.map_rings = self_map_rings,
	.add_object = self_add_object,
	.remove_object = self_remove_object,
	.patch = self_patch,
	.arm = self_arm,
	.count_strays = self_count_strays,
	.detach = self_detach,
	.close = self_close,
};
