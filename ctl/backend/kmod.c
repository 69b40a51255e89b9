// SPDX-License-Identifier: GPL-2.0-or-later
/* The backend that has the module do the work, through /dev/xtrace. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ctl/backend/backend.h"
#include "ctl/util/log.h"

#define PARAMETERS	"/sys/module/xtrace/parameters/"
#define QUOTA_PARAMETER PARAMETERS "quota_mb"

struct kmod {
	struct backend backend;
	int fd;
	size_t map_size;
	u64 strays;
};

static struct kmod *to_kmod(struct backend *backend)
{
	return container_of(backend, struct kmod, backend);
}

/* Every request starts with its size, which its number also carries. */
static int command(struct backend *backend, unsigned long number, void *request)
{
	u32 size = _IOC_SIZE(number);

	memcpy(request, &size, sizeof(size));
	while (ioctl(to_kmod(backend)->fd, number, request))
		if (errno != EINTR)
			return -errno;
	return 0;
}

static int explain(struct backend *backend, int err, const char *action)
{
	pid_t pid = backend->process->pid;

	if (!err || err == -ESRCH)
		return err;
	if (err == -ENOTTY)
		return fail(
			err,
			"cannot %s process %d: the loaded module is too old; reload it with \"rmmod xtrace; modprobe xtrace\", or use --backend ptrace",
			action, pid);
	if (err == -EDQUOT)
		return fail(
			err,
			"cannot %s process %d: your quota of tracing memory is spent; use a smaller --buffer-size, or raise " QUOTA_PARAMETER,
			action, pid);
	if (err == -ENOSPC)
		return fail(
			err,
			"cannot %s process %d: it would pass its limit on address space; use a smaller --buffer-size, or raise that with \"prlimit --as\"",
			action, pid);
	if (err == -EPROTONOSUPPORT)
		return fail(
			err,
			"cannot %s process %d: this kernel does not abort rseq sections; update it, or start the program with GLIBC_TUNABLES=glibc.pthread.rseq=0",
			action, pid);
	if (err == -EOPNOTSUPP)
		return fail(
			err,
			"cannot %s process %d: it has turned off the cycle counter, with PR_SET_TSC or strict seccomp",
			action, pid);
	return fail(err, "cannot %s process %d: %s", action, pid,
		    strerror(-err));
}

static int explain_open(int err)
{
	if (err == -ENOENT || err == -ENODEV || err == -ENXIO)
		return fail(
			err,
			"cannot open " XTRACE_DEVICE
			": the module is not loaded; run \"modprobe xtrace\", or use --backend ptrace");
	if (err == -EACCES || err == -EPERM)
		return fail(
			err,
			"cannot open " XTRACE_DEVICE
			": permission denied; run as root, join the group xtrace, or use --backend ptrace");
	return fail(err, "cannot open " XTRACE_DEVICE ": %s", strerror(-err));
}

static int explain_bind(struct backend *backend, int err, u32 holder)
{
	pid_t pid = backend->process->pid;

	if (err == -EBUSY && holder)
		return fail(
			err,
			"process %d is already traced by process %u; stop that, or run \"xtracectl detach %d\"",
			pid, holder, pid);
	if (err == -EBUSY)
		return fail(
			err,
			"process %d is already traced from another pid namespace; stop that tracer first",
			pid);
	if (err == -EACCES || err == -EPERM)
		return fail(
			err,
			"cannot attach to process %d: permission denied, as it would be for a debugger; run as root",
			pid);
	if (err == -ENOEXEC)
		return fail(
			err,
			"cannot attach to process %d: it is a 32-bit program",
			pid);
	return explain(backend, err, "attach to");
}

static void kmod_close(struct backend *backend)
{
	struct kmod *kmod = to_kmod(backend);

	/* Not left to close(): a child of ours may hold the descriptor too. */
	command(backend, XTRACE_IOC_DETACH, &(struct xtrace_command){});
	if (backend->ring_memory)
		munmap(backend->ring_memory, kmod->map_size);
	close(kmod->fd);
	free(kmod);
}

struct backend *kmod_adopt(const struct process *process, int fd, u64 id)
{
	struct kmod *kmod = xcalloc(1, sizeof(*kmod));

