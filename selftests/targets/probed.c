// SPDX-License-Identifier: GPL-2.0-only
/* Functions with and without sleds that call each other, and USDT probes. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#include "selftests/targets/serve.h"

#define BARE	   UNTRACED __attribute__((noinline))
#define NR_THREADS 3

/* Not 0 while a tracer wants the probe. */
__attribute__((used,
	       section(".probes"))) volatile unsigned short shop_sale_semaphore;

TRACED static long sled_leaf(long value)
{
	OPAQUE(value);
	return value + 1;
}

BARE static long bare_last(long value)
{
	if (shop_sale_semaphore)
		STAP_PROBE2(shop, sale, value, -7);
	return sled_leaf(value) * 2;
}

BARE static long bare_jumper(long value)
{
	__attribute__((musttail)) return bare_last(value + 1);
}

BARE static long bare_to_sled(long value)
{
	__attribute__((musttail)) return sled_leaf(value);
}

TRACED static long mix(long value)
{
	return bare_jumper(value) + bare_to_sled(value);
}

BARE static long bare_caller(long unused)
{
	return (long)__builtin_return_address(0);
}

BARE static long bare_count(long value)
{
	OPAQUE(value);
	return value;
}

UNTRACED static void *count_up(void *count)
{
	for (long i = 0; i < (long)count; i++)
		bare_count(i);
	return NULL;
}

UNTRACED static long in_threads(long count)
{
	pthread_t threads[NR_THREADS];

	for (int i = 0; i < NR_THREADS; i++)
		MUST(!pthread_create(&threads[i], NULL, count_up,
				     (void *)count));
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	return NR_THREADS * count;
}

BARE static long bare_descend(long depth)
{
	long below = depth > 1 ? bare_descend(depth - 1) : 0;

	OPAQUE(below);
	return below + 1;
}

static jmp_buf landing;

BARE static void bare_thrower(long value)
{
	if (value)
		longjmp(landing, 1);
}

BARE static long bare_catcher(long value)
{
	if (!setjmp(landing))
		bare_thrower(value);
	return value;
}

#ifdef __x86_64__
/* The kernel cannot step over a locked instruction, whatever its prefixes. */
long bare_locked(long value);
asm(".pushsection .text\n"
    ".type bare_locked, @function\n"
    "bare_locked: .cfi_startproc\n"
    "	.byte 0x3e, 0xf0; orl $0, -8(%rsp)\n"
    "	mov %rdi, %rax\n"
    "	ret\n"
    ".cfi_endproc\n"
    ".popsection");
#elif defined(__aarch64__)
/* Nor over an exclusive load. */
long bare_locked(long value);
asm(".pushsection .text\n"
    ".type bare_locked, @function\n"
    "bare_locked: .cfi_startproc\n"
    "	ldxr x1, [sp]\n"
    "	ret\n"
    ".cfi_endproc\n"
    ".popsection");
#else
BARE long bare_locked(long value)
{
	OPAQUE(value);
	return value;
}
#endif

UNTRACED static long semaphore(long unused)
{
	return shop_sale_semaphore;
}

/* Opens libm at the first request, and takes @count cube roots. */
UNTRACED static long cube_roots(long count)
{
	double (*root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
	long sum = 0;

	while (count--)
		sum += (long)root(8);
	return sum;
}

int main(void)
{
	static const struct request requests[] = {
		REQUEST(mix),
		REQUEST(in_threads),
		REQUEST(bare_descend),
		REQUEST(bare_catcher),
		REQUEST(bare_locked),
		REQUEST(semaphore),
		REQUEST(cube_roots),
		REQUEST(bare_caller),
		{},
	};

	return serve(requests);
}
