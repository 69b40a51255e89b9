// SPDX-License-Identifier: GPL-2.0-only
/* A .NET method that adds one, beside the same function in C. */
#include <stdio.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/dotnet.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

#define CALLS 5000000
#define TURNS 31

/* Nanoseconds a call. */
static double time_calls(struct process *shop)
{
	u64 start = now_ns();

	if (shop_ask(shop, "tiny", CALLS) != CALLS)
		process_fail(shop, "computed a wrong result");
	return (double)(now_ns() - start) / CALLS;
}

static struct process *warmed(struct process *shop)
{
	pin(shop->pid, subject_cpu);
	time_calls(shop);
	return shop;
}

static double slowdown(struct process *shop, struct process *plain)
{
	double ratios[TURNS];

	for (int i = 0; i < TURNS; i++) {
		ratios[i] = time_calls(shop);
		ratios[i] /= time_calls(plain);
	}
	return median(ratios);
}

static void measure_traced(struct process *shop)
{
	struct process *tracer =
		attach_start(shop->pid, "-f", "Shop.Cart.Next");
	struct subject *floor = subject_start(&tiny, "floor", NULL);
	double times[RUNS], ratios[RUNS];

	time_calls(shop);
	for (int run = 0; run < RUNS; run++) {
		times[run] = time_calls(shop);
		ratios[run] = times[run] / subject_work(floor, CALLS);
	}
	detach(tracer);
	subject_stop(floor);

	figure("A traced method", "%.1f ns", median(times));
	figure("Events lost", "%.0f",
	       (double)json_int_at(xtracectl_json("report", "--json"), "lost"));
	at_most("A traced .NET method / floor", "%.2fx", median(ratios), 1.5);
}

BENCHMARK(dotnet, "a .NET method that adds one")
{
	struct process *plain, *shop;

	if (access(strf("%s/targets/dotnet/Shop.dll", build_path("selftests")),
		   F_OK)) {
		puts("  skipped: there is no .NET SDK");
		return;
	}
	plain = warmed(shop_start_plain());
	shop = warmed(shop_start());

	at_most("A dormant .NET process / no profiler", "%.3fx",
		slowdown(shop, plain), 1.02);
	measure_traced(shop);
	figure("After detach / no profiler", "%.3fx", slowdown(shop, plain));
}
