// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocation failures. Each step of an attachment is tried with the Nth
 * allocation failing, in the tracer or in the workers that act for it, and must
 * either work or fail with ENOMEM and then work when it is repeated.
 */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/device/torture.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"

#define DEBUGFS	    "/sys/kernel/debug/"
#define MAX_VICTIMS 64
#define ATTACHMENTS 16

/* The fail-nth files of the tasks whose allocations are to fail. */
struct victims {
	int files[MAX_VICTIMS];
	int count;
};

bool faults_set_up(void)
{
	static const char *const switches[] = {
		DEBUGFS "failslab/verbose",
		DEBUGFS "failslab/ignore-gfp-wait",
		DEBUGFS "fail_page_alloc/verbose",
		DEBUGFS "fail_page_alloc/ignore-gfp-wait",
		DEBUGFS "fail_page_alloc/ignore-gfp-highmem",
		DEBUGFS "fail_page_alloc/min-order",
	};

	if (access(switches[0], F_OK))
		return false;
	for (size_t i = 0; i < sizeof(switches) / sizeof(*switches); i++)
		file_write(switches[i], "0", 1);
	return true;
}

static void add_victim(struct victims *victims, const char *folder)
{
	int fd = open(strf("%s/fail-nth", folder), O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		victims->files[victims->count++] = fd;
}

static bool is_unbound_worker(const char *folder)
{
	int fd = open(strf("%s/comm", folder), O_RDONLY | O_CLOEXEC);
	char name[16] = "";
	bool found = read(fd, name, sizeof(name) - 1) > 0 &&
		     strstr(name, "kworker/u") == name;

	close(fd);
	return found;
}

static void add_workers(struct victims *victims)
{
	glob_t tasks;

	if (glob("/proc/[0-9]*", 0, NULL, &tasks))
		fail_test("cannot list the processes");
	for (size_t i = 0; i < tasks.gl_pathc; i++)
		if (victims->count < MAX_VICTIMS &&
		    is_unbound_worker(tasks.gl_pathv[i]))
			add_victim(victims, tasks.gl_pathv[i]);
	globfree(&tasks);
}

/* An idle worker may have ended, so errors mean nothing here. */
static void fail_nth(const struct victims *victims, unsigned int nth)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%u", nth);

	for (int i = 0; i < victims->count; i++)
		(void)!pwrite(victims->files[i], text, length, 0);
}

/* Returns how many allocations have failed. */
static int stop_failing(const struct victims *victims)
{
	int failed = 0;
	char digit;

	for (int i = 0; i < victims->count; i++)
		failed += pread(victims->files[i], &digit, 1, 0) == 1 &&
			  digit == '0';
	fail_nth(victims, 0);
	return failed;
}

static int step_add(struct tracer *tracer)
{
	return tracer_add(tracer, &tracer->puppet->program, &tracer->object);
}

static int step_patch(struct tracer *tracer)
{
	return tracer_patch(tracer, &tracer->puppet->program, tracer->object,
			    XTRACE_MODE_ON);
}

static int step_bind(struct tracer *tracer)
{
	struct xtrace_bind bind = { .pidfd = tracer->puppet->process->pidfd };

	return device_command(tracer->fd, XTRACE_IOC_BIND, &bind);
}

static void try_step(struct torture *torture, const struct victims *victims,
		     struct tracer *tracer, int (*step)(struct tracer *),
		     const char *name)
{
	/* Most steps allocate a few times, and some a hundred. */
	unsigned int most = 2 << torture_random(torture, 8);
	int err, failed;

	fail_nth(victims, 1 + torture_random(torture, most));
	err = step(tracer);
	failed = stop_failing(victims);
	torture->failed_allocations += failed;
	must_work(err == -ENOMEM && failed ? step(tracer) : err, name);
}

#define TRY(step) try_step(torture, &victims, tracer, step, #step)

static void attach_with_faults(struct torture *torture)
{
	struct victims victims = {};
	struct puppet *puppet;
	struct tracer *tracer;
	long calls, parked;

	/* A new one needs an arena, and copies of its text. */
	if (!torture_random(torture, 3))
		torture_replace_puppet(torture);
	puppet = torture->puppet;
	tracer = tracer_open(puppet, torture->protocol);
	if (torture_random(torture, 2))
		add_victim(&victims, "/proc/thread-self");
	else
		add_workers(&victims);

	parked = (long)tracer->rings.address;
	if (parked)
		puppet_ask(puppet, "haunt", parked);
	TRY(step_bind);
	TRY(tracer_map_rings);
	TRY(step_add);
	TRY(step_patch);
	TRY(tracer_arm);
	calls = puppet_ask(puppet, "calls", torture_random(torture, 1000));
	/* After a fork, restoring the text has to copy it again. */
	puppet_ask(puppet, "run_child", 0);
	TRY(tracer_read);
	TRY(tracer_detach);
	if (parked)
		puppet_ask(puppet, "haunt", 0);
	torture_check_count(torture, tracer, calls);

	tracer_close(tracer);
	while (victims.count)
		close(victims.files[--victims.count]);
}

static struct detours *detours;

static int step_add_detours(struct tracer *tracer)
{
	return tracer_add_detours(tracer, detours);
}

static int step_switch(struct tracer *tracer)
{
	return tracer_switch(tracer, detours, 0, NR_DETOURED, XTRACE_MODE_ON);
}

static void detour_with_faults(struct torture *torture)
{
	struct puppet *puppet = torture->puppet;
	struct detoured code = detoured_in_program(puppet->process);
	struct tracer *tracer = tracer_bind(puppet, torture->protocol);
	struct victims victims = {};
	long calls;

	detours = detours_prepare(&code, torture->protocol, false);
	if (torture_random(torture, 2))
		add_victim(&victims, "/proc/thread-self");
	else
		add_workers(&victims);

	MUST_WORK(tracer_map_rings(tracer));
	TRY(step_add_detours);
	TRY(step_switch);
	MUST_WORK(tracer_arm(tracer));
	calls = puppet_ask(puppet, "calls", torture_random(torture, 1000));
	puppet_ask(puppet, "run_child", 0);
	TRY(tracer_detach);
	torture_check_numbers(torture, tracer, calls, DETOURED_FIRST_NUMBER,
			      DETOURED_FIRST_NUMBER + 1);
	detoured_check_closed(puppet->pid, &detours->arena);

	tracer_close(tracer);
	while (victims.count)
		close(victims.files[--victims.count]);
	torture_replace_puppet(torture);
}

void round_faults(struct torture *torture)
{
	for (int i = 0; i < ATTACHMENTS; i++)
		attach_with_faults(torture);
	for (int i = 0; i < ATTACHMENTS / 4 && XTRACE_HAS_DETOURS; i++)
		detour_with_faults(torture);
}
