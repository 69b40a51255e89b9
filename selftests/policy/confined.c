// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/observe.h"
#include "selftests/lib/served.h"
#include "selftests/lib/xtracectl.h"
#include "selftests/policy/confined.h"

#define NR_WAYS 4

struct process *start_labelled(const char *label, const char *const argv[])
{
	static const char script[] =
		"printf %s \"$0\" > /proc/self/attr/exec && exec \"$@\"";

	if (!label)
		return process_start(argv);
	return process_start(argv_join(ARGV("sh", "-c", script, label), argv));
}

static struct process *start_target(struct labels labels, int way)
{
	const char *name = way & 1 ? "plain/confined" : "confined";

	return served_await(
		start_labelled(labels.target, ARGV(target_path(name))));
}

static struct process *start_tracer(struct labels labels, int way,
				    const struct process *target)
{
	return start_labelled(labels.tracer,
			      ARGV(xtracectl_path(), "attach", id_of(target),
				   "-f", "work", "--backend",
				   way & 2 ? "ptrace" : "kmod"));
}

static void finish(struct process *target)
{
	if (ask(target, "calls", 10) != 10 || process_wait(target))
		process_fail(target, "was harmed");
}

void expect_traced(struct labels labels)
{
	for (int way = 0; way < NR_WAYS; way++) {
		struct process *target = start_target(labels, way);
		struct process *tracer =
			attach_await(start_tracer(labels, way, target));

		ask(target, "calls", 100);
		detach_cleanly(tracer, target->pid);
		if (report_calls(xtracectl_json("report", "--json"), "work") !=
		    100)
			process_fail(tracer, "has miscounted");
		finish(target);
	}
}

void expect_denied(struct labels labels, const char *why)
{
	for (int way = 0; way < NR_WAYS; way++) {
		struct process *target = start_target(labels, way);

		expect_refusal(start_tracer(labels, way, target), why);
		if (!is_untouched(target->pid))
			process_fail(target, strf("was changed (%d)", way));
		finish(target);
	}
}
