// SPDX-License-Identifier: GPL-2.0-only
/* Uses the parts of the C library and the loader that are hardest to trace. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <ucontext.h>

#include "selftests/targets/family.h"

static volatile long nr_signals;
static atomic_bool is_reading;
static sigjmp_buf landing;

/* The C library's code runs in these children, in their parent's memory. */
static long spawn(long count)
{
	char *argv[] = { "/proc/self/exe", "leave", NULL };

	for (long i = 0; i < count; i++) {
		pid_t pid;

		MUST(!posix_spawn(&pid, argv[0], NULL, NULL, argv, environ));
		MUST(await_child(pid) == 7);
		pid = vfork(); /* NOLINT: it is what this request is for. */
		if (!pid) {
			execv(argv[0], argv);
			_exit(1);
		}
		MUST(await_child(pid) == 7);
		pid = fork();
		if (!pid)
			exit((int)calls(7));
		MUST(await_child(pid) == 7);
	}
	return count;
}

static void *call_and_exit(void *count)
{
	pthread_exit((void *)calls((long)count));
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
}

/* The first exit makes the C library load its unwinder. */
static long threads(long count)
{
	for (long i = 0; i < count; i++) {
		pthread_t thread;
		void *result;

		MUST(!pthread_create(&thread, NULL, call_and_exit, (void *)1));
		MUST(!pthread_join(thread, &result) && result == (void *)1);
		MUST(!pthread_create(&thread, NULL, sleep_for_ever, NULL));
		MUST(!pthread_cancel(thread) && !pthread_join(thread, &result));
		MUST(result == PTHREAD_CANCELED);
	}
	return count;
}

static void count_cleanup(long **count)
{
	++**count;
}

static void *keep_reading(void *cleanups)
{
	long *count __attribute__((cleanup(count_cleanup))) = cleanups;
	char byte;

	is_reading = true;
	for (;;)
		MUST(read(-1, &byte, 1) < 0);
}

/* Around the system call, the signal that cancels can come at any instruction. */
static long cancel_readers(long count)
{
	long cleanups = 0;

	for (long i = 0; i < count; i++) {
		pthread_t thread;

		is_reading = false;
		MUST(!pthread_create(&thread, NULL, keep_reading, &cleanups));
		while (!is_reading)
			usleep(10);
		MUST(!pthread_cancel(thread) && !pthread_join(thread, NULL));
	}
	return cleanups;
}

static void on_signal(int number)
{
	if (++nr_signals % 2)
		siglongjmp(landing, 1);
}

static void in_fiber(void)
{
	if (!sigsetjmp(landing, 1))
		raise(SIGUSR1);
	raise(SIGUSR1);
}

/* Returns how many signals were handled: two a round. */
static long jumps(long count)
{
	static ucontext_t home, fiber;
	static char stack[1 << 17];

	nr_signals = 0;
	signal(SIGUSR1, on_signal);
	while (nr_signals < 2 * count) {
		getcontext(&fiber);
		fiber.uc_stack = (stack_t){ stack, 0, sizeof(stack) };
		fiber.uc_link = &home;
		makecontext(&fiber, in_fiber, 0);
		swapcontext(&home, &fiber);
	}
	return nr_signals;
}

/* Binds lazily, with arguments in vector registers. */
static long open_libraries(long count)
{
	for (long i = 0; i < count; i++) {
		void *library = dlopen("libm.so.6", RTLD_LAZY);
		double (*power)(double, double) = dlsym(library, "pow");
		char text[16];

		snprintf(text, sizeof(text), "%.2f", power(1.5, 2));
		MUST(!strcmp(text, "2.25") && !dlclose(library));
	}
	return count;
}

int main(int argc, char **argv)
{
	static const struct request requests[] = {
		REQUEST(calls),		 REQUEST(leave),
		REQUEST(spawn),		 REQUEST(threads),
		REQUEST(jumps),		 REQUEST(cancel_readers),
		REQUEST(open_libraries), {},
	};

	return argc > 1 ? 7 : serve(requests);
}
