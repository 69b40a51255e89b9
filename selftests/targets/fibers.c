// SPDX-License-Identifier: GPL-2.0-only
/* Fibers that yield inside traced functions and go on in another thread. */
#include <pthread.h>
#include <ucontext.h>

#include "selftests/targets/serve.h"

#define NR_FIBERS  16
#define STACK_SIZE 65536

static struct fiber {
	ucontext_t context;
	char stack[STACK_SIZE];
	long result;
} fibers[NR_FIBERS];

static ucontext_t scheduler;
static pthread_barrier_t turn;

/* Both return their argument, which ties each exit to its entry. */
TRACED long yield(long id)
{
	swapcontext(&fibers[id].context, &scheduler);
	OPAQUE(id);
	return id;
}

TRACED long task(long id)
{
	return yield(id);
}

UNTRACED static void fiber_main(int id)
{
	fibers[id].result = task(id);
}

/* Not the order in which they started, and not its reverse. */
UNTRACED static void *resume_all(void *rounds)
{
	for (long round = 0; round < (long)rounds; round++) {
		pthread_barrier_wait(&turn);
		for (int i = 0; i < NR_FIBERS; i++)
			swapcontext(&scheduler,
				    &fibers[i * 5 % NR_FIBERS].context);
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

UNTRACED static void start_fiber(int id)
{
	ucontext_t *context = &fibers[id].context;

	fibers[id].result = -1;
	getcontext(context);
	context->uc_stack.ss_sp = fibers[id].stack;
	context->uc_stack.ss_size = STACK_SIZE;
	context->uc_link = &scheduler;
	makecontext(context, (void (*)(void))fiber_main, 1, id);
	swapcontext(&scheduler, context);
}

/* Returns how many fibers ran. */
UNTRACED static long migrate(long rounds)
{
	pthread_t thread;

	pthread_barrier_init(&turn, NULL, 2);
	MUST(!pthread_create(&thread, NULL, resume_all, (void *)rounds));
	for (long round = 0; round < rounds; round++) {
		for (int id = 0; id < NR_FIBERS; id++)
			start_fiber(id);
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
		for (int id = 0; id < NR_FIBERS; id++)
			MUST(fibers[id].result == id);
	}
	MUST(!pthread_join(thread, NULL));
	return rounds * NR_FIBERS;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(migrate), {} };

	return serve(requests);
}
