// SPDX-License-Identifier: GPL-2.0-only
/* ADD_DETOURS. behaviour/switching_test.c has what both backends must do. */
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "selftests/device/suite.h"

#if XTRACE_HAS_DETOURS

#define ALL    (2U * NR_DETOURED)
#define VICTIM 2
#define QUOTA  "/sys/module/xtrace/parameters/quota_mb"

struct rig {
	struct puppet *puppet;
	struct detoured code;
	struct tracer *tracer;
	struct detours *detours;
};

static struct rig bind_puppet(struct puppet *puppet,
			      enum xtrace_protocol protocol)
{
	struct rig rig = { .puppet = puppet };

	rig.code = detoured_in_program(puppet->process);
	rig.tracer = tracer_bind(puppet, protocol);
	rig.detours = detours_prepare(&rig.code, protocol, false);
	return rig;
}

static int switch_all(const struct rig *rig, enum xtrace_mode mode)
{
	return tracer_switch(rig->tracer, rig->detours, 0, NR_DETOURED, mode);
}

static struct rig go_live(struct rig rig)
{
	MUST_WORK(tracer_map_rings(rig.tracer));
	MUST_WORK(tracer_add_detours(rig.tracer, rig.detours));
	MUST_WORK(switch_all(&rig, XTRACE_MODE_ON));
	MUST_WORK(tracer_arm(rig.tracer));
	return rig;
}

static struct rig start(enum xtrace_protocol protocol)
{
	return go_live(bind_puppet(puppet_start(), protocol));
}

static void close_and_check(const struct rig *rig)
{
	tracer_close(rig->tracer);
	detoured_check_closed(rig->puppet->pid, &rig->detours->arena);
	puppet_ask(rig->puppet, "call_leaves", 1);
}

static int add(const struct rig *rig, struct xtrace_add_detours request)
{
	return device_ioctl(rig->tracer->fd, XTRACE_IOC_ADD_DETOURS, &request);
}

static struct xtrace_detour *victims(const struct rig *rig,
				     enum xtrace_detour_kind kind)
{
	return detoured_find(&rig->detours->arena, VICTIM, kind);
}

TEST(counts_are_exact_and_closing_restores)
{
	for (int protocol = RSEQ; protocol <= ATOMIC; protocol++) {
		struct rig rig = start(protocol);
		__u64 *seen = rig.tracer->seen + DETOURED_FIRST_NUMBER;

		EXPECT_EQ(NR_DETOURED, tracer_status(rig.tracer).nr_patched);
		EXPECT_EQ(ALL, detoured_count_open(rig.puppet->pid,
						   &rig.detours->arena));
		puppet_ask(rig.puppet, "call_leaves", 3);
		EXPECT_EQ(0, tracer_switch(rig.tracer, rig.detours, VICTIM, 1,
					   XTRACE_MODE_OFF));
		EXPECT_EQ(NR_DETOURED - 1,
			  tracer_status(rig.tracer).nr_patched);
		puppet_ask(rig.puppet, "call_leaves", 4);

		MUST_WORK(tracer_read(rig.tracer));
		for (int i = 0; i < 2 * NR_LEAVES; i++)
			ASSERT_EQ(i / 2 == VICTIM ? 3 : 7, seen[i]);
		close_and_check(&rig);
	}
}

#define EXPECT_ADD(err, field, value)                                     \
	do {                                                              \
		struct xtrace_add_detours request = rig.detours->request; \
		request.field = (value);                                  \
		EXPECT_EQ(err, add(&rig, request));                       \
	} while (0)

#define EXPECT_TABLE(err, detour, field, value)                  \
	do {                                                     \
		struct xtrace_detour saved = *(detour);          \
		(detour)->field = (value);                       \
		EXPECT_EQ(err, add(&rig, rig.detours->request)); \
		*(detour) = saved;                               \
	} while (0)