	kmod->fd = fd;
	kmod->backend.ops = &kmod_backend;
	kmod->backend.process = process;
	kmod->backend.wake_fd = fd;
	kmod->backend.id = id;
	return &kmod->backend;
}

static int kmod_open(const struct process *process, struct backend **backend)
{
	struct xtrace_bind bind = { .pidfd = process->pidfd };
	int fd = open(XTRACE_DEVICE, O_RDWR | O_CLOEXEC), err;
	struct backend *new;

	if (fd < 0)
		return explain_open(-errno);

	new = kmod_adopt(process, fd, 0);
	err = command(new, XTRACE_IOC_BIND, &bind);
	if (err) {
		explain_bind(new, err, bind.holder);
		kmod_close(new);
		return err;
	}
	new->id = bind.id;
	*backend = new;
	return 0;
}

int kmod_bind(const struct process *process)
{
	struct backend *backend = NULL;
	int fd, err = kmod_open(process, &backend);

	if (!backend)
		return err;
	fd = to_kmod(backend)->fd;
	free(to_kmod(backend));
	return fd;
}

static int kmod_sample_thread(struct backend *backend, u64 *pointer, u32 *tid)
{
	struct xtrace_status status = {};
	int err = command(backend, XTRACE_IOC_STATUS, &status);

	if (err)
		return explain(backend, err, "inspect");
	if (status.state & XTRACE_STATE_GONE)
		return -ESRCH;
	if (!status.thread_id)
		return fail(
			-EAGAIN,
			"cannot attach to process %d: no thread of it has a thread pointer; try again once it has started",
			backend->process->pid);
	*pointer = status.thread_pointer;
	*tid = status.thread_id;
	return 0;
}

static int kmod_map_rings(struct backend *backend,
			  const struct xtrace_rings *rings, u32 watermark)
{
	struct xtrace_map_rings request = {
		.protocol = rings->protocol,
		.nr_rings = rings->nr_rings,
		.ring_size = rings->ring_size,
		.nr_sites = rings->nr_sites,
		.watermark = watermark,
		.address = rings->address,
	};
	struct kmod *kmod = to_kmod(backend);
	struct xtrace_ring *memory;
	int err;

	err = command(backend, XTRACE_IOC_MAP_RINGS, &request);
	if (err == -ESTALE) {
		request.address = 0;
		err = command(backend, XTRACE_IOC_MAP_RINGS, &request);
	}
	/* E2BIG is for members of the request which the module does not know. */
	if (err)
		return explain(backend, err == -E2BIG ? -ENOTTY : err,
			       "map rings into");

	memory = mmap(NULL, request.map_size, PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_POPULATE, kmod->fd, 0);
	if (memory == MAP_FAILED)
		return fail_errno("cannot map the rings of process %d",
				  backend->process->pid);

	kmod->map_size = request.map_size;
	backend->ring_memory = memory;
	backend->rings = *rings;
	backend->rings.address = request.address;
	backend->rings.seed = memory->seed;
	return 0;
}

static int kmod_share_rings(struct backend *backend,
			    const struct xtrace_rings *rings, int file)
{
	struct xtrace_share_rings request = {
		.fd = file,
		.process_id = rings->process_id,
		.protocol = rings->protocol,
		.nr_rings = rings->nr_rings,
		.ring_size = rings->ring_size,
		.nr_sites = rings->nr_sites,
		.seed = rings->seed,
		.address = rings->address,
	};
	int err = command(backend, XTRACE_IOC_SHARE_RINGS, &request);

	if (err)
		return explain(backend, err, "map rings into");
	backend->rings = *rings;
	backend->rings.address = request.address;
	return 0;
}

static int add_sleds(struct backend *backend, struct backend_object *object)
{
	const struct xtrace_arena *arena = &object->arena;
	u32 count = arena->header.nr_sleds;
	struct xtrace_sled *sleds __free = xcalloc(count, sizeof(*sleds));
	struct xtrace_add_object request = {
		.flags = object->reuse ? XTRACE_OBJECT_REUSE : 0,
		.sleds = (uintptr_t)sleds,
		.nr_sleds = count,
		.first_number = arena->header.first_number,
		.inode = object->inode,
		.cookie = object->cookie,
		.protocol = arena->header.protocol,
		.rseq_offset = arena->header.rseq_offset,
		.tid_offset = arena->header.tid_offset,
		.arena = arena->address,
	};
	int err;

	for (u32 i = 0; i < count; i++) {
		sleds[i].address = arena->sites[i].address;
		sleds[i].kind = arena->sites[i].kind;
	}
	err = command(backend, XTRACE_IOC_ADD_OBJECT, &request);

	object->handle = request.object;
	return err;
}

