// SPDX-License-Identifier: GPL-2.0-only
/* Opens, calls and closes the libraries named by its arguments, from 0 on. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "selftests/targets/serve.h"

#define CALLS 10

static struct library {
	const char *path;
	void *handle;
	long (*calls)(long count);
} *libraries;

static long nr_libraries;
static pthread_t churner;
static atomic_bool stopping;

TRACED long in_program(long value)
{
	OPAQUE(value);
	return value;
}

/* Returns where the library's code is. */
UNTRACED static long load(long index)
{
	struct library *library = &libraries[index];

	library->handle = dlopen(library->path, RTLD_NOW);
	MUST(library->handle);
	library->calls = dlsym(library->handle, "plugin_calls");
	return (long)library->calls;
}

UNTRACED static long unload(long index)
{
	return dlclose(libraries[index].handle);
}

UNTRACED static long call(long index)
{
	return libraries[index].calls(CALLS);
}

UNTRACED static long visit(long index)
{
	load(index);
	if (libraries[index].calls)
		call(index);
	return unload(index);
}

UNTRACED static long load_all(long unused)
{
	for (long i = 0; i < nr_libraries; i++)
		load(i);
	return nr_libraries;
}

UNTRACED static long call_all(long unused)
{
	for (long i = 0; i < nr_libraries; i++)
		call(i);
	return nr_libraries;
}

/* The libraries take turns, and each stays for a varying time. */
UNTRACED static void *churn(void *unused)
{
	unsigned int seed = 1;
	long round;

	for (round = 0; !stopping; round++) {
		long index = round % nr_libraries;

		load(index);
		for (int left = 1 << rand_r(&seed) % 8; left; left--) {
			call(index);
			usleep(200);
		}
		MUST(!unload(index));
	}
	return (void *)round;
}

UNTRACED static long start_churning(long unused)
{
	return pthread_create(&churner, NULL, churn, NULL);
}

UNTRACED static long stop_churning(long unused)
{
	void *rounds;

	stopping = true;
	MUST(!pthread_join(churner, &rounds));
	return (long)rounds;
}

UNTRACED int main(int argc, char **argv)
{
	static const struct request requests[] = {
		REQUEST(in_program),	REQUEST(load),
		REQUEST(unload),	REQUEST(call),
		REQUEST(visit),		REQUEST(load_all),
		REQUEST(call_all),	REQUEST(start_churning),
		REQUEST(stop_churning), {},
	};

	nr_libraries = argc - 1;
	libraries = calloc(argc, sizeof(*libraries));
	for (long i = 0; i < nr_libraries; i++)
		libraries[i].path = argv[i + 1];
	return serve(requests);
}