TEST(each_wrong_field_is_refused_and_nothing_is_mapped)
{
	struct rig rig = bind_puppet(puppet_start(), RSEQ);
	const struct xtrace_arena *arena = &rig.detours->arena;
	struct xtrace_detour *first = arena->detours;
	struct xtrace_detour *last = first + arena->header.nr_detours - 1;
	struct xtrace_detour *check = victims(&rig, XTRACE_DETOUR_CHECK);
	size_t mappings = count_mappings(rig.puppet->pid, "");
	__u64 memory = tracer_status(rig.tracer).memory;
	__u64 start = rig.code.text & -XTRACE_ARENA_PAGE;

	EXPECT_ADD(-EINVAL, flags, 4);
	EXPECT_ADD(-EINVAL, reserved, 1);
	EXPECT_ADD(-EINVAL, size, sizeof(struct xtrace_add_detours) - 8);
	EXPECT_ADD(-EFAULT, detours, 0);
	EXPECT_ADD(-EFAULT, stubs, 0);
	EXPECT_ADD(-EFAULT, stubs, -PAGE);
	EXPECT_ADD(-EINVAL, nr_detours, 0);
	EXPECT_ADD(-E2BIG, nr_detours, XTRACE_MAX_DETOURS + 1);
	EXPECT_ADD(-EINVAL, nr_groups, 0);
	EXPECT_ADD(-EINVAL, nr_groups, NR_DETOURED - 1);
	EXPECT_ADD(-EINVAL, nr_groups, ~0U);
	EXPECT_ADD(-EINVAL, stubs_size, 0);
	EXPECT_ADD(-E2BIG, stubs_size, -4);
	EXPECT_ADD(-EINVAL, nr_numbers, 0);
	EXPECT_ADD(-E2BIG, nr_numbers, XTRACE_MAX_SLEDS);
	EXPECT_ADD(-E2BIG, first_number, ~0U);
	EXPECT_ADD(-EINVAL, protocol, 0);
	EXPECT_ADD(-EINVAL, rseq_offset, 1);
	EXPECT_ADD(-EINVAL, tid_offset, 1 << 30);
	EXPECT_ADD(-ENXIO, inode, rig.code.inode + 1);
	EXPECT_ADD(-EINVAL, arena, arena->address + 1);
	EXPECT_ADD(-ERANGE, arena, 0);
	EXPECT_ADD(-ERANGE, arena, start - XTRACE_JUMP_RANGE - 0x10000);
	EXPECT_ADD(-ERANGE, arena, -XTRACE_ARENA_PAGE);
	EXPECT_ADD(-EEXIST, arena, start);
	EXPECT_ADD(-EEXIST, arena, start - 2 * XTRACE_ARENA_PAGE);
	EXPECT_ADD(-ESTALE, flags, XTRACE_OBJECT_REUSE);

	EXPECT_TABLE(-EINVAL, first, kind, XTRACE_DETOUR_CHECK + 1);
	EXPECT_TABLE(-EINVAL, first, kind, XTRACE_DETOUR_ISLAND + 0x80);
	EXPECT_TABLE(-EINVAL, first, reserved, 1);
	EXPECT_TABLE(-EINVAL, first, group, NR_DETOURED);
	EXPECT_TABLE(-EINVAL, last, size, 1);
	EXPECT_TABLE(-EINVAL, last, size, 9);
	EXPECT_TABLE(-EINVAL, check, size, 0);
	EXPECT_TABLE(-EINVAL, check, size, 17);
	EXPECT_TABLE(-EINVAL, check, kind, XTRACE_DETOUR_ISLAND);
	EXPECT_TABLE(-EINVAL, first + 1, address, first->address);
	EXPECT_TABLE(-EINVAL, last, address, last->address | 63);
	EXPECT_TABLE(-EINVAL, last, address, (last->address | 4095) - 1);
	EXPECT_TABLE(-EINVAL, last, address, -PAGE);
	EXPECT_TABLE(-ENXIO, first, address, 0);

	EXPECT_EQ(mappings, count_mappings(rig.puppet->pid, ""));
	EXPECT_EQ(memory, tracer_status(rig.tracer).memory);
	EXPECT_EQ(0, tracer_status(rig.tracer).nr_objects);
	check_restored(rig.puppet);

	EXPECT_EQ(0, tracer_add_detours(rig.tracer, rig.detours));
	EXPECT_EQ(-EEXIST, tracer_add_detours(rig.tracer, rig.detours));
	EXPECT_EQ(-EINVAL, tracer_switch(rig.tracer, rig.detours, 1,
					 NR_DETOURED, XTRACE_MODE_ON));
	EXPECT_EQ(-EINVAL, switch_all(&rig, XTRACE_MODE_PROBED + 1));
	check_restored(rig.puppet);
}

TEST(a_query_needs_no_binding_and_all_else_does)
{
	struct rig rig = bind_puppet(puppet_start(), RSEQ);
	struct xtrace_add_detours request = rig.detours->request;
	int fd = device_open();

	EXPECT_EQ(-ENOTCONN,
		  device_ioctl(fd, XTRACE_IOC_ADD_DETOURS, &request));
	request.flags = XTRACE_OBJECT_QUERY;
	EXPECT_EQ(0, device_ioctl(fd, XTRACE_IOC_ADD_DETOURS, &request));
	EXPECT_EQ(rig.detours->arena.header.size, request.arena_size);
	MUST_WORK(tracer_detach(rig.tracer));
	EXPECT_EQ(-ESHUTDOWN, add(&rig, rig.detours->request));
}

