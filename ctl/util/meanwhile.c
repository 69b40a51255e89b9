// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/util/meanwhile.h"

static __thread void (*thread_work)(void *context);
static __thread void *thread_context;

void meanwhile_do(void (*work)(void *context), void *context)
{
	thread_work = work;
	thread_context = context;
}

void meanwhile(void)
{
	if (thread_work)
		thread_work(thread_context);
}
