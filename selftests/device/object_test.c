// SPDX-License-Identifier: GPL-2.0-only
/* Sled tables and patches: the module writes only over sleds, and only there. */
#include <sys/mman.h>

#include "selftests/device/suite.h"

/* int3 on x86-64. On ARM, it takes the place of a branch's opcode. */
#define BREAKPOINT 0xcc

static int add(struct tracer *tracer, struct xtrace_add_object *request)
{
	return device_ioctl(tracer->fd, XTRACE_IOC_ADD_OBJECT, request);
}

static int add_table(struct tracer *tracer, const struct table *table)
{
	struct xtrace_add_object request = tracer_describe(tracer, table);

	return add(tracer, &request);
}

/* The same table in a mapping of the file that starts at @base. */
static struct table moved(const struct table *table, __u64 base)
{
	struct table copy = *table;

	copy.base = base;
	for (__u32 i = 0; i < copy.count; i++)
		copy.sleds[i].address += base - table->base;
	return copy;
}

static int patch_all(struct tracer *tracer, const struct table *table,
		     __u32 object, __u8 mode, __u8 *results)
{
	__u8 modes[MAX_TABLE];
	struct xtrace_patch request = {
		.object = object,
		.count = table->count,
		.modes = (unsigned long)memset(modes, mode, sizeof(modes)),
		.results = (unsigned long)results,
	};

	MUST_WORK(device_command(tracer->fd, XTRACE_IOC_PATCH, &request));
	return request.nr_failed;
}

#define EXPECT_ADD(err, field, value)                     \
	do {                                              \
		struct xtrace_add_object request =        \
			tracer_describe(tracer, program); \
		request.field = (value);                  \
		EXPECT_EQ(err, add(tracer, &request));    \
	} while (0)

#define EXPECT_TABLE(err, field, value)                    \
	do {                                               \
		struct table table = *program;             \
		table.field = (value);                     \
		EXPECT_EQ(err, add_table(tracer, &table)); \
	} while (0)

TEST(each_wrong_field_is_refused_and_nothing_is_mapped)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	const struct table *program = &puppet->program;
	size_t mappings = count_mappings(puppet->pid, "");
	__u64 memory = tracer_status(tracer).memory;
	__u64 start = program->base & -XTRACE_ARENA_PAGE;
	__u32 last = program->count - 1;

	EXPECT_ADD(-EFAULT, sleds, 0);
	EXPECT_ADD(-EFAULT, sleds, -PAGE);
	EXPECT_ADD(-EINVAL, nr_sleds, 0);
	EXPECT_ADD(-E2BIG, nr_sleds, XTRACE_MAX_SLEDS + 1);
	EXPECT_ADD(-E2BIG, first_number, XTRACE_MAX_SLEDS - 1);
	EXPECT_ADD(-E2BIG, first_number, ~0U);
	EXPECT_ADD(-ENXIO, inode, program->inode + 1);
	EXPECT_ADD(-EINVAL, protocol, 0);
	EXPECT_ADD(-EINVAL, protocol, ATOMIC);
	EXPECT_ADD(-EINVAL, rseq_offset, 1);
	EXPECT_ADD(-EINVAL, tid_offset, 1 << 30);
	EXPECT_ADD(-EINVAL, arena, program->base - PAGE - 1);
	EXPECT_ADD(-ERANGE, arena, 0);
	EXPECT_ADD(-ERANGE, arena, start - XTRACE_JUMP_RANGE - 0x10000);
	EXPECT_ADD(-ERANGE, arena, -XTRACE_ARENA_PAGE);
	EXPECT_ADD(-EEXIST, arena, start);
	EXPECT_ADD(-EEXIST, arena, start - XTRACE_ARENA_PAGE);
	EXPECT_ADD(-ESTALE, flags, XTRACE_OBJECT_REUSE);

	EXPECT_TABLE(-EINVAL, sleds[0].kind, XTRACE_SLED_TYPED_EVENT + 1);
	EXPECT_TABLE(-EINVAL, sleds[0].kind, 256);
	EXPECT_TABLE(-EINVAL, sleds[0].reserved, 1);
	EXPECT_TABLE(-EINVAL, sleds[1].address, program->sleds[0].address + 1);
	EXPECT_TABLE(-EINVAL, sleds[1].address, program->sleds[0].address - 64);
	EXPECT_TABLE(-EINVAL, sleds[last].address, -PAGE);
	EXPECT_TABLE(-ENXIO, sleds[0].address, 0);

	EXPECT_EQ(mappings, count_mappings(puppet->pid, ""));
	EXPECT_EQ(memory, tracer_status(tracer).memory);
	EXPECT_EQ(0, tracer_status(tracer).nr_objects);
	check_restored(puppet);
	EXPECT_EQ(0, add_table(tracer, program));
}