/* The same functions, in a new mapping of the program. */
static int add_in_copy(const struct rig *rig, long flags)
{
	struct detoured copy = rig->code;

	copy.text += puppet_address(rig->puppet, "map_program", flags) -
		     rig->puppet->program.base;
	return add(rig, detours_prepare(&copy, RSEQ, true)->request);
}

TEST(detours_must_be_in_private_code_of_the_file)
{
	struct rig rig = bind_puppet(puppet_start(), RSEQ);
	const struct xtrace_arena *arena = &rig.detours->arena;
	struct xtrace_detour *last =
		arena->detours + arena->header.nr_detours - 1;
	struct puppet *puppet = rig.puppet;

	EXPECT_TABLE(-ENXIO, last, address,
		     puppet_address(puppet, "data_address", 0));
	EXPECT_TABLE(-ENXIO, last, address,
		     puppet_find_mapping(puppet, "[stack]"));
	EXPECT_TABLE(-ENXIO, last, address,
		     puppet_find_mapping(puppet, "[vdso]"));
	EXPECT_TABLE(-ENXIO, arena->detours, address,
		     puppet_address(puppet, "map_anonymous_code",
				    puppet->program.base - PAGE));
	EXPECT_EQ(-ENXIO, add_in_copy(&rig, MAP_SHARED));
	EXPECT_EQ(0, add_in_copy(&rig, MAP_PRIVATE));
}

TEST(neither_the_file_nor_another_process_changes)
{
	size_t size, size_after;
	char *before = file_read(target_path("puppet"), &size), *after;
	struct rig rig = bind_puppet(puppet_start(), RSEQ);
	pid_t child = puppet_ask(rig.puppet, "leave_child", 0);

	go_live(rig);
	after = file_read(target_path("puppet"), &size_after);
	ASSERT_EQ(size, size_after);
	EXPECT_EQ(0, memcmp(before, after, size));
	EXPECT_EQ(0, changed_text_bytes(child));
	EXPECT_EQ(0, count_mappings(rig.puppet->pid, "rwx"));
}

TEST(a_user_pays_for_stubs_and_table)
{
	struct puppet *puppet = puppet_start_as(OTHER_UID);
	struct tracer *tracer = tracer_open(puppet, RSEQ);
	struct detoured code = detoured_in_program(puppet->process);
	struct rig rig = { puppet, code, tracer,
			   detours_prepare(&code, RSEQ, false) };
	struct xtrace_add_detours large = rig.detours->request;
	char *quota = file_read(QUOTA, NULL);
	__u64 memory;
	int err;

	puppet_ask(puppet, "allow_any_tracer", 0);
	act_as(OTHER_UID);
	MUST_WORK(device_bind(tracer->fd, puppet->pid, NULL));
	act_as(0);
	memory = tracer_status(tracer).memory;

	large.stubs_size = 1 << 20;
	large.stubs = (unsigned long)calloc(1, large.stubs_size);
	file_write(QUOTA, "1", 1);
	err = add(&rig, large);
	file_write(QUOTA, quota, strlen(quota));
	EXPECT_EQ(-EDQUOT, err);

	MUST_WORK(tracer_add_detours(tracer, rig.detours));
	EXPECT_GT(tracer_status(tracer).memory,
		  memory + rig.detours->arena.header.size +
			  large.nr_detours * sizeof(struct xtrace_detour));
	MUST_WORK(tracer_remove(tracer, rig.detours->request.object));
	EXPECT_EQ(memory, tracer_status(tracer).memory);
}

/* A child that got a trap or half an instruction would die in its burst. */
TEST(children_are_born_between_changes)
{
	struct rig rig = start(RSEQ);
	int births = test_runs_on_foreign_cpu() ? 5 : 40;
	pid_t switcher = fork();

	if (!switcher) {
		while (!switch_all(&rig, XTRACE_MODE_OFF) &&
		       !switch_all(&rig, XTRACE_MODE_ON))
			;
		_exit(1);
	}
	for (int i = 0; i < births; i++) {
		pid_t child = puppet_ask(rig.puppet, "leave_child", 0);

		EXPECT_LE(detoured_count_open(child, &rig.detours->arena), ALL);
		puppet_ask(rig.puppet, "run_child", 0);
	}
	EXPECT_EQ(0, waitpid(switcher, NULL, WNOHANG));
	kill(switcher, SIGKILL);
	waitpid(switcher, NULL, 0);
	close_and_check(&rig);
}

