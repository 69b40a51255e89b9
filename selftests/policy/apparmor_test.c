// SPDX-License-Identifier: GPL-2.0-only
/* It loads profiles, so it runs only in a guest. */
#include <sys/mount.h>

#include "selftests/lib/harness.h"
#include "selftests/policy/confined.h"

#define TRACER "exec tracer"
#define SHOP   "exec shop"

/* The shop may map only the system's and the tests' files as code. */
static void load(const char *tracer_rules, const char *shop_rules)
{
	char *text = strf(
		"profile tracer flags=(attach_disconnected) { file, signal, network, unix, capability, %s }\n"
		"profile shop { /** r, /usr/** m, /**/targets/** m, signal, %s }\n",
		tracer_rules, shop_rules);
	struct process *parser;

	if (!getenv("XTRACE_MODULE"))
		fail_test("run this with 'make test-policy'");
	mount("security", "/sys/kernel/security", "securityfs", 0, NULL);
	file_write("profiles", text, strlen(text));
	parser = run_command(
		build_path("selftests/policy/tools/sbin/apparmor_parser"),
		"--replace", "--skip-cache", "--config-file=/dev/null",
		"profiles");
	if (parser->status)
		process_fail(parser, "has failed");
}

TEST(an_unconfined_tracer_needs_no_rule)
{
	load("", "");
	expect_traced((struct labels){ NULL, SHOP });
}

TEST(a_confined_tracer_is_told_its_rules)
{
	static const char rules[] =
		"AppArmor confines this tracer, by the profile tracer; add 'capability sys_ptrace, ptrace (read, trace) peer=shop,' to that, and 'ptrace (readby, tracedby) peer=tracer,' to shop";
	struct process *doctor;

	load("", "");
	expect_denied((struct labels){ TRACER, SHOP }, rules);
	doctor = start_labelled(TRACER, ARGV(xtracectl_path(), "doctor"));
	EXPECT_CONTAINS(process_finish(doctor)->out,
			"AppArmor confines this tracer, by the profile tracer");

	load("ptrace (read, trace) peer=shop,", "");
	expect_denied((struct labels){ TRACER, SHOP }, rules);
	load("ptrace (read, trace) peer=shop,",
	     "ptrace (readby, tracedby) peer=tracer,");
	expect_traced((struct labels){ TRACER, SHOP });
}

TEST_HARNESS_MAIN
