// SPDX-License-Identifier: GPL-2.0-only
/* "xtraced --check" on good and bad rule files. */
#include <sys/stat.h>

#include "selftests/lib/harness.h"
#include "selftests/lib/xtraced.h"

static struct process *check(const char *rules)
{
	xtraced_write_rules(rules);
	return run_command(xtraced_path(), "--check", "--config", "rules");
}

#define EXPECT_REFUSED(rules, message)                                 \
	do {                                                           \
		struct process *run = check(rules);                    \
		EXPECT_EQ(1, run->status);                             \
		EXPECT_CONTAINS(run->err, "rules/test.conf:" message); \
	} while (0)

TEST(files_are_read_as_people_save_them)
{
	static const char *const variants[] = {
		"[rule a]\nexe = /bin/a\n[rule b]\nunit = b\n",
		"\xef\xbb\xbf[rule a]\r\nexe = /bin/a\r\n\r\n[rule b]\r\nunit = b",
		"[rule a]\rexe = /bin/a\r[rule b]\runit = b\r",
		"[rule\u00a0a]\n\u00a0exe\u00a0=\u00a0/bin/a\n[rule b]\nunit = b\n",
		"# two\n  [ RULE a ]  ; one\n\tEXE=/bin/a # here\n  Max_Overhead : 1.5 %\n[Rule b]\n  unit = \"b\"\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		EXPECT_STREQ("2 rules, and no errors\n",
			     check(variants[i])->out);
	EXPECT_STREQ("0 rules, and no errors\n", check("")->out);
	EXPECT_EQ(0, check(strf("[rule a]\nexe = a\nfunctions = %05000d\n", 1))
			     ->status);
}

TEST(errors_name_their_file_and_line)
{
	EXPECT_REFUSED("exe = a\n", "1: exe comes before any heading");
	EXPECT_REFUSED("\n[shop]\nexe = a\n", "2: a heading reads [rule NAME]");
	EXPECT_REFUSED("[rule ../up]\nexe = a\n", "1: a rule's name");
	EXPECT_REFUSED("[rule a]\n", "1: rule a chooses no process");
	EXPECT_REFUSED("[rule a]\nexe = a\n[rule a]\n",
		       "3: there is already a rule a");
	EXPECT_REFUSED("[rule a]\nexe = a\nfunction = f\n",
		       "3: unknown key 'function'");
	EXPECT_REFUSED("[rule a]\nexe = a\nfunctions =  # later\n",
		       "3: functions has no value");
	EXPECT_REFUSED("[rule a]\nexe = a\nfunctions f",
		       "3: expected KEY = VALUE");
	EXPECT_REFUSED("[rule a]\r\nexe = bin/a\r\n",
		       "2: exe takes an absolute path");
	EXPECT_REFUSED("[rule a]\nexe = a\ntrigger = f\n",
		       "3: trigger takes FUNCTION > TIME");
	EXPECT_REFUSED("[rule a]\nexe = a\nmax-overhead = much\n",
		       "3: max-overhead");
	EXPECT_REFUSED("[rule a]\nexe = a\nuser = no such\n",
		       "3: there is no user");
	EXPECT_REFUSED(strf("[rule a]\nexe = %0100000d\n", 1),
		       "2: the line is too long");
}

TEST(every_error_is_reported_at_once)
{
	struct process *run = check("[rule a]\nexe = a\nx\ny = 1\n[rule b]\n");

	EXPECT_CONTAINS(run->err, "test.conf:3: ");
	EXPECT_CONTAINS(run->err, "test.conf:4: ");
	EXPECT_CONTAINS(run->err, "test.conf:5: ");
}

TEST(only_conf_files_count)
{
	mkdir("rules", 0755);
	file_write("rules/test.conf~", "junk", 4);
	file_write("rules/.hidden.conf", "junk", 4);
	ASSERT_EQ(0, symlink("/dev/null", "rules/masked.conf"));
	EXPECT_STREQ("1 rule, and no errors\n",
		     check("[rule a]\nexe = a\n")->out);

	file_write("rules/wide.conf", "\xff\xfe[\0r\0", 6);
	EXPECT_CONTAINS(check("")->err,
			"wide.conf:1: this is not text; if it is UTF-16");
	EXPECT_CONTAINS(run_command(xtraced_path(), "--check", "--config",
				    "absent")
				->err,
			"absent");
}

TEST_HARNESS_MAIN
