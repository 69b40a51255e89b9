// SPDX-License-Identifier: GPL-2.0-only
/* The checks of "doctor" that go by files, on machines made of files. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "ctl/binary/isa.h"
#include "ctl/doctor/doctor.h"
#include "ctl/process/rseq.h"
#include "selftests/lib/harness.h"

#define MODULES_DISABLED "proc/sys/kernel/modules_disabled"
#define LOCKDOWN	 "sys/kernel/security/lockdown"
#define CLOCKSOURCES \
	"sys/devices/system/clocksource/clocksource0/available_clocksource"

static struct doctor doctor = { .root = AT_FDCWD };

static void put(const char *path, const char *text)
{
	char *folder = strf("%s", path);

	for (char *slash = folder; (slash = strchr(slash, '/'));
	     *slash++ = '/') {
		*slash = '\0';
		mkdir(folder, 0755);
	}
	free(folder);
	file_write(path, text, strlen(text));
}

/* Whether the latest finding on @name has @verdict, and @part in its words. */
static bool found(const char *name, enum verdict verdict, const char *part)
{
	const struct finding *latest = NULL;

	vec_for_each(finding, &doctor.findings)
		if (!strcmp(finding->name, name))
			latest = finding;
	if (!latest || !latest->fix != (latest->verdict == VERDICT_OK))
		fail_test("no finding on %s, or a problem with no fix", name);
	return latest->verdict == verdict &&
	       ((latest->fix && strstr(latest->fix, part)) ||
		check_contains(latest->detail, part));
}

TEST(a_module_that_is_missing_or_not_loaded)
{
	struct utsname kernel;
	char index[128];

	put(MODULES_DISABLED, "0\n");
	EXPECT_FALSE(check_module(&doctor));
	EXPECT_TRUE(found("module", VERDICT_MISSING, "make module"));
	EXPECT_TRUE(found("loading", VERDICT_OK, "unsigned"));

	uname(&kernel);
	snprintf(index, sizeof(index), "lib/modules/%s/modules.dep",
		 kernel.release);
	put(index, "updates/dkms/xtrace.ko.xz:\n");
	EXPECT_FALSE(check_module(&doctor));
	EXPECT_TRUE(found("module", VERDICT_MISSING, "modprobe xtrace"));
}

TEST(a_loaded_module_with_and_without_its_device)
{
	put("sys/module/xtrace/refcnt", "0\n");
	EXPECT_FALSE(check_module(&doctor));
	EXPECT_TRUE(found("device", VERDICT_MISSING, "--device /dev/xtrace"));

	put("dev/xtrace", "");
	EXPECT_TRUE(check_module(&doctor));
	EXPECT_TRUE(found("device", VERDICT_OK, "opens"));
}

TEST(what_keeps_a_module_from_loading)
{
	check_module(&doctor);
	EXPECT_TRUE(found("loading", VERDICT_MISSING, "without modules"));

	put(MODULES_DISABLED, "1\n");
	check_module(&doctor);
	EXPECT_TRUE(found("loading", VERDICT_MISSING, "modules_disabled"));

	put(MODULES_DISABLED, "0\n");
	put(LOCKDOWN, "none [integrity] confidentiality\n");
	check_module(&doctor);
	EXPECT_TRUE(found("loading", VERDICT_WARNING, "locked down"));

	put("sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c",
	    "\6\1\1\1\1");
	check_module(&doctor);
	EXPECT_TRUE(found("loading", VERDICT_WARNING, "Secure Boot"));

	put(LOCKDOWN, "[none] integrity confidentiality\n");
	check_module(&doctor);
	EXPECT_TRUE(found("loading", VERDICT_OK, "unsigned"));
}

static bool allowed_at_scope(const char *scope)
{
	put("proc/sys/kernel/yama/ptrace_scope", scope);
	return check_yama(&doctor);
}

TEST(each_scope_of_yama_for_a_plain_user)
{
	ASSERT_EQ(0, seteuid(geteuid() ?: OTHER_UID));
	EXPECT_TRUE(check_yama(&doctor));
	EXPECT_TRUE(found("yama", VERDICT_OK, "your own processes"));
	EXPECT_TRUE(allowed_at_scope("1\n"));
	EXPECT_TRUE(found("yama", VERDICT_WARNING, "'run' works"));
	EXPECT_FALSE(allowed_at_scope("2\n"));
	EXPECT_TRUE(found("yama", VERDICT_MISSING, "only root"));
	EXPECT_FALSE(allowed_at_scope("3\n"));
	EXPECT_TRUE(found("yama", VERDICT_MISSING, "reboot"));
	ASSERT_EQ(0, seteuid(getuid()));
}

TEST(a_counter_that_cannot_be_trusted)
{
	put("proc/cpuinfo", "flags : tsc rdtscp\n");
	check_tsc(&doctor);
	EXPECT_TRUE(found("tsc", VERDICT_WARNING, "rate may vary"));

	put("proc/cpuinfo", "flags : tsc rdtscp constant_tsc nonstop_tsc\n");
	put(CLOCKSOURCES, "hpet acpi_pm\n");
	check_tsc(&doctor);
	EXPECT_TRUE(found("tsc", VERDICT_WARNING, "distrusts"));

	put(CLOCKSOURCES, "tsc hpet acpi_pm\n");
	check_tsc(&doctor);
	EXPECT_TRUE(found("tsc", VERDICT_OK, "constant rate"));
}

TEST(compilers_are_listed_once_each)
{
	static const char *const programs[] = { "a/clang-19", "a/clang-9",
						"a/clang-format", "a/gcc",
						"b/gcc" };

	put("a/rustc", "not executable");
	check_compilers(&doctor, "a:missing");
	EXPECT_TRUE(found("compilers", VERDICT_WARNING, "none on PATH"));

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		put(programs[i], "");
		chmod(programs[i], 0755);
	}
	check_compilers(&doctor, "a:missing:b");
	EXPECT_TRUE(found("compilers", VERDICT_OK,
			  isa_native()->has_gcc_sleds ?
				  "clang-9, clang-19, gcc;" :
				  "clang-9, clang-19;"));
}

TEST(what_sampling_needs_of_the_kernel)
{
	bool is_possible = isa_native()->has_bpf;

	check_sampling(&doctor);
	EXPECT_TRUE(found("samples", VERDICT_WARNING,
			  is_possible ? "CONFIG_DEBUG_INFO_BTF" : "AArch64"));
	put("sys/kernel/btf/vmlinux", "");
	check_sampling(&doctor);
	EXPECT_TRUE(found("samples", VERDICT_WARNING,
			  is_possible ? "CONFIG_PERF_EVENTS" : "AArch64"));
}

TEST(kernels_that_do_not_abort_rseq_sections)
{
	EXPECT_TRUE(rseq_is_broken_in("aarch64", "6.19.0"));
	EXPECT_TRUE(rseq_is_broken_in("aarch64", "7.0.0-14-generic"));
	EXPECT_TRUE(rseq_is_broken_in("armv8l", "6.19-rc1"));
	EXPECT_FALSE(rseq_is_broken_in("aarch64", "6.18.19"));
	EXPECT_FALSE(rseq_is_broken_in("aarch64", "6.1.0-59-arm64"));
	EXPECT_FALSE(rseq_is_broken_in("aarch64", "7.1.0"));
	EXPECT_FALSE(rseq_is_broken_in("x86_64", "7.0.0"));
	EXPECT_FALSE(rseq_is_broken_in("armv7l", "7.0.0"));
}

TEST_HARNESS_MAIN
