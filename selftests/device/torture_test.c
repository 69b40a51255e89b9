// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: torture_test [SECONDS CYCLES SEED [ROUND...]]
 *
 * Random rounds of abuse, for at least so long and so many cycles each of sleds
 * and of detours. The seed fixes the rounds, but not their timing. The guest's
 * runner watches for kernel warnings and leaks.
 */
#include <kselftest.h>

#include "selftests/device/torture.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"

#define SHORT_CYCLES	 100
#define PROGRESS_SECONDS 60

static struct round {
	const char *name;
	void (*run)(struct torture *torture);
	unsigned int weight;
	unsigned long count;
	long seconds;
} rounds[] = {
	{ "patch", round_patch, .weight = 8 },
	{ "library", round_library, .weight = 4 },
	{ "exec", round_exec, .weight = 2 },
	{ "kill_tracer", round_kill_tracer, .weight = 4 },
	{ "kill_target", round_kill_target, .weight = 2 },
	{ "hotplug", round_hotplug, .weight = 1 },
	{ "reload", round_reload, .weight = 1 },
	{ "xtracectl", round_xtracectl, .weight = 1 },
#if XTRACE_HAS_DETOURS
	{ "detours", round_detours, .weight = 8 },
	{ "kill_detourer", round_kill_detourer, .weight = 2 },
	{ "detoured_library", round_detoured_library, .weight = 2 },
#endif
	{ "faults", round_faults, .weight = 4 },
};

static size_t nr_kinds = ARRAY_SIZE(rounds);
static struct torture torture;

static struct round *choose_round(void)
{
	unsigned int total = 0, lot;
	struct round *round;

	for (size_t i = 0; i < nr_kinds; i++)
		total += rounds[i].weight;
	lot = torture_random(&torture, total);
	for (round = rounds; lot >= round->weight; round++)
		lot -= round->weight;
	return round;
}

/* With a quota of one megabyte, a leaked charge leaves too little for this. */
static bool quota_is_whole(void)
{
	const char *path = "/sys/module/xtrace/parameters/quota_mb";
	char *quota = file_read(path, NULL);
	struct tracer *tracer =
		tracer_bind(torture.puppet, XTRACE_PROTOCOL_RSEQ);
	/* What follows the last ring. */
	__u64 tables = xtrace_rings_size(
		&(struct xtrace_rings){ .nr_sites = tracer->rings.nr_sites });
	int err;

	tracer->rings.ring_size = XTRACE_MIN_RING_SIZE;
	tracer->rings.nr_rings =
		((1 << 20) - tracer_status(tracer).memory - tables) /
		(XTRACE_RING_DATA + XTRACE_MIN_RING_SIZE);
	file_write(path, "1", 1);
	err = tracer_map_rings(tracer);
	file_write(path, quota, strlen(quota));
	tracer_close(tracer);
	return !err;
}

static void play(struct round *round)
{
	time_t start = time(NULL);

	torture.protocol = torture_random(&torture, 2) ? XTRACE_PROTOCOL_RSEQ :
							 XTRACE_PROTOCOL_ATOMIC;
	if (round->run == round_reload && !quota_is_whole())
		fail_test("some round has leaked quota");
	round->run(&torture);
	check_restored(torture.puppet);
	round->count++;
	round->seconds += time(NULL) - start;
}

static void show_progress(long seconds)
{
	ksft_print_msg(
		"%ld s: %lu patch cycles, %lu detour cycles, %lu exact and %lu bounded counts, %lu failed allocations\n",
		seconds, torture.cycles, torture.detour_cycles,
		torture.exact_counts, torture.bounded_counts,
		torture.failed_allocations);
}

static void keep_rounds(char **names, int count)
{
	int found = 0;

	for (size_t i = 0; i < nr_kinds; i++) {
		bool is_named = false;

		for (int n = 0; n < count; n++)
			is_named |= !strcmp(names[n], rounds[i].name);
		found += is_named;
		rounds[i].weight *= is_named;
	}
	if (found != count)
		fail_test("a name is not that of a round, or comes twice");
}

/* Named rounds may make only one kind of cycle. */
static bool has_cycled(unsigned long cycles, bool either)
{
	bool sleds = torture.cycles >= cycles;
	bool detours = torture.detour_cycles >= cycles;

	return either ? sleds || detours :
			sleds && (detours || !XTRACE_HAS_DETOURS);
}

int main(int argc, char **argv)
{
	long seconds = 0, shown = 0;
	unsigned long cycles = SHORT_CYCLES;
	char folder[] = "/tmp/xtrace-torture.XXXXXX";
	time_t start = time(NULL);

	torture.seed = 1;
	if (argc >= 4) {
		seconds = strtol(argv[1], NULL, 10);
		cycles = strtoul(argv[2], NULL, 10);
		torture.seed = strtoul(argv[3], NULL, 10);
	} else if (argc != 1) {
		fail_test("usage: %s [SECONDS CYCLES SEED]", argv[0]);
	}
	torture.round_cycles = 50 + cycles / 25;
	nr_kinds -= !faults_set_up();
	if (argc > 4)
		keep_rounds(argv + 4, argc - 4);
	if (!mkdtemp(folder) || chdir(folder))
		fail_test("cannot make %s: %m", folder);

	ksft_print_header();
	ksft_set_plan(nr_kinds + 1);
	ksft_print_msg("seed %u\n", torture.seed);
	torture_replace_puppet(&torture);
	for (size_t i = 0; i < nr_kinds; i++)
		play(&rounds[i]);
	while (time(NULL) - start < seconds || !has_cycled(cycles, argc > 4)) {
		play(choose_round());
		if (time(NULL) - start >= shown + PROGRESS_SECONDS) {
			shown = time(NULL) - start;
			show_progress(shown);
		}
	}

	show_progress(time(NULL) - start);
	for (size_t i = 0; i < nr_kinds; i++)
		ksft_test_result_pass("%s, %lu rounds in %ld s\n",
				      rounds[i].name, rounds[i].count,
				      rounds[i].seconds);
	ksft_test_result(quota_is_whole(), "the quota is whole\n");
	ksft_finished();
}
