// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "selftests/device/tracer.h"
#include "selftests/lib/check.h"
#include "selftests/lib/mappings.h"
#include "trampolines/arena.h"

/* Well below an object, and below whatever else is mapped near it. */
#define ARENA_DISTANCE (XTRACE_JUMP_RANGE / 32 & -ARENA_STEP)
#define ARENA_STEP     (1UL << 16)
#define READ_SIZE      (1 << 16)

void must_work(int err, const char *what)
{
	if (err)
		fail_test("%s: %s", what, strerror(-err));
}

int device_open(void)
{
	int fd = open(XTRACE_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		fail_test("cannot open " XTRACE_DEVICE ": %m");
	return fd;
}

int device_ioctl(int fd, unsigned long number, void *request)
{
	return TEMP_FAILURE_RETRY(ioctl(fd, number, request)) ? -errno : 0;
}

int device_command(int fd, unsigned long number, void *request)
{
	*(__u32 *)request = _IOC_SIZE(number);
	return device_ioctl(fd, number, request);
}

int device_bind(int fd, pid_t pid, struct xtrace_bind *bind)
{
	struct xtrace_bind request = {
		.pidfd = syscall(SYS_pidfd_open, pid, 0),
	};
	int err;

	if (request.pidfd < 0)
		return -errno;
	err = device_command(fd, XTRACE_IOC_BIND, &request);
	close(request.pidfd);
	if (bind)
		*bind = request;
	return err;
}

int device_poll(int fd, int timeout_ms)
{
	struct pollfd ready = { .fd = fd, .events = POLLIN };

	if (poll(&ready, 1, timeout_ms) < 0)
		fail_test("cannot poll: %m");
	return ready.revents;
}

struct tracer *tracer_open(struct puppet *puppet, enum xtrace_protocol protocol)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));

	tracer->fd = device_open();
	tracer->puppet = puppet;
	tracer->rings = (struct xtrace_map_rings){
		.protocol = protocol,
		.nr_rings = NR_RINGS,
		.ring_size = RING_SIZE,
		.address = puppet_find_mapping(puppet, "xtrace-parked"),
	};
	return tracer;
}

struct tracer *tracer_bind(struct puppet *puppet, enum xtrace_protocol protocol)
{
	struct tracer *tracer = tracer_open(puppet, protocol);
	struct xtrace_bind bind = {};

	MUST_WORK(device_bind(tracer->fd, puppet->pid, &bind));
	tracer->id = bind.id;
	return tracer;
}

int tracer_go_live(struct tracer *tracer)
{
	const struct table *program = &tracer->puppet->program;

	return tracer_map_rings(tracer)				    ?:
		       tracer_add(tracer, program, &tracer->object) ?:
		       tracer_patch(tracer, program, tracer->object, XTRACE_MODE_ON) ?:
		       tracer_arm(tracer);
}

struct tracer *tracer_start(struct puppet *puppet,
			    enum xtrace_protocol protocol)
{
	struct tracer *tracer = tracer_bind(puppet, protocol);

	MUST_WORK(tracer_go_live(tracer));
	return tracer;
}

void tracer_close(struct tracer *tracer)
{
	close(tracer->fd);
	free(tracer);
}

int tracer_map_rings(struct tracer *tracer)
{
	int err = device_command(tracer->fd, XTRACE_IOC_MAP_RINGS,
				 &tracer->rings);

	if (err != -ESTALE)
		return err;
	tracer->rings.address = 0;
	return device_command(tracer->fd, XTRACE_IOC_MAP_RINGS, &tracer->rings);
}

struct xtrace_add_object tracer_describe(const struct tracer *tracer,
					 const struct table *table)
{
	bool rseq = tracer->rings.protocol == XTRACE_PROTOCOL_RSEQ;

	return (struct xtrace_add_object){
		.size = sizeof(struct xtrace_add_object),
		.sleds = (unsigned long)table->sleds,
		.nr_sleds = table->count,
		.first_number = table->first_number,
		.inode = table->inode,
		.protocol = tracer->rings.protocol,
		.rseq_offset = rseq ? tracer->puppet->rseq_offset : 0,
		.tid_offset = tracer->puppet->tid_offset,
		.arena = (table->base - ARENA_DISTANCE) & -ARENA_STEP,
	};
}

int tracer_add(struct tracer *tracer, const struct table *table, __u32 *object)
{
	struct xtrace_add_object request = tracer_describe(tracer, table);
	int err;

	do {
		request.flags = XTRACE_OBJECT_REUSE;
		err = device_ioctl(tracer->fd, XTRACE_IOC_ADD_OBJECT, &request);
		request.flags = 0;
		if (err == -ESTALE)
			err = device_ioctl(tracer->fd, XTRACE_IOC_ADD_OBJECT,
					   &request);
		request.arena -= ARENA_STEP;
	} while (err == -EEXIST);
	*object = request.object;
	return err;
}

int tracer_remove(struct tracer *tracer, __u32 object)
{
	return device_command(tracer->fd, XTRACE_IOC_REMOVE_OBJECT,
			      &(struct xtrace_remove_object){ .object =
								      object });
}

int tracer_patch_each(struct tracer *tracer, const struct table *table,
		      __u32 object, const __u8 *modes)
{
	struct xtrace_patch request = {
		.object = object,
		.count = table->count,
		.modes = (unsigned long)modes,
	};

	return device_command(tracer->fd, XTRACE_IOC_PATCH, &request) ?:
		       request.nr_failed			      ? -ENXIO :
									0;
}