TEST(sleds_must_be_in_private_code_of_the_file)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	const struct table *program = &puppet->program;
	__u32 last = program->count - 1;
	struct table copy;

	/* On ARM, the ELF header shares a mapping with the code. */
	if (program->base != puppet_find_mapping(puppet, "r-xp"))
		EXPECT_TABLE(-ENXIO, sleds[0].address, program->base);
	EXPECT_TABLE(-ENXIO, sleds[last].address,
		     puppet_address(puppet, "data_address", 0));
	EXPECT_TABLE(-ENXIO, sleds[last].address,
		     puppet_find_mapping(puppet, "[stack]"));
	EXPECT_TABLE(-ENXIO, sleds[last].address,
		     puppet_find_mapping(puppet, "[vdso]"));
	EXPECT_TABLE(-ENXIO, sleds[0].address,
		     puppet_address(puppet, "map_anonymous_code",
				    program->base - PAGE));

	copy = moved(program,
		     puppet_address(puppet, "map_program", MAP_SHARED));
	EXPECT_EQ(-ENXIO, add_table(tracer, &copy));
	copy = moved(program,
		     puppet_address(puppet, "map_program", MAP_PRIVATE));
	EXPECT_EQ(0, add_table(tracer, &copy));
}

TEST(bytes_that_are_no_sled_are_left_whole)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	struct table shifted = puppet->program;
	__u8 results[MAX_TABLE];
	__u32 object;

	for (__u32 i = 0; i < shifted.count; i++)
		shifted.sleds[i].address += XTRACE_CODE_UNIT;
	ASSERT_EQ(0, tracer_add(tracer, &shifted, &object));
	EXPECT_EQ(shifted.count,
		  patch_all(tracer, &shifted, object, XTRACE_MODE_ON, results));
	for (__u32 i = 0; i < shifted.count; i++)
		EXPECT_EQ(XTRACE_RESULT_FOREIGN, results[i]);
	EXPECT_EQ(0, tracer_status(tracer).nr_patched);
	check_restored(puppet);
}

TEST(a_breakpoint_on_a_sled_stays)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	const struct table *program = &puppet->program;
	__u64 sled = program->sleds[program->witness_entry].address;
	__u64 opcode = sled + XTRACE_CODE_UNIT - 1;
	__u8 results[MAX_TABLE];
	__u32 object;

	puppet_poke(puppet, opcode, BREAKPOINT);
	ASSERT_EQ(0, tracer_add(tracer, program, &object));
	EXPECT_EQ(1,
		  patch_all(tracer, program, object, XTRACE_MODE_ON, results));
	EXPECT_EQ(XTRACE_RESULT_FOREIGN, results[program->witness_entry]);
	EXPECT_EQ(program->count - 1, tracer_status(tracer).nr_patched);
	ASSERT_EQ(0, tracer_detach(tracer));
	EXPECT_EQ(BREAKPOINT, puppet_peek(puppet, opcode));
	EXPECT_EQ(1, changed_text_bytes(puppet->pid));
}

#define EXPECT_PATCH(err, field, value)                                     \
	do {                                                                \
		struct xtrace_patch request = valid;                        \
		request.field = (value);                                    \
		EXPECT_EQ(err, device_command(tracer->fd, XTRACE_IOC_PATCH, \
					      &request));                   \
	} while (0)

TEST(a_wrong_patch_changes_nothing)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	__u8 modes[MAX_TABLE], unknown[MAX_TABLE];
	struct xtrace_patch valid = {
		.count = puppet->program.count,
		.modes = (unsigned long)memset(modes, XTRACE_MODE_ON,
					       sizeof(modes)),
	};
	struct xtrace_remove_object remove = { .reserved = 1 };

	ASSERT_EQ(0, tracer_add(tracer, &puppet->program, &valid.object));
	memcpy(unknown, modes, sizeof(modes));
	unknown[valid.count - 1] = XTRACE_MODE_PROBED + 1;

	EXPECT_PATCH(-ENOENT, object, 0);
	EXPECT_PATCH(-ENOENT, object, ~0U);
	EXPECT_PATCH(-EINVAL, first, 1);
	EXPECT_PATCH(-EINVAL, first, ~0U);
	EXPECT_PATCH(-EINVAL, count, valid.count + 1);
	EXPECT_PATCH(-EINVAL, count, ~0U);
	EXPECT_PATCH(-EFAULT, modes, 0);
	EXPECT_PATCH(-EINVAL, modes, (unsigned long)unknown);
	EXPECT_PATCH(0, count, 0);
	remove.object = valid.object;
	EXPECT_EQ(-EINVAL, device_command(tracer->fd, XTRACE_IOC_REMOVE_OBJECT,
					  &remove));
	check_restored(puppet);

	/* This one has been carried out by the time it fails. */
	EXPECT_PATCH(-EFAULT, results, 1);
	EXPECT_EQ(valid.count, tracer_status(tracer).nr_patched);
}

