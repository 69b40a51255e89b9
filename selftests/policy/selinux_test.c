// SPDX-License-Identifier: GPL-2.0-only
/* It loads a policy, so it runs only in a guest. */
#include <sys/mount.h>

#include "selftests/lib/harness.h"
#include "selftests/policy/confined.h"

#define PTRACE	"(allow tracer_t shop_t (process (ptrace)))\n"
#define EXECMEM "(allow shop_t self (process (execmem)))\n"
#define EXECUTE "(allow shop_t tmpfs_t (file (execute)))\n"

static const struct labels labels = { "u:r:tracer_t", "u:r:shop_t" };

static void load(const char *rules)
{
	struct process *compiler;
	size_t size;
	char *policy;

	if (!getenv("XTRACE_MODULE"))
		fail_test("run this with 'make test-policy'");
	mount("selinux", "/sys/fs/selinux", "selinuxfs", 0, NULL);
	file_write("rules.cil", rules, strlen(rules));
	compiler = run_command(
		build_path("selftests/policy/tools/usr/bin/secilc"), "-o",
		"policy", source_path("selftests/policy/policy.cil"),
		"rules.cil");
	if (compiler->status)
		process_fail(compiler, "has failed");
	policy = file_read("policy", &size);
	file_write("/sys/fs/selinux/load", policy, size);
	file_write("/sys/fs/selinux/enforce", "1", 1);
}

static char *doctor_beside_a_shop(void)
{
	struct process *shop = start_labelled(labels.target, ARGV("cat"));
	char *findings;

	process_ask(shop, "up");
	findings =
		process_finish(start_labelled(labels.tracer,
					      ARGV(xtracectl_path(), "doctor")))
			->out;
	process_wait(shop);
	return findings;
}

TEST(no_executable_memory)
{
	load(PTRACE EXECUTE);
	expect_denied(
		labels,
		"SELinux denies executable memory to shop_t; add the rule 'allow shop_t self:process execmem;'");
	EXPECT_CONTAINS(
		doctor_beside_a_shop(),
		"fix: add the rule 'allow shop_t self:process execmem;'");
}

TEST(no_code_in_a_memory_file)
{
	load(PTRACE EXECMEM);
	expect_denied(labels,
		      "allow shop_t TYPE:file { read write map execute };");
}

TEST(no_changes_from_outside)
{
	load(EXECMEM EXECUTE);
	expect_denied(
		labels,
		"SELinux does not let tracer_t trace shop_t; add the rule 'allow tracer_t shop_t:process ptrace;'");
	EXPECT_CONTAINS(doctor_beside_a_shop(),
			"'allow tracer_t shop_t:process ptrace;'");
}

TEST(those_rules_are_enough)
{
	load(PTRACE EXECMEM EXECUTE);
	expect_traced(labels);
	EXPECT_CONTAINS(doctor_beside_a_shop(), "no denial was found");
}

TEST_HARNESS_MAIN
