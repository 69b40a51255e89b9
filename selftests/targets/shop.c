// SPDX-License-Identifier: GPL-2.0-only
/* Numbered requests, of which some stall, over one very hot, very short function. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "selftests/targets/serve.h"

#define ITEMS_PER_ORDER	    4
#define ITEMS_PER_STOCKTAKE 200000

static long nr_orders;
static atomic_long nr_stocktakes;
static atomic_bool closing;
static pthread_t clerk;

TRACED long price(long item)
{
	OPAQUE(item);
	return item + 1;
}

TRACED void stall(long milliseconds)
{
	usleep(milliseconds * 1000);
}

LOGGED void order(long number, long milliseconds)
{
	OPAQUE(number);
	for (long i = 0; i < ITEMS_PER_ORDER; i++)
		MUST(price(i) == i + 1);
	if (milliseconds)
		stall(milliseconds);
}

TRACED void stocktake(void)
{
	for (long i = 0; i < ITEMS_PER_STOCKTAKE; i++)
		MUST(price(i) == i + 1);
}

TRACED long crash(long unused)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	return raise(SIGSEGV);
}

/* These two return the number of the last order. */
UNTRACED static long quick_orders(long count)
{
	for (long i = 0; i < count; i++)
		order(++nr_orders, 0);
	return nr_orders;
}

UNTRACED static long slow_order(long milliseconds)
{
	order(++nr_orders, milliseconds);
	return nr_orders;
}

UNTRACED static long one_stocktake(long unused)
{
	stocktake();
	return 1;
}

UNTRACED static void *take_stock(void *unused)
{
	for (; !closing; nr_stocktakes++)
		stocktake();
	return NULL;
}

UNTRACED static void *take_orders(void *unused)
{
	while (!closing) {
		quick_orders(100);
		usleep(500);
	}
	return NULL;
}

UNTRACED static long start_stocktaking(long unused)
{
	return pthread_create(&clerk, NULL, take_stock, NULL);
}

UNTRACED static long start_selling(long unused)
{
	return pthread_create(&clerk, NULL, take_orders, NULL);
}

/* Returns how many stocktakes there were. */
UNTRACED static long close_shop(long unused)
{
	closing = true;
	MUST(!pthread_join(clerk, NULL));
	return nr_stocktakes;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(quick_orders),	REQUEST(slow_order),
		REQUEST(one_stocktake), REQUEST(start_stocktaking),
		REQUEST(start_selling), REQUEST(close_shop),
		REQUEST(crash),		{},
	};

	return serve(requests);
}
