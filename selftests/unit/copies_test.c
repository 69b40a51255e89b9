// SPDX-License-Identifier: GPL-2.0-only
/* A compiler's copies of a function are one function, and its namesakes are not. */
#include "ctl/trace/catalog.h"
#include "selftests/lib/harness.h"

/* The stable names of one object's functions, each given as a symbol and a unit. */
static char *stable_names(const char *const *words)
{
	struct catalog catalog = {};
	u32 object = catalog_add_object(&catalog, "/bin/shop", NULL, true);
	const char *names = "";

	for (u32 i = 0; words[i]; i += 2)
		catalog_set_unit(&catalog,
				 catalog_add_function(&catalog, object, 0,
						      0x1000 + i, words[i]),
				 words[i + 1][0] ? words[i + 1] : NULL);
	catalog_qualify_names(&catalog);
	vec_for_each(function, &catalog.functions) {
		char *name __free = catalog_stable_name(function);

		names = strf("%s%s=%u ", names, name, function->same_as);
	}
	catalog_release(&catalog);
	return (char *)names;
}

TEST(copies_are_one_function)
{
	EXPECT_STREQ("f=0 f=0 f=0 f.part=3 ",
		     stable_names(ARGV("f", "", "f.constprop.0", "a.c",
				       "f.constprop.1", "a.c", "f.part.0",
				       "a.c")));
}

TEST(copies_of_namesakes_stay_apart)
{
	EXPECT_STREQ("f@a.c=0 f@b.c=1 f@b.c=1 ",
		     stable_names(ARGV("f.isra.0", "a.c", "f", "b.c",
				       "f.isra.0", "b.c")));
}

TEST(a_hash_of_the_build_is_no_qualifier)
{
	EXPECT_STREQ(
		"f@a.c=0 f@b.c=1 ",
		stable_names(ARGV("f.llvm.123", "a.c", "f.llvm.456", "b.c")));
}

TEST(versions_are_not_copies)
{
	EXPECT_STREQ("f@V_2.2=0 f@V_2.14=1 ",
		     stable_names(ARGV("f@V_2.2", "", "f@V_2.14", "")));
}

TEST_HARNESS_MAIN
