// SPDX-License-Identifier: GPL-2.0-only
/* "flags", "list" and "extract" for programs of another architecture. */
#include "selftests/lib/harness.h"
#include "selftests/lib/samples.h"
#include "selftests/tools/views.h"

#define AARCH64 "--target=aarch64-linux-gnu"
#define ARM	"--target=armv7a-linux-gnueabihf"

static const char source[] =
	"long outside(long n);\n"
	"long leaf(long n) { return n + 1; }\n"
	"long jumps(long n) { return outside(n * 3); }\n"
	"long either(long n) { return n ? outside(n) : 7; }\n"
	"long by_pointer(long (*callee)(void)) { return callee(); }\n";

/* A library that needs nothing of its architecture's but the compiler. */
static void build(const char *clang, const char *target, const char *flags)
{
	file_write("f.c", source, strlen(source));
	must_run(
		"sh", "-c",
		strf("%s %s -O2 -fPIC -shared -nostdlib -fuse-ld=lld -o f.so f.c %s",
		     clang, target, flags));
}

static void build_with_sleds(const char *clang, const char *target)
{
	build(clang, target, output_of("flags", clang, target));
}

/* Leaves out the addresses. */
static char *sleds_listed(void)
{
	return must_run("sh", "-c", "\"$0\" list f.so | cut -c 13-",
			xtracectl_path());
}

TEST(exits_that_jump_are_listed_as_tail_calls)
{
	for (const char *const *target = ARGV(AARCH64, ARM); *target;
	     target++) {
		for (const char *const *clang =
			     ARGV("clang-14", "clang-19", "clang-22");
		     *clang; clang++) {
			build_with_sleds(*clang, *target);
			EXPECT_STREQ("SLEDS            FUNCTION\n"
				     "entry,exit       leaf\n"
				     "entry,tail       jumps\n"
				     "entry,exit,tail  either\n"
				     "entry,tail       by_pointer\n",
				     sleds_listed())
			TH_LOG("by %s %s", *clang, *target);
		}
	}
}

/* That keeps the compiler's own kinds. */
TEST(extract_equals_llvm_xray)
{
	for (const char *const *target = ARGV(AARCH64, ARM); *target;
	     target++) {
		build_with_sleds("clang-19", *target);
		EXPECT_STREQ(must_run("llvm-xray-19", "extract", "-s", "f.so"),
			     output_of("extract", "f.so"));
	}
}

TEST(flags_keep_arm_code_out_of_thumb_mode)
{
	EXPECT_EQ(NULL,
		  strstr(output_of("flags", "clang-19", AARCH64), "-marm"));
	EXPECT_CONTAINS(output_of("flags", "clang-19", ARM, "-mthumb"),
			" -marm\n");
	EXPECT_CONTAINS(output_of("flags", "/absent/clang", ARM), " -marm\n");
	EXPECT_CONTAINS(output_of("flags", "/absent/arm-linux-gnueabihf-clang"),
			" -marm\n");
}

TEST(advice_on_a_file_without_sleds_suits_its_architecture)
{
	build("clang-19", AARCH64, "");
	EXPECT_CONTAINS(output_of("list", "f.so"), "  detour  ");
	build("clang-19", ARM, "");
	EXPECT_CONTAINS(
		error_of(1, "list", "f.so"),
		"32-bit ARM code needs sleds; build it with clang and $(xtracectl flags clang), for both compiling and linking\n");
}

TEST_HARNESS_MAIN
