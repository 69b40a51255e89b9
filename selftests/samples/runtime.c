// SPDX-License-Identifier: GPL-2.0-only
/* A program that patches its own sleds, with XRay's runtime. */
#include "selftests/samples/sample.h"

/* XRay's header is for C++ alone. */
int __xray_set_handler(void (*handler)(int id, int kind));
int __xray_patch_function(int id);
size_t __xray_max_function_id(void);
void *__xray_function_address(int id);

#if defined(IDLE)
#define PATCH(id) 0
#elif defined(BY_POINTER)
static int (*volatile patcher)(int id) = __xray_patch_function;
#define PATCH patcher
#else
#define PATCH __xray_patch_function
#endif

static long handled;

TRACED long theirs(long n)
{
	OPAQUE(n);
	return n + 1;
}

TRACED long ours(long n)
{
	return theirs(n) * 2;
}

UNTRACED static void handle(int id, int kind)
{
	handled++;
}

UNTRACED static long patch_theirs(long unused)
{
	__xray_set_handler(handle);
	for (int id = 1; id <= (int)__xray_max_function_id(); id++)
		if (__xray_function_address(id) == (void *)theirs)
			return PATCH(id);
	return 0;
}

UNTRACED static long count_handled(long unused)
{
	return handled;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(ours),
		REQUEST(patch_theirs),
		REQUEST(count_handled),
		{},
	};

	return serve(requests);
}
