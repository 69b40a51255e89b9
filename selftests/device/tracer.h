/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A tracer of puppets that shares no code with xtracectl. What returns an int
 * returns 0 or the module's negative errno; the rest fails the test.
 */
#ifndef XTRACE_SELFTESTS_DEVICE_TRACER_H
#define XTRACE_SELFTESTS_DEVICE_TRACER_H

#include <errno.h>

#include "selftests/device/puppet.h"
#include "selftests/lib/detoured.h"

#define NR_RINGS   2
#define RING_SIZE  (1U << 18)
#define NR_NUMBERS (DETOURED_FIRST_NUMBER + DETOURED_NUMBERS)

#define MUST_WORK(call) must_work(call, #call)
void must_work(int err, const char *what);

int device_open(void);
/* Passes @request as it is; device_command() fills in its size first. */
int device_ioctl(int fd, unsigned long number, void *request);
int device_command(int fd, unsigned long number, void *request);
/* Binds @fd to any process. @bind may be NULL. */
int device_bind(int fd, pid_t pid, struct xtrace_bind *bind);
/* The events that poll() reports, after waiting at most @timeout_ms. */
int device_poll(int fd, int timeout_ms);

struct tracer {
	int fd;
	__u64 id;
	struct puppet *puppet;
	/* May be changed until tracer_map_rings(). */
	struct xtrace_map_rings rings;
	/* The program's handle. */
	__u32 object;

	/* What tracer_read() has seen: records by sled number, and losses. */
	__u64 seen[NR_NUMBERS];
	__u64 lost;
};

/* Opens the device; the second also binds it. */
struct tracer *tracer_open(struct puppet *puppet,
			   enum xtrace_protocol protocol);
struct tracer *tracer_bind(struct puppet *puppet,
			   enum xtrace_protocol protocol);
/* Maps the rings, adds the program, switches its sleds on and arms. */
int tracer_go_live(struct tracer *tracer);
/* All of the above. */
struct tracer *tracer_start(struct puppet *puppet,
			    enum xtrace_protocol protocol);
void tracer_close(struct tracer *tracer);

/* Uses parked rings again, if there are any. */
int tracer_map_rings(struct tracer *tracer);
/* A valid request for a new arena. */
struct xtrace_add_object tracer_describe(const struct tracer *tracer,
					 const struct table *table);
/* Reuses an arena, if there is one. */
int tracer_add(struct tracer *tracer, const struct table *table, __u32 *object);
int tracer_remove(struct tracer *tracer, __u32 object);
/* Give each of @table's sleds its mode, or all the same. None may fail. */
int tracer_patch_each(struct tracer *tracer, const struct table *table,
		      __u32 object, const __u8 *modes);
int tracer_patch(struct tracer *tracer, const struct table *table, __u32 object,
		 enum xtrace_mode mode);

/* Hand-written detours, emitted for a place that depends on @values alone. */
struct detours {
	struct xtrace_arena arena;
	/* A valid one for a new arena; and once they are added, their handle. */
	struct xtrace_add_detours request;
};

struct detours *detours_prepare(const struct detoured *code,
				enum xtrace_protocol protocol, bool values);
/* Reuses their arena, if it is there. */
int tracer_add_detours(struct tracer *tracer, struct detours *detours);
/* Switches @count groups from @first on. None may fail. */
int tracer_switch(struct tracer *tracer, const struct detours *detours,
		  __u32 first, __u32 count, enum xtrace_mode mode);

int tracer_arm(struct tracer *tracer);
int tracer_detach(struct tracer *tracer);
struct xtrace_status tracer_status(struct tracer *tracer);

/* Empties the rings with read(), without waiting. */
int tracer_read(struct tracer *tracer);
/* Does that, and returns the entries into @table's witness() so far. */
__u64 tracer_witnessed(struct tracer *tracer, const struct table *table);
struct xtrace_ring *tracer_mmap(struct tracer *tracer);

/* Fails the test unless its text is as in its files, and it has no rings. */
void check_restored(const struct puppet *puppet);

/* Unloads the module, once all that used it has let go; and loads it. */
void module_unload(void);
void module_load(void);

#endif
