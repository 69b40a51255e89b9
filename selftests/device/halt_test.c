// SPDX-License-Identifier: GPL-2.0-only
/* Targets that take away what their writers need, and go on calling. */
#include "selftests/device/suite.h"

static void check_halt(struct __test_metadata *_metadata, unsigned int protocol,
		       const char *request, __u32 state, int error)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, protocol);

	puppet_ask(puppet, "calls", 7);
	EXPECT_EQ(XTRACE_STATE_ARMED, tracer_status(tracer).state);
	ASSERT_EQ(0, puppet_ask(puppet, request, tracer->rings.address));
	EXPECT_EQ(10, puppet_ask(puppet, "calls", 10));

	EXPECT_EQ(state, tracer_status(tracer).state);
	EXPECT_EQ(error, tracer_arm(tracer));
	EXPECT_EQ(7, tracer_witnessed(tracer, &puppet->program));
	EXPECT_EQ(0, tracer_detach(tracer));
	check_restored(puppet);
}

TEST_BOTH_PROTOCOLS(a_page_of_the_rings_is_unmapped)
{
	check_halt(_metadata, protocol, "unmap_page", XTRACE_STATE_NO_RINGS,
		   -ESTALE);
}

TEST_BOTH_PROTOCOLS(a_page_of_the_rings_is_mapped_over)
{
	check_halt(_metadata, protocol, "cover_page", XTRACE_STATE_NO_RINGS,
		   -ESTALE);
}

TEST_BOTH_PROTOCOLS(a_page_of_the_rings_is_moved)
{
	check_halt(_metadata, protocol, "move_page", XTRACE_STATE_NO_RINGS,
		   -ESTALE);
}

#ifdef __x86_64__
/* The behavioural tests take a missing guard in their stride. */
TEST_BOTH_PROTOCOLS(the_counter_is_turned_off)
{
	check_halt(_metadata, protocol, "forbid_counter",
		   XTRACE_STATE_NO_COUNTER, -EOPNOTSUPP);
}
#endif

TEST_BOTH_PROTOCOLS(other_unmappings_halt_nothing)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, protocol);

	ASSERT_EQ(0, puppet_ask(puppet, "move_page",
				puppet_ask(puppet, "map_page", 0)));
	puppet_ask(puppet, "run_child", 0);
	puppet_ask(puppet, "calls", 10);
	EXPECT_EQ(10, tracer_witnessed(tracer, &puppet->program));
	EXPECT_EQ(0, tracer_detach(tracer));
	EXPECT_EQ(XTRACE_STATE_DETACHED, tracer_status(tracer).state);
}

TEST_HARNESS_MAIN
