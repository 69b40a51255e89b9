// SPDX-License-Identifier: GPL-2.0-only
/*
 * A whole tracer, with nothing but the uapi headers: it attaches to its child
 * and counts the events in the rings. The child runs this same program, so the
 * sled table is at hand. A real tracer reads it from the target's ELF file.
 *
 *	clang -O2 -Iuapi -fxray-instrument -fno-xray-link-deps count_calls.c
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xtrace.h>
#include <xtrace_ring.h>

#define RING_SIZE (1 << 20)
/* Enough for an arena on any architecture. */
#define ALIGNMENT (1 << 16)

/* An entry of the compiler's table. Each address is relative to its field. */
struct xray_sled {
	long address;
	long function;
	__u8 kind;
	__u8 rest[2 * sizeof(long) - 1];
};

extern const struct xray_sled table_start[] asm("__start_xray_instr_map");
extern const struct xray_sled table_end[] asm("__stop_xray_instr_map");
extern const char program_start[] asm("__executable_start");

static int device;
static unsigned long entries, exits;

__attribute__((noinline, xray_always_instrument)) int fibonacci(int n)
{
	volatile int sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);

	return sum;
}

#define COMMAND(name, request)                                  \
	do {                                                    \
		(request)->size = sizeof(*(request));           \
		if (ioctl(device, XTRACE_IOC_##name, request))  \
			err(EXIT_FAILURE, "XTRACE_IOC_" #name); \
	} while (0)

/* Register the sleds of fibonacci(), and switch them on. */
static void patch(void)
{
	struct xtrace_sled sleds[8] = {};
	__u8 modes[8];
	struct xtrace_add_object object = {
		.sleds = (unsigned long)sleds,
		.protocol = XTRACE_PROTOCOL_RSEQ,
		.rseq_offset = __rseq_offset,
		.arena = ((unsigned long)program_start - (1 << 20)) &
			 -ALIGNMENT,
	};
	struct xtrace_patch request = { .modes = (unsigned long)modes };
	struct stat program;
	char *tid;

	for (const struct xray_sled *in = table_start; in < table_end; in++)
		if ((unsigned long)&in->function + in->function ==
		    (unsigned long)fibonacci)
			sleds[object.nr_sleds++] = (struct xtrace_sled){
				.address = (unsigned long)&in->address +
					   in->address,
				.kind = in->kind,
			};
	if (stat("/proc/self/exe", &program) || prctl(PR_GET_TID_ADDRESS, &tid))
		err(EXIT_FAILURE, "cannot inspect this process");
	object.inode = program.st_ino;
	object.tid_offset = tid - (char *)__builtin_thread_pointer();
	COMMAND(ADD_OBJECT, &object);

	memset(modes, XTRACE_MODE_ON, sizeof(modes));
	request.object = object.object;
	request.count = object.nr_sleds;
	COMMAND(PATCH, &request);
}

/* The child can write all of this, so every value is checked or masked. */
static void drain(struct xtrace_ring *ring)
{
	__u32 head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
	char *data = (char *)ring + XTRACE_RING_DATA;
	__u32 tail = ring->tail & -XTRACE_SLOT_SIZE;

	while (tail != head) {
		__u32 info = *(volatile __u32 *)(data + tail % RING_SIZE);
		__u32 span = xtrace_record_span(info);

		if (!span || span > head - tail || head - tail > RING_SIZE)
			errx(EXIT_FAILURE, "a ring is damaged");
		entries += xtrace_record_type(info) == XTRACE_RECORD_ENTER;
		exits += xtrace_record_type(info) == XTRACE_RECORD_EXIT;
		tail += span;
	}
	__atomic_store_n(&ring->tail, tail, __ATOMIC_RELEASE);
}

static pid_t start_child(int *go)
{
	int ends[2];
	pid_t child;
	char byte;

	child = pipe(ends) ? -1 : fork();
	if (child < 0)
		err(EXIT_FAILURE, "cannot start a child");
	if (!child) {
		close(ends[1]);
		_exit(read(ends[0], &byte, 1) || fibonacci(20) != 6765);
	}
	*go = ends[1];
	return child;
}

int main(void)
{
	struct xtrace_map_rings rings = {
		.protocol = XTRACE_PROTOCOL_RSEQ,
		.nr_rings = sysconf(_SC_NPROCESSORS_CONF),
		.ring_size = RING_SIZE,
		.watermark = RING_SIZE / 4,
	};
	struct pollfd ready = { .events = POLLIN };
	struct xtrace_status status = {};
	struct xtrace_command arm = {};
	struct xtrace_bind bind = {};
	int go, child_status;
	char *memory;

	bind.pidfd = syscall(SYS_pidfd_open, start_child(&go), 0);
	ready.fd = device = open(XTRACE_DEVICE, O_RDWR);
	if (device < 0)
		err(EXIT_FAILURE, XTRACE_DEVICE);
	COMMAND(BIND, &bind);
	COMMAND(MAP_RINGS, &rings);
	memory = mmap(NULL, rings.map_size, PROT_READ | PROT_WRITE, MAP_SHARED,
		      device, 0);
	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the rings");
	patch();
	COMMAND(ARM, &arm);
	close(go);

	while (!(ready.revents & POLLHUP) && poll(&ready, 1, -1) > 0)
		for (size_t at = 0; at < rings.map_size;
		     at += XTRACE_RING_DATA + RING_SIZE)
			drain((struct xtrace_ring *)(memory + at));

	COMMAND(STATUS, &status);
	printf("%lu entries, %lu exits, %llu lost\n", entries, exits,
	       status.lost + status.strays);
	return wait(&child_status) < 0 || child_status;
}
