// SPDX-License-Identifier: GPL-2.0-only
/* "list", on good files, bad files and processes. */
#include <sys/stat.h>

#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/samples.h"
#include "selftests/tools/views.h"

#define CALLS_NAMES \
	"leaf|twice|direct|conditional|weigh|indirect|choose|descend|outward|"

static json_t *functions_of(struct process *list)
{
	return json_object_get(output_json(list), "functions");
}

#define listed(...) functions_of(xtracectl("list", "--json", __VA_ARGS__))

static const char *names_in(const json_t *functions)
{
	const char *names = "";

	for (size_t i = 0; i < json_array_size(functions); i++)
		names = strf("%s%s|", names,
			     json_string_at(json_array_get(functions, i),
					    "name"));
	return names;
}

#define listed_names(...) names_in(listed(__VA_ARGS__))

static unsigned long address_by_nm(const char *path, const char *symbol)
{
	char *line = strstr(must_run("nm", "-P", path), strf("\n%s ", symbol));

	return strtoul(line + strlen(symbol) + strlen("\n T "), NULL, 16);
}

TEST(the_table)
{
	char *path = sample_path("calls-clang19");

	EXPECT_STREQ(strf("   ADDRESS  SLEDS            FUNCTION\n"
			  "%#10lx  entry,tail       direct\n"
			  "%#10lx  entry,exit,tail  conditional\n",
			  address_by_nm(path, "direct"),
			  address_by_nm(path, "conditional")),
		     output_of("list", path, "-f", "cond*", "-f", "direct"));
}

TEST(the_json)
{
	char *path = sample_path("shop-clang19");
	json_t *total = json_array_get(listed(path, "-f", "*(int, *"), 0);

	EXPECT_STREQ(
		strf("{\"name\":\"shop::total(int, double)\",\"symbol\":\"_ZN4shop5totalEid\",\"object\":\"%s\",\"address\":\"%#lx\",\"id\":2,\"sleds\":[\"entry\",\"exit\"],\"method\":\"sled\"}",
		     path, address_by_nm(path, "_ZN4shop5totalEid")),
		json_dumps(total, JSON_COMPACT));
}

TEST(kinds_of_sled)
{
	char *events = output_of("list", sample_path("events-clang19"));

	EXPECT_CONTAINS(events, " entry,exit,first-arg logged\n");
	EXPECT_CONTAINS(events, " entry,exit,event custom\n");
	EXPECT_CONTAINS(events, " entry,exit,typed-event typed\n");
	EXPECT_CONTAINS(output_of("list", sample_path("calls-gcc-pad")),
			" pad              leaf\n");
}

TEST(filters)
{
	char *calls = sample_path("calls-clang19");

	EXPECT_STREQ(CALLS_NAMES, listed_names(calls));
	EXPECT_STREQ("direct|indirect|", listed_names(calls, "-f", "*direct"));
	EXPECT_STREQ("direct|",
		     listed_names(calls, "-f", "*direct", "-x", "in*"));
	EXPECT_STREQ("shop::total(long)|shop::total(int, double)|",
		     listed_names(sample_path("shop-clang19"), "-f",
				  "shop::total"));
	EXPECT_STREQ("shop::cart::price|shop::cart::total|",
		     listed_names(sample_path("shop-rustc"), "-f",
				  "shop::cart::*"));
}

TEST(filters_that_match_nothing)
{
	char *calls = sample_path("calls-clang19");

	EXPECT_CONTAINS(error_of(1, "list", calls, "-f", "dirext"),
			"matches 'dirext'; nearest: direct, indirect, ");
	EXPECT_CONTAINS(error_of(1, "list", sample_path("shop-gcc"), "-f",
				 "total"),
			"nearest: shop::total, ");
	EXPECT_CONTAINS(error_of(1, "list", calls, "-f", "leaf", "-x", "l*"),
			"--exclude removes every chosen function");
	EXPECT_CONTAINS(error_of(1, "list", calls, "--object", "cals"),
			"no object matches 'cals'; nearest: calls-clang19\n");
}

TEST(a_process_and_its_libraries)
{
	struct process *target = sample_start("calls-clang19-shared");
	char *pid = strf("%d", target->pid);

	EXPECT_STREQ(CALLS_NAMES, listed_names(pid));
	EXPECT_STREQ(sample_path("calls-clang19.so"),
		     json_string_at(json_array_get(listed(pid), 0), "object"));

	setenv("LD_PRELOAD", sample_path("shop-gcc.so"), 1);
	pid = strf("%d", sample_start("calls-clang19")->pid);
	unsetenv("LD_PRELOAD");
	EXPECT_CONTAINS(output_of("list", pid), " calls-clang19: leaf\n");
	EXPECT_CONTAINS(output_of("list", pid),
			" shop-gcc.so: shop::total(long)\n");
	EXPECT_STREQ(CALLS_NAMES, listed_names(pid, "--object", "calls-*"));
}

