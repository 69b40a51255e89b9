// SPDX-License-Identifier: GPL-2.0-only
/* How much of Debian's own programs the planner covers, and how soon. */
#include <sched.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/plans.h"

#ifdef __x86_64__
static const struct subject {
	const char *name;
	/* In programs/planned, unless it is absolute. */
	const char *path;
	/* The least percentage of its functions that must have a plan. */
	double floor;
} subjects[] = {
	{ "lua5.4", "lua/usr/bin/lua5.4", 81.0 },
	{ "redis-server", "redis/usr/bin/redis-check-rdb", 94.4 },
	{ "nginx", "nginx/usr/sbin/nginx", 92.6 },
	{ "postgres", "postgres/usr/lib/postgresql/15/bin/postgres", 87.9 },
	{ "libsqlite3", "sqlite/usr/lib/x86_64-linux-gnu/libsqlite3.so.0",
	  90.9 },
	{ "python3.11", "python/usr/bin/python3.11", 62.1 },
	{ "libc", "/lib/x86_64-linux-gnu/libc.so.6", 91.3 },
	{ "libstdc++", "mariadb/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
	  86.5 },
	{ "mariadbd", "mariadb/usr/sbin/mariadbd", 83.5 },
};

static struct planned *open_subject(const struct subject *subject)
{
	const char *path =
		subject->path[0] == '/' ?
			subject->path :
			build_path(strf("programs/planned/%s", subject->path));
	struct planned *planned = planned_open(path);

	if (!planned || !planned->count)
		fail_test("%s has no functions", path);
	return planned;
}

static double coverage(const struct planned *planned)
{
	return 100.0 * (double)planned->covered.count / (double)planned->count;
}

static double share_with_arguments(const struct planned *planned)
{
	size_t count = 0;

	vec_for_each(plan, &planned->covered)
		count += (*plan)->whole_arguments;
	return 100.0 * (double)count / (double)planned->count;
}

static double planning_ms(const struct subject *subject)
{
	double times[RUNS];

	for (int run = 0; run < RUNS; run++) {
		u64 start = now_ns();
		struct planned *planned = open_subject(subject);

		times[run] = (double)(now_ns() - start) / NSEC_PER_MSEC;
		planned_close(planned);
	}
	return median(times);
}

BENCHMARK(planner, "Planning detours for Debian's programs, on two CPUs")
{
	use_both_cpus();
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
		const struct subject *subject = &subjects[i];
		struct planned *plain = open_subject(subject);

		at_least(strf("%s: covered of %zu functions", subject->name,
			      plain->count),
			 "%.1f%%", coverage(plain), subject->floor);
		figure("  with whole arguments", "%.1f%%",
		       share_with_arguments(plain));
		figure("  reading and planning all", "%.0f ms",
		       planning_ms(subject));
		planned_close(plain);
	}
}
#endif
