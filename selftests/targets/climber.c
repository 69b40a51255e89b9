// SPDX-License-Identifier: GPL-2.0-only
/* Slow flights of very short steps, in an order that a test can work out. */
#include "selftests/targets/climber.h"
#include "selftests/targets/serve.h"

static cpu_set_t allowed;
static long nr_steps, nr_hops, stumble_ms;
static bool hopping;

/* The hops and the stumble happen inside a step. */
UNTRACED static __attribute__((noinline)) void tread(void)
{
	if (hopping && nr_steps % STEPS_PER_HOP == 0)
		move_to_cpu(&allowed, nr_hops++);
	if (stumble_ms && nr_steps % STEPS_PER_FLIGHT == STEPS_PER_FLIGHT / 2)
		usleep(stumble_ms * 1000);
}

TRACED void step_0(void)
{
	tread();
}

TRACED void step_1(void)
{
	tread();
}

TRACED void step_2(void)
{
	tread();
}

TRACED void flight(void)
{
	static void (*const steps[])(void) = { step_0, step_1, step_2 };

	for (int i = 0; i < STEPS_PER_FLIGHT; i++, nr_steps++)
		steps[kind_of_step(nr_steps)]();
	usleep(REST_US);
}

/* These return how many steps have been taken in all. */
UNTRACED static long climb(long flights)
{
	for (long i = 0; i < flights; i++)
		flight();
	return nr_steps;
}

UNTRACED static long climb_and_hop(long flights)
{
	hopping = true;
	climb(flights);
	hopping = false;
	return nr_steps;
}

UNTRACED static long stumble(long milliseconds)
{
	stumble_ms = milliseconds;
	flight();
	stumble_ms = 0;
	return nr_steps;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(climb),
		REQUEST(climb_and_hop),
		REQUEST(stumble),
		{},
	};

	MUST(!sched_getaffinity(0, sizeof(allowed), &allowed));
	return serve(requests);
}