static int add_detours(struct backend *backend, struct backend_object *object)
{
	const struct xtrace_arena *arena = &object->arena;
	struct xtrace_add_detours request = {
		.flags = object->reuse ? XTRACE_OBJECT_REUSE : 0,
		.detours = (uintptr_t)arena->detours,
		.stubs = (uintptr_t)arena->stubs,
		.nr_detours = arena->header.nr_detours,
		.nr_groups = arena->nr_groups,
		.stubs_size = arena->stubs_size,
		.first_number = arena->header.first_number,
		.nr_numbers = arena->header.nr_sleds,
		.protocol = arena->header.protocol,
		.rseq_offset = arena->header.rseq_offset,
		.tid_offset = arena->header.tid_offset,
		.inode = object->inode,
		.cookie = object->cookie,
		.arena = arena->address,
	};
	int err = command(backend, XTRACE_IOC_ADD_DETOURS, &request);

	object->handle = request.object;
	return err;
}

static int kmod_add_object(struct backend *backend,
			   struct backend_object *object)
{
	int err = xtrace_arena_has_detours(&object->arena) ?
			  add_detours(backend, object) :
			  add_sleds(backend, object);

	if (err == -EEXIST || err == -ESTALE || err == -ENXIO)
		return err;
	return explain(backend, err, "put trampolines into");
}

static int kmod_remove_object(struct backend *backend,
			      struct backend_object *object)
{
	struct xtrace_remove_object request = { .object = object->handle };

	return explain(backend,
		       command(backend, XTRACE_IOC_REMOVE_OBJECT, &request),
		       "restore the code of");
}

static int kmod_patch(struct backend *backend, struct backend_object *object,
		      const u8 *modes, u8 *results)
{
	struct xtrace_patch request = {
		.object = object->handle,
		.count = xtrace_arena_sites(&object->arena),
		.modes = (uintptr_t)modes,
		.results = (uintptr_t)results,
	};

	return explain(backend, command(backend, XTRACE_IOC_PATCH, &request),
		       "patch");
}

static int kmod_arm(struct backend *backend)
{
	struct xtrace_command request = {};

	return explain(backend, command(backend, XTRACE_IOC_ARM, &request),
		       "start recording in");
}

static u64 kmod_count_strays(struct backend *backend)
{
	struct kmod *kmod = to_kmod(backend);
	struct xtrace_status status = {};

	if (!command(backend, XTRACE_IOC_STATUS, &status))
		kmod->strays = max(kmod->strays, status.strays);
	return kmod->strays;
}

static bool is_in_state(struct backend *backend, u32 state)
{
	struct xtrace_status status = {};

	return !command(backend, XTRACE_IOC_STATUS, &status) &&
	       status.state & state;
}

static bool kmod_guards_counter(void)
{
	char *value __free =
		proc_read_file(AT_FDCWD, PARAMETERS "guards_counter");

	return value && value[0] == 'Y';
}

static bool kmod_lost_counter(struct backend *backend)
{
	return is_in_state(backend, XTRACE_STATE_NO_COUNTER);
}

static int kmod_detach(struct backend *backend)
{
	struct xtrace_command request = {};
	int err = command(backend, XTRACE_IOC_DETACH, &request);

	backend->overwritten = is_in_state(backend, XTRACE_STATE_OVERWRITTEN);
	return err == -ESHUTDOWN ? 0 :
				   explain(backend, err, "restore the code of");
}

const struct backend_ops kmod_backend = {
	.name = "kmod",
	.open = kmod_open,
	.sample_thread = kmod_sample_thread,
	.map_rings = kmod_map_rings,
	.share_rings = kmod_share_rings,
	.add_object = kmod_add_object,
	.remove_object = kmod_remove_object,
	.patch = kmod_patch,
	.arm = kmod_arm,
	.count_strays = kmod_count_strays,
	.detach = kmod_detach,
	.close = kmod_close,
	.guards_counter = kmod_guards_counter,
	.lost_counter = kmod_lost_counter,
	.yields_to_uprobes = true,
};
