// SPDX-License-Identifier: GPL-2.0-only
/* Where the names and types of a stripped program are sought. */
#include "ctl/target/image.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/samples.h"
#include "selftests/tools/views.h"

#define SAMPLE "calls-clang19"

static void keep_symbols(const char *sample, const char *path)
{
	must_run("objcopy", "--only-keep-debug", "--compress-debug-sections",
		 sample_path(sample), "symbols");
	must_run("install", "-D", "symbols", path);
	unlink("symbols");
}

static void strip(const char *sample)
{
	must_run("strip", "-o", "a", sample_path(sample));
}

static bool is_named(const char *path)
{
	return strstr(output_of("list", path), " leaf\n");
}

TEST(each_place)
{
	const char *const places[] = {
		"a.debug",
		".debug/a.debug",
		debug_file_path("second", SAMPLE),
		strf("first/%s/a.debug", scratch_dir()),
		"first/a.debug",
		"first/a",
	};

	strip(SAMPLE);
	setenv("XTRACE_DEBUG_DIRS", "first::absent:second", 1);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		EXPECT_FALSE(is_named("a"));
		keep_symbols(SAMPLE, places[i]);
		EXPECT_TRUE(is_named("a")) TH_LOG("in %s", places[i]);
		unlink(places[i]);
	}
}

TEST(a_link_to_the_program_is_followed)
{
	strip(SAMPLE);
	keep_symbols(SAMPLE, "a.debug");
	must_run("mkdir", "bin");
	ASSERT_EQ(0, symlink("../a", "bin/b"));
	EXPECT_TRUE(is_named("bin/b"));
}

TEST(another_builds_file_is_not_believed)
{
	strip(SAMPLE);
	keep_symbols("calls-clang19-noid", "a.debug");
	EXPECT_FALSE(is_named("a"));

	/* Without a build id, the link's checksum decides. */
	strip("calls-clang19-noid");
	must_run("objcopy", "--add-gnu-debuglink=a.debug", "a");
	EXPECT_TRUE(is_named("a"));
	keep_symbols(SAMPLE, "a.debug");
	EXPECT_FALSE(is_named("a"));
}

TEST(debuginfod_is_asked_only_where_configured)
{
	char *served =
		strf("server/buildid/%s/debuginfo", sample_build_id(SAMPLE));

	strip(SAMPLE);
	keep_symbols(SAMPLE, served);
	setenv("DEBUGINFOD_CACHE_PATH", scratch_path("cache"), 1);
	EXPECT_FALSE(is_named("a"));
	EXPECT_NE(0, access("cache", F_OK));

	setenv("DEBUGINFOD_URLS", strf("file://%s/server", scratch_dir()), 1);
	EXPECT_TRUE(is_named(sample_path(SAMPLE)));
	EXPECT_NE(0, access("cache", F_OK));
	EXPECT_TRUE(is_named("a"));

	must_run("rm", "-r", "cache");
	keep_symbols("calls-clang22", served);
	EXPECT_FALSE(is_named("a"));
}

/* Its file and line, and its signature. */
static char *describe(const char *path, const char *name)
{
	struct image *image;
	u32 line;

	if (image_open_path(path, &image))
		fail_test("%s does not open", path);
	for (u32 i = 0; i < image->nr_functions; i++) {
		const char *file = image_function_source(image, i, &line);

		if (!strcmp(image_function_name(image, i), name))
			return strf("%s:%u %s", basename(file ?: ""), line,
				    image_function_signature(image, i) ?: "");
	}
	fail_test("%s has no %s", path, name);
}

#define LEAF "calls.c:7 A0:8:long inti0,64;1:n8:long inti0,64;"

TEST(types_in_a_compressed_debug_file)
{
	strip("calls-gcc");
	keep_symbols("calls-gcc", "a.debug");
	EXPECT_STREQ(LEAF, describe("a", "leaf"));
}

TEST(types_that_dwz_has_shared_out)
{
	must_run("dwz", "-m", "shared.debug", "-M",
		 scratch_path("shared.debug"), sample_copy("calls-gcc", "a"),
		 sample_copy("calls-gcc-cet", "b"));
	EXPECT_STREQ(LEAF, describe("a", "leaf"));
	ASSERT_EQ(0, unlink("shared.debug"));
	EXPECT_STREQ(":0 ", describe("a", "leaf"));
}

TEST_HARNESS_MAIN
