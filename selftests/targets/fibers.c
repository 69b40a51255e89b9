// SPDX-License-Identifier: GPL-2.0-only
/* Fibers that yield inside traced functions and go on in another thread. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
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

static ucontext_t *member;
static long long inner_ns, outer_ns;

UNTRACED static long long clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

TRACED void step(void)
{
	__asm__ volatile("");
}

/* It yields in untraced code, so a call is the first sign that it has gone on. */
TRACED void job(void)
{
	inner_ns -= clock_ns();
	swapcontext(member, &scheduler);
	step();
	inner_ns += clock_ns();
}

UNTRACED static void member_main(void)
{
	outer_ns -= clock_ns();
	job();
	outer_ns += clock_ns();
}

/* Start @count fibers, far apart, and then finish them. */
UNTRACED static long crowd(long count)
{
	const size_t stride = sizeof(long) == 8 ? 8 << 20 : STACK_SIZE;
	ucontext_t *members = calloc(count, sizeof(*members));
	char *stacks = mmap(NULL, count * stride, PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(members && stacks != MAP_FAILED);
	for (member = members; member < members + count;
	     member++, stacks += stride) {
		MUST(!mprotect(stacks, STACK_SIZE, PROT_READ | PROT_WRITE));
		getcontext(member);
		member->uc_stack =
			(stack_t){ .ss_sp = stacks, .ss_size = STACK_SIZE };
		member->uc_link = &scheduler;
		makecontext(member, member_main, 0);
		swapcontext(&scheduler, member);
	}
	for (member = members; member < members + count; member++)
		swapcontext(&scheduler, member);
	free(members);
	return count;
}

/* By the fibers' own clock, in microseconds: from within the jobs, or @around them. */
UNTRACED static long job_time(long around)
{
	return (long)((around ? outer_ns : inner_ns) / 1000);
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(migrate), REQUEST(crowd), REQUEST(job_time), {}
	};

	return serve(requests);
}