int tracer_patch(struct tracer *tracer, const struct table *table, __u32 object,
		 enum xtrace_mode mode)
{
	__u8 modes[MAX_TABLE];

	memset(modes, mode, sizeof(modes));
	return tracer_patch_each(tracer, table, object, modes);
}

struct detours *detours_prepare(const struct detoured *code,
				enum xtrace_protocol protocol, bool values)
{
	struct detours *detours = calloc(1, sizeof(*detours));
	struct xtrace_arena *arena = &detours->arena;

	detoured_plan(code, protocol, values, arena);
	arena->address = (code->text - (2 + values) * ARENA_DISTANCE) &
			 -ARENA_STEP;
	detoured_emit(code, values, arena);
	detours->request = (struct xtrace_add_detours){
		.size = sizeof(detours->request),
		.detours = (unsigned long)arena->detours,
		.stubs = (unsigned long)arena->stubs,
		.nr_detours = arena->header.nr_detours,
		.nr_groups = arena->nr_groups,
		.stubs_size = arena->stubs_size,
		.first_number = arena->header.first_number,
		.nr_numbers = arena->header.nr_sleds,
		.protocol = protocol,
		.rseq_offset = arena->header.rseq_offset,
		.tid_offset = arena->header.tid_offset,
		.inode = code->inode,
		.cookie = values,
		.arena = arena->address,
	};
	return detours;
}

int tracer_add_detours(struct tracer *tracer, struct detours *detours)
{
	struct xtrace_add_detours *request = &detours->request;
	int err;

	request->flags = XTRACE_OBJECT_REUSE;
	err = device_ioctl(tracer->fd, XTRACE_IOC_ADD_DETOURS, request);
	request->flags = 0;
	if (err != -ESTALE)
		return err;
	return device_ioctl(tracer->fd, XTRACE_IOC_ADD_DETOURS, request);
}

int tracer_switch(struct tracer *tracer, const struct detours *detours,
		  __u32 first, __u32 count, enum xtrace_mode mode)
{
	__u8 modes[NR_DETOURED];
	struct xtrace_patch request = {
		.object = detours->request.object,
		.first = first,
		.count = count,
		.modes = (unsigned long)memset(modes, mode, sizeof(modes)),
	};
	int err = device_command(tracer->fd, XTRACE_IOC_PATCH, &request);

	return !err && request.nr_failed ? -ENXIO : err;
}

int tracer_arm(struct tracer *tracer)
{
	return device_command(tracer->fd, XTRACE_IOC_ARM,
			      &(struct xtrace_command){});
}

int tracer_detach(struct tracer *tracer)
{
	return device_command(tracer->fd, XTRACE_IOC_DETACH,
			      &(struct xtrace_command){});
}

struct xtrace_status tracer_status(struct tracer *tracer)
{
	struct xtrace_status status = {};

	MUST_WORK(device_command(tracer->fd, XTRACE_IOC_STATUS, &status));
	return status;
}

static void count_record(struct tracer *tracer,
			 const struct xtrace_long_record *record)
{
	__u32 type = xtrace_record_type(record->head.info);
	__u32 number = type & XTRACE_RECORD_LONG ?
			       record->number :
			       xtrace_record_number(record->head.info);

	if (type == XTRACE_RECORD_LOSS)
		tracer->lost += record->values[0];
	else if (number >= NR_NUMBERS)
		fail_test("record %#x is of sled %u", record->head.info,
			  number);
	else if (type != XTRACE_RECORD_CPU)
		tracer->seen[number]++;
}

int tracer_read(struct tracer *tracer)
{
	static __thread char bytes[READ_SIZE] __attribute__((aligned(8)));
	/* Busy writers can outrun a reader under KASAN, so stop after two laps. */
	__s64 left = 2LL * tracer->rings.nr_rings * tracer->rings.ring_size;
	ssize_t size;

	/* A short read has emptied the rings. */
	do {
		size = read(tracer->fd, bytes, sizeof(bytes));
		for (ssize_t at = 0, span; at < size; at += span) {
			struct xtrace_long_record *record =
				(void *)(bytes + at);

			span = xtrace_record_span(record->head.info);
			if (!span || span > size - at)
				fail_test("read() gave a torn record");
			count_record(tracer, record);
		}
		left -= size;
	} while (left > 0 && size > READ_SIZE - (ssize_t)XTRACE_MIN_READ);
	return size >= 0 || errno == EAGAIN ? 0 : -errno;
}

__u64 tracer_witnessed(struct tracer *tracer, const struct table *table)
{
	MUST_WORK(tracer_read(tracer));
	return tracer->seen[table->first_number + table->witness_entry];
}

struct xtrace_ring *tracer_mmap(struct tracer *tracer)
{
	void *memory = mmap(NULL, tracer->rings.map_size,
			    PROT_READ | PROT_WRITE, MAP_SHARED, tracer->fd, 0);

	if (memory == MAP_FAILED)
		fail_test("cannot map the rings: %m");
	return memory;
}

void check_restored(const struct puppet *puppet)
{
	if (changed_text_bytes(puppet->pid))
		process_fail(puppet->process, "has changed text");
	if (count_mappings(puppet->pid, "xtrace-rings"))
		process_fail(puppet->process, "still has rings");
}

void module_unload(void)
{
	WAIT_UNTIL(!syscall(SYS_delete_module, "xtrace", O_NONBLOCK));
}

void module_load(void)
{
	int fd = open(getenv("XTRACE_MODULE") ?: "", O_RDONLY | O_CLOEXEC);

	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
		fail_test("cannot load $XTRACE_MODULE: %m");
	close(fd);
}