TEST(a_patch_touches_only_its_range)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	const struct table *program = &puppet->program;
	struct xtrace_patch valid = {
		.object = tracer->object,
		.count = 1,
		.modes = (unsigned long)(__u8[]){ XTRACE_MODE_OFF },
	};

	EXPECT_PATCH(0, first, program->witness_exit);
	ASSERT_EQ(0, tracer_patch(tracer, program, tracer->object,
				  XTRACE_MODE_KEEP));
	EXPECT_EQ(program->count - 1, tracer_status(tracer).nr_patched);
	puppet_ask(puppet, "calls", 5);
	EXPECT_EQ(5, tracer_witnessed(tracer, program));
	EXPECT_EQ(0, tracer->seen[program->witness_exit]);
}

TEST(a_query_needs_no_binding_and_tells_the_size)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	struct xtrace_add_object real =
		tracer_describe(tracer, &puppet->program);
	struct xtrace_add_object query = real;

	query.flags = XTRACE_OBJECT_QUERY;
	ASSERT_EQ(0,
		  device_ioctl(device_open(), XTRACE_IOC_ADD_OBJECT, &query));
	ASSERT_EQ(0, add(tracer, &real));
	EXPECT_EQ(3 * XTRACE_ARENA_PAGE, query.arena_size);
	EXPECT_EQ(real.arena_size, query.arena_size);
	EXPECT_EQ(real.arena, puppet_find_mapping(puppet, "xtrace-arena"));
}

TEST(only_the_same_request_reuses_an_arena)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	const struct table *program = &puppet->program;
	struct xtrace_add_object again = tracer_describe(tracer, program);

	EXPECT_ADD(-EEXIST, flags, XTRACE_OBJECT_REUSE);
	ASSERT_EQ(0, tracer_remove(tracer, tracer->object));
	EXPECT_EQ(0, changed_text_bytes(puppet->pid));
	EXPECT_ADD(-EEXIST, flags, 0);

	again.flags = XTRACE_OBJECT_REUSE;
	again.cookie++;
	EXPECT_EQ(-ESTALE, add(tracer, &again));
	again.cookie--;
	again.first_number++;
	EXPECT_EQ(-ESTALE, add(tracer, &again));
	EXPECT_ADD(0, flags, XTRACE_OBJECT_REUSE);
	EXPECT_EQ(1, count_mappings(puppet->pid, "xtrace-arena"));
}

TEST(what_takes_the_place_of_a_library_is_not_written)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	const struct table *library = &puppet->library;
	__u8 results[MAX_TABLE], live[XTRACE_SLED_MAX];
	__u32 object;
	__u64 sled;

	puppet_load_library(puppet);
	ASSERT_EQ(0, tracer_add(tracer, library, &object));
	ASSERT_EQ(0, tracer_patch(tracer, library, object, XTRACE_MODE_ON));
	puppet_ask(puppet, "call_library", 2);
	ASSERT_EQ(0, tracer_arm(tracer));
	puppet_ask(puppet, "call_library", 3);
	EXPECT_EQ(3, tracer_witnessed(tracer, library));

	/* The newcomer even holds the bytes of a live sled. */
	sled = library->sleds[0].address;
	for (size_t i = 0; i < sizeof(live); i++)
		live[i] = puppet_peek(puppet, sled + i);
	puppet_ask(puppet, "unload", 0);
	ASSERT_EQ(sled & -PAGE,
		  puppet_address(puppet, "map_anonymous_code", sled & -PAGE));
	for (size_t i = 0; i < sizeof(live); i++)
		puppet_poke(puppet, sled + i, live[i]);

	EXPECT_EQ(library->count,
		  patch_all(tracer, library, object, XTRACE_MODE_OFF, results));
	EXPECT_EQ(XTRACE_RESULT_GONE, results[0]);
	EXPECT_EQ(puppet->program.count, tracer_status(tracer).nr_patched);
	ASSERT_EQ(0, tracer_detach(tracer));
	EXPECT_TRUE(xtrace_sled_is_live(library->sleds[0].kind, live));
	for (size_t i = 0; i < sizeof(live); i++)
		EXPECT_EQ(live[i], puppet_peek(puppet, sled + i));
}

TEST(another_process_of_the_program_is_not_touched)
{
	struct puppet *traced = puppet_start(), *other = puppet_start();
	struct tracer *tracer = tracer_start(traced, RSEQ);

	EXPECT_NE(0, changed_text_bytes(traced->pid));
	EXPECT_EQ(0, count_mappings(other->pid, "xtrace"));
	check_restored(other);
	puppet_ask(other, "calls", 5);
	puppet_ask(traced, "run_child", 0);
	EXPECT_EQ(0, tracer_witnessed(tracer, &traced->program));
	EXPECT_EQ(0, tracer_status(tracer).strays);
}

TEST_HARNESS_MAIN
