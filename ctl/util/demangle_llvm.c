// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * LLVM's demangler trusts its input, and symbols come from targets. It would spell
 * out a name of any length, so it allocates from us, and we abandon it once it asks
 * for too much. It recurses as deeply as a symbol nests, so a long symbol gets a
 * thread with a stack to match.
 */
#include <pthread.h>
#include <setjmp.h>

#include "ctl/util/alloc.h"
#include "ctl/util/demangle_llvm.h"

/* Over twice what the deepest nesting takes, for each byte of the symbol. */
#define STACK_PER_BYTE 1024
/* Any of our threads has this much to spare. */
#define SPARE_STACK (1U << 20)

struct job {
	const char *symbol;
	size_t limit;
	char *name;
	jmp_buf abandon;
	/* All that the demangler has allocated. */
	VEC(void *) blocks;
};

static __thread struct job *current;

void *llvm_realloc(void *memory, size_t size)
{
	size_t i = current->blocks.count;

	/* Its largest table has a pointer for each byte, and grows by doubling. */
	if (size > 2 * sizeof(void *) * current->limit)
		longjmp(current->abandon, 1);
	if (!memory) {
		vec_push(&current->blocks, xmalloc(size));
		return current->blocks.items[i];
	}
	while (current->blocks.items[--i] != memory)
		;
	current->blocks.items[i] = xreallocarray(memory, size, 1);
	return current->blocks.items[i];
}

void *llvm_malloc(size_t size)
{
	return llvm_realloc(NULL, size);
}

/* Everything is freed at the end, whether or not the demangler gets there. */
void llvm_free(void *memory)
{
}

static void *run_job(void *argument)
{
	current = argument;
	if (!setjmp(current->abandon)) {
		const char *name =
			llvm_cxa_demangle(current->symbol, NULL, NULL, NULL);

		if (name && strlen(name) < current->limit)
			current->name = xstrdup(name);
	}
	vec_for_each(block, &current->blocks)
		free(*block);
	vec_free(&current->blocks);
	current = NULL;
	return NULL;
}

static void run_job_on_stack(struct job *job, size_t size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (!pthread_attr_setstacksize(&attributes, size) &&
	    !pthread_create(&thread, &attributes, run_job, job))
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

char *demangle_llvm(const char *symbol, size_t limit)
{
	struct job job = { .symbol = symbol, .limit = limit };
	size_t stack = strlen(symbol) * STACK_PER_BYTE;

	if (stack > SPARE_STACK)
		run_job_on_stack(&job, stack + SPARE_STACK);
	else
		run_job(&job);
	return job.name;
}
