// SPDX-License-Identifier: GPL-2.0-only
/*
 * Upstream's own test suites, untraced and then with every coverable function
 * patched. They make events faster than a tracer can take them, so nothing is counted.
 */
#include <sys/stat.h>

#include "selftests/lib/harness.h"
#include "selftests/lib/stock.h"

#define KEEPING_LITTLE \
	"--follow", "--buffer-size", "1M", "--flight", "--flight-size", "4M"

#define PYTHON_TESTS                                                             \
	"test_asyncgen test_bisect test_bz2 test_class test_contextlib "         \
	"test_coroutines test_ctypes test_descr test_dict test_exceptions "      \
	"test_faulthandler test_float test_fork1 test_functools test_gc "        \
	"test_generators test_grammar test_hashlib test_itertools test_json "    \
	"test_list test_long test_math test_mmap test_os test_posix test_queue " \
	"test_re test_select test_set test_signal test_struct "                  \
	"test_subprocess test_sys test_sys_settrace test_thread test_threading " \
	"test_threadsignals test_time test_unicode test_wait4 test_xml_etree_c " \
	"test_zlib"

/* With no limit on its time. Returns its status, and leaves its output in @log. */
static int run_long(const char *log, const char *const argv[])
{
	struct process *process = process_start(argv_join(
		ARGV("sh", "-c", "exec \"$@\" > \"$0\" 2>&1", log), argv));

	while (process_alive(process))
		sleep(1);
	return process_wait(process);
}

static char *shell(const char *command)
{
	return run_command("sh", "-c", command)->out;
}

/* Returns its verdict. */
static char *run_pg_regress(void)
{
	shell("rm -rf out && mkdir -m 777 out out/results");
	if (run_long("log", ARGV("postgres/bin/pg_regress", "--bindir",
				 scratch_path("postgres/bin"), "--inputdir",
				 "postgres/tests", "--dlpath",
				 "postgres/root/usr/lib/postgresql/15/lib",
				 "--outputdir", "out", "--schedule",
				 "postgres/tests/parallel_schedule",
				 "--max-connections", "5")))
		fail_test("%s", shell("grep -v ' ok ' log; "
				      "head -n 100 out/regression.diffs"));
	return shell("grep 'tests passed' log");
}

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 7200

TEST(postgres)
{
	struct process *server, *tracer;
	char *untraced;

	/* The server writes files there, and the client reads them. */
	umask(0);
	server = postgres_start("pg_regress", "");
	untraced = run_pg_regress();
	EXPECT_CONTAINS(untraced, "All ");
	ASSERT_EQ(0, process_stop(server, SIGINT));

	/* A backend inherits the patches, but needs a moment to start recording. */
	server = postgres_start("pg_regress", "");
	setenv("PGOPTIONS", "-c post_auth_delay=1", 1);
	tracer = attach_start(server->pid, EVERYTHING, KEEPING_LITTLE);
	EXPECT_EQ(count_coverable(server->pid), count_live(server->pid));
	EXPECT_STREQ(untraced, run_pg_regress());
	EXPECT_TRUE(process_alive(tracer));
	TH_LOG("%s%s", untraced, shell(strf("%s status", xtracectl_path())));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_EQ(0, changed_text_bytes(server->pid));
	TH_LOG("%s", tracer->err);
	EXPECT_EQ(0, process_stop(server, SIGINT));
}

/* Leaves a line with each case's outcome in the file @name. */
static void run_python_suite(const char *name, const char *const tracer[])
{
	static const char outcomes[] =
		"import sys, xml.etree.ElementTree as tree\n"
		"with open(sys.argv[1], 'w') as file:\n"
		"    for case in tree.parse('results.xml').iter('testcase'):\n"
		"        tags = {part.tag for part in case}\n"
		"        bad = tags & {'error', 'failure', 'skipped'}\n"
		"        print(*sorted(bad) or ['ok'], case.get('name'), file=file)\n";
	const char *python = stock_command("python", "python3");
	const char *tests = getenv("XTRACE_TEST_PYTHON") ?: PYTHON_TESTS;

	unlink("results.xml");
	run_long(
		"log",
		argv_join(
			tracer,
			ARGV("sh", "-c",
			     "exec \"$0\" -m test --junit-xml $PWD/results.xml $1",
			     python, tests)));
	if (access("results.xml", F_OK))
		fail_test("%s", shell("tail -n 50 log"));
	stock_output(run_command(python, "-c", outcomes, name));
}

TEST(python)
{
	run_python_suite("untraced", ARGV("env"));
	run_python_suite("traced", ARGV(xtracectl_path(), "run", EVERYTHING,
					KEEPING_LITTLE, "--"));
	EXPECT_STREQ("", shell("diff untraced traced"));
	EXPECT_CONTAINS(file_read("traced", NULL), "ok ");
	TH_LOG("%s",
	       shell("cut -d ' ' -f 1 traced | sort | uniq -c; "
		     "grep -v '^ok\\|^skipped' traced; grep '^xtracectl' log"));
}

TEST_HARNESS_MAIN