TEST(files_without_sleds)
{
	static const char *const names[] = { "calls-clang19-plain",
					     "calls-clang19-gold-gc",
					     "calls-gcc-pad5" };
	char *plain = sample_path(names[0]);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT_CONTAINS(output_of("list", sample_path(names[i]), "-f",
					  "indirect"),
				"  detour           indirect\n");
	EXPECT_STREQ("indirect|",
		     listed_names(strf("%d", sample_start(names[0])->pid), "-f",
				  "indirect"));
	EXPECT_CONTAINS(error_of(1, "extract", plain),
			strf("%s has no sleds; build it with $(xtracectl flags",
			     plain));
	EXPECT_CONTAINS(error_of(1, "extract", sample_path(names[1])),
			"without gold's --gc-sections");
	must_run("objcopy", "--only-keep-debug", sample_path("calls-clang19"),
		 "calls.debug");
	EXPECT_CONTAINS(error_of(1, "list", "calls.debug"),
			"holds only debug information");
}

TEST(what_is_no_program)
{
	struct copy copy = copy_load("calls-clang19");

	file_write("empty", "", 0);
	ASSERT_EQ(0, mkfifo("fifo", 0600));
	EXPECT_CONTAINS(error_of(1, "list", "empty"), "not an ELF file");
	EXPECT_CONTAINS(error_of(1, "list", "fifo"), "not an ELF file");
	EXPECT_CONTAINS(error_of(1, "list", "."), "not an ELF file");
	EXPECT_CONTAINS(error_of(1, "list", "absent"), "No such file");
	EXPECT_CONTAINS(error_of(1, "list", "99999999999"), "no such process");
	EXPECT_CONTAINS(error_of(2, "list"), "one process id or one ELF file");

	copy.size /= 2;
	EXPECT_CONTAINS(error_of(1, "list", copy_save(&copy, "half")),
			"half is cut short");
	((Elf64_Ehdr *)copy.bytes)->e_type = ET_REL;
	EXPECT_CONTAINS(error_of(1, "list", copy_save(&copy, "calls.o")),
			"give the linked file");
}

/* Alters a copy, which both commands must refuse. */
#define EXPECT_REFUSED(alteration, message)                              \
	do {                                                             \
		struct copy copy = copy_load("calls-clang19");           \
		alteration;                                              \
		copy_save(&copy, "bad");                                 \
		EXPECT_CONTAINS(error_of(1, "list", "bad"), message);    \
		EXPECT_CONTAINS(error_of(1, "extract", "bad"), message); \
	} while (0)

TEST(bad_sled_tables)
{
	EXPECT_REFUSED(copy.table[2].kind = 6, "sled 2 is of unknown kind 6");
	EXPECT_REFUSED(copy.table[0].version = 3, "version 3");
	EXPECT_REFUSED(copy.table_header->sh_size--, "ends within an entry");
	EXPECT_REFUSED(copy.table_header->sh_offset = copy.size - 32,
		       "runs past the end of the file");
	EXPECT_REFUSED(copy.table_header->sh_size = 32UL << 25,
		       "has 33554432 sleds, and the limit is 16777216");
	EXPECT_REFUSED(copy_point(&copy, &copy.table[1].sled,
				  copy_section(&copy, ".data")->sh_addr),
		       "is outside the executable segments");
	EXPECT_REFUSED(copy_point(&copy, &copy.table[1].function, -16UL),
		       "function at 0xfffffffffffffff0 is outside");
}

/* XRay's first compilers wrote addresses as they are. */
TEST(a_table_of_absolute_addresses)
{
	struct copy copy = copy_load("calls-clang19-static");

	for (size_t i = 0; i < copy.table_header->sh_size / 32; i++) {
		struct table_entry *entry = &copy.table[i];

		entry->sled = (long)copy_follow(&copy, &entry->sled);
		entry->function = (long)copy_follow(&copy, &entry->function);
		entry->version = 0;
	}
	EXPECT_STREQ(output_of("list", sample_path("calls-clang19-static")),
		     output_of("list", copy_save(&copy, "old")));
}

TEST(hostile_names_stay_text)
{
	must_run("objcopy", "--redefine-sym", strf("leaf=%s", HOSTILE_NAME),
		 "--redefine-sym", "twice=bad\xff",
		 sample_path("calls-clang19"), "odd");
	EXPECT_CONTAINS(output_of("list", "odd"), " " HOSTILE_TEXT "\n");
	EXPECT_CONTAINS(error_of(1, "list", "odd", "-f", "say"), HOSTILE_TEXT);
	EXPECT_STREQ(HOSTILE_NAME "|bad\\xff|",
		     listed_names("odd", "-f", "say*", "-f", "bad*"));
	EXPECT_CONTAINS(
		output_of("extract", "odd"),
		"function-name: \"say\\\"hi\\\"\\u000A\\u001B[2J<script>;\\u009B\",");
}

TEST(a_hundred_thousand_functions)
{
	json_t *all = listed(sample_path("crowd-clang19-nodebug"));

	ASSERT_EQ(100000, json_array_size(all));
	EXPECT_EQ(100000, json_int_at(json_array_get(all, 99999), "id"));
}

TEST_HARNESS_MAIN