TEST(closing_restores_all_but_what_a_breakpoint_hides)
{
	struct rig rig = start(RSEQ);
	__u64 address = victims(&rig, XTRACE_DETOUR_ENTRY)->address;
	__u32 saved = breakpoint_set(rig.puppet->pid, address);

	MUST_WORK(tracer_detach(rig.tracer));
	EXPECT_NE(0,
		  tracer_status(rig.tracer).state & XTRACE_STATE_OVERWRITTEN);
	breakpoint_remove(rig.puppet->pid, address, saved);
	EXPECT_EQ(1, detoured_count_open(rig.puppet->pid, &rig.detours->arena));
	puppet_ask(rig.puppet, "call_leaves", 1);

	tracer_close(rig.tracer);
	rig.tracer = tracer_bind(rig.puppet, RSEQ);
	rig.detours->request.stubs = 0;
	MUST_WORK(tracer_add_detours(rig.tracer, rig.detours));
	close_and_check(&rig);
}

static int set_uprobe(const struct rig *rig, __u64 address)
{
	char *type =
		file_read("/sys/bus/event_source/devices/uprobe/type", NULL);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = strtoul(type, NULL, 10),
		.uprobe_path = (unsigned long)target_path("puppet"),
		.probe_offset = address - rig->puppet->program.base,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, rig->puppet->pid, -1,
			 -1, 0);

	if (fd < 0)
		fail_test("cannot set a uprobe: %m");
	return fd;
}

static __u64 uprobe_hits(int fd)
{
	__u64 hits;

	if (read(fd, &hits, sizeof(hits)) != sizeof(hits))
		fail_test("cannot read a uprobe's count: %m");
	return hits;
}

static bool has_only_a_trap(const struct rig *rig,
			    const struct xtrace_detour *detour)
{
	__u8 bytes[sizeof(detour->original)];

	remote_read(rig->puppet->pid, detour->address, bytes, detour->size);
	return !memcmp(bytes + XTRACE_CODE_UNIT,
		       detour->original + XTRACE_CODE_UNIT,
		       detour->size - XTRACE_CODE_UNIT);
}

/* Its removal puts back the file's first byte, and not the jump's. */
TEST(a_uprobe_may_come_and_go_on_a_jump)
{
	struct rig rig = start(RSEQ);
	const struct xtrace_detour *entry = victims(&rig, XTRACE_DETOUR_ENTRY);
	int uprobe = set_uprobe(&rig, entry->address);

	puppet_ask(rig.puppet, "call_leaves", 3);
	EXPECT_EQ(3, uprobe_hits(uprobe));
	WAIT_UNTIL(has_only_a_trap(&rig, entry));
	close(uprobe);
	puppet_ask(rig.puppet, "call_leaves", 1);
	EXPECT_EQ(ALL - 1,
		  detoured_count_open(rig.puppet->pid, &rig.detours->arena));
	close_and_check(&rig);
}

/* The kernel now looks at every trap of the process, and ours are not its own. */
TEST(a_uprobe_keeps_its_function_and_the_others_switch)
{
	struct rig rig = bind_puppet(puppet_start(), RSEQ);
	const struct xtrace_detour *entry = detoured_find(
		&rig.detours->arena, DETOURED_RELAY, XTRACE_DETOUR_ENTRY);
	int uprobe = set_uprobe(&rig, entry->address);

	MUST_WORK(tracer_add_detours(rig.tracer, rig.detours));
	EXPECT_EQ(-ENXIO, switch_all(&rig, XTRACE_MODE_ON));
	EXPECT_EQ(NR_LEAVES, tracer_status(rig.tracer).nr_patched);

	puppet_ask(rig.puppet, "start_spinning", 0);
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, tracer_switch(rig.tracer, rig.detours, 0,
					   NR_LEAVES, XTRACE_MODE_OFF + i % 2));
	puppet_ask(rig.puppet, "stop_spinning", 0);
	EXPECT_EQ(1 + DETOURED_ADDEND, puppet_ask(rig.puppet, "call_relay", 1));
	EXPECT_EQ(1, uprobe_hits(uprobe));
	close(uprobe);
	close_and_check(&rig);
}

#else

TEST(detours_are_refused)
{
	struct xtrace_add_detours request = { .flags = XTRACE_OBJECT_QUERY };
	struct tracer *tracer = tracer_bind(puppet_start(), RSEQ);

	EXPECT_EQ(-EOPNOTSUPP,
		  device_command(tracer->fd, XTRACE_IOC_ADD_DETOURS, &request));
	request.flags = 0;
	EXPECT_EQ(-EOPNOTSUPP,
		  device_command(tracer->fd, XTRACE_IOC_ADD_DETOURS, &request));
}

#endif

TEST_HARNESS_MAIN
