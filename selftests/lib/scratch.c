// SPDX-License-Identifier: GPL-2.0-only
/*
 * The harness has no hook around a test, but it forks once for each and runs
 * one at a time. So fork handlers set a test up and clear the previous one away,
 * however that ended.
 */
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/lib/check.h"
#include "selftests/lib/scratch.h"

/* Shared between the harness and the running test. */
static struct {
	pid_t group;
	char folder[PATH_MAX];
} *test;

static bool in_harness;

static int remove_entry(const char *path, const struct stat *status, int type,
			struct FTW *walk)
{
	remove(path);
	return 0;
}

static void clear_test_away(void)
{
	if (!in_harness || !test->group)
		return;
	kill(-test->group, SIGKILL);
	nftw(test->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	test->group = 0;
}

static void enter_test(void)
{
	if (!in_harness)
		return;
	in_harness = false;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	snprintf(test->folder, sizeof(test->folder), "%s/xtrace-test.XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(test->folder) || chmod(test->folder, 01777) ||
	    chdir(test->folder))
		fail_test("cannot make %s: %m", test->folder);
	test->group = getpid();
}

void scratch_per_test(void)
{
	if (test)
		return;
	test = mmap(NULL, sizeof(*test), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (test == MAP_FAILED)
		fail_test("cannot map a page: %m");
	in_harness = true;
	pthread_atfork(clear_test_away, NULL, enter_test);
	atexit(clear_test_away);
}

const char *scratch_dir(void)
{
	if (!test || in_harness)
		fail_test("only a test under harness.h has a scratch folder");
	return test->folder;
}

char *scratch_path(const char *name)
{
	return strf("%s/%s", scratch_dir(), name);
}
