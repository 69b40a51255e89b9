// SPDX-License-Identifier: GPL-2.0-only
/* Demangling, what a glob matches, and the nearest names to a wrong one. */
#include "ctl/binary/filter.h"
#include "ctl/trace/catalog.h"
#include "ctl/util/demangle.h"
#include "ctl/util/nearest.h"
#include "selftests/lib/harness.h"

#define EXPECT_DEMANGLED(name, symbol) EXPECT_MADE(name, demangle(symbol))

TEST(cxx_symbols)
{
	EXPECT_DEMANGLED("shop::total(int, double)", "_ZN4shop5totalEid");
	EXPECT_DEMANGLED("shop::Cart::operator[](long) const",
			 "_ZNK4shop4CartixEl");
	EXPECT_DEMANGLED("int twice<int>(int)", "_Z5twiceIiET_S0_");
	EXPECT_DEMANGLED("(anonymous namespace)::f()", "_ZN12_GLOBAL__N_11fEv");
	EXPECT_DEMANGLED("f(int) [clone .isra.0]", "_Z1fi.isra.0");
}

TEST(rust_symbols_lose_their_hash)
{
	EXPECT_DEMANGLED("shop::cart::price",
			 "_ZN4shop4cart5price17h0123456789abcdefE");
	EXPECT_DEMANGLED(
		"<T as a::B>::f",
		"_ZN26_$LT$T$u20$as$u20$a..B$GT$1f17h0123456789abcdefE");
	EXPECT_DEMANGLED("shop::cart::price", "_RNvNtCs1234_4shop4cart5price");
	EXPECT_DEMANGLED("shop::cart::price",
			 "_RNvNtCs1234_4shop4cart5price.llvm.123");
	EXPECT_DEMANGLED("::f", "_RNvC01f");
	EXPECT_DEMANGLED("shop::max::<i64>", "_RINvCs1234_4shop3maxxE");
}

TEST(other_symbols_stay_as_they_are)
{
	static const char *const symbols[] = {
		"",   "_",	"main", "i",	    "_start",
		"_Z", "_Z9cut", "_R",	"_Rb_tree",
	};

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		EXPECT_DEMANGLED(symbols[i], symbols[i]);
	EXPECT_MADE("libc.so+0x1230",
		    function_name(NULL, "/lib/libc.so", 0x1230));
}

/* Each parameter is a pair of the one before. */
TEST(a_name_of_gigabytes_is_not_spelled_out)
{
	char symbol[512] = "_Z1f1pIiiE";

	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUV"; *digit;
	     digit++)
		sprintf(symbol + strlen(symbol), "S_IS%c_S%c_E", *digit,
			*digit);
	EXPECT_DEMANGLED(symbol, symbol);
	symbol[strlen("_Z1f1pIiiES_IS0_S0_E")] = '\0';
	EXPECT_DEMANGLED("f(p<int, int>, p<p<int, int>, p<int, int> >)",
			 symbol);
}

static bool chooses(const char *pattern, const char *symbol)
{
	char *name = demangle(symbol);
	bool chosen = glob_matches_function(pattern, name, symbol);

	free(name);
	return chosen;
}

TEST(globs_match_whole_names)
{
	EXPECT_TRUE(chooses("work", "work"));
	EXPECT_TRUE(chooses("w?r[jk]", "work"));
	EXPECT_TRUE(chooses("*", "work"));
	EXPECT_FALSE(chooses("work", "worker"));
	EXPECT_FALSE(chooses("Work", "work"));
	EXPECT_FALSE(chooses("", "work"));
}

TEST(cxx_names_need_no_parameters)
{
	const char *total = "_ZN4shop5totalEid", *index = "_ZNK4shop4CartixEl";

	EXPECT_TRUE(chooses(total, total));
	EXPECT_TRUE(chooses("shop::total", total));
	EXPECT_TRUE(chooses("*::total", total));
	EXPECT_TRUE(chooses("shop::total(int, double)", total));
	EXPECT_FALSE(chooses("shop::total(long)", total));
	EXPECT_FALSE(chooses("total", total));
	EXPECT_TRUE(chooses("shop::Cart::operator[]", index));
	EXPECT_TRUE(chooses("shop::Cart::operator[](long) const", index));
	EXPECT_TRUE(chooses("A::operator()", "_ZN1AclEv"));
	EXPECT_TRUE(chooses("A::name", "_ZN1A4nameB5cxx11Ev"));
}

TEST(templates_need_no_arguments)
{
	EXPECT_TRUE(chooses("twice", "_Z5twiceIiET_S0_"));
	EXPECT_TRUE(chooses("twice<int>", "_Z5twiceIiET_S0_"));
	EXPECT_FALSE(chooses("twice<long>", "_Z5twiceIiET_S0_"));
	EXPECT_TRUE(chooses("Box::get", "_ZN3BoxIiE3getEv"));
	EXPECT_TRUE(chooses("Box<int>::get", "_ZN3BoxIiE3getIlEEvv"));
	EXPECT_TRUE(chooses("Box::get", "_ZN3BoxIiE3getIlEEvv"));
	EXPECT_TRUE(chooses("Box::operator<", "_ZN3BoxIiEltEi"));
	EXPECT_TRUE(chooses("Box::operator->", "_ZN3BoxIiEptEv"));
	EXPECT_FALSE(chooses("Box::operator", "_ZN3BoxIiEltEi"));
	EXPECT_TRUE(chooses("shop::max", "_RINvCs1234_4shop3maxxE"));
	EXPECT_TRUE(chooses("name", "_Z4nameB5cxx11IiEvv"));
}

TEST(a_name_takes_the_compilers_copies)
{
	EXPECT_TRUE(chooses("work", "work.isra.0"));
	EXPECT_TRUE(chooses("work", "work.llvm.1234"));
	EXPECT_TRUE(chooses("*_work", "hard_work.constprop.0"));
	EXPECT_TRUE(chooses("f", "_Z1fi.isra.0"));
	EXPECT_FALSE(chooses("work", "workers.isra.0"));
	EXPECT_FALSE(glob_matches_function("libc", "libc.so+0x1230", NULL));
}

static char *nearest_to(const char *wanted)
{
	static const char *const names[] = {
		"main",
		"db_open",
		"handle_request_later",
		"db_close",
		"handle_request",
		"db_close",
		"shop::Cart::price",
		"handler",
	};
	struct nearest nearest = { .wanted = wanted };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		nearest_offer(&nearest, names[i]);
	return nearest_finish(&nearest);
}

static bool is_nearest(const char *name, const char *wanted)
{
	char *names = nearest_to(wanted);
	bool first = !strncmp(names, name, strlen(name)) &&
		     names[strlen(name)] == ',';

	free(names);
	return first;
}

TEST(nearest_names)
{
	struct nearest none = { .wanted = "x" };

	EXPECT_MADE("handle_request, handle_request_later, handler",
		    nearest_to("handle_reqeust"));
	EXPECT_MADE("db_close, db_open, handler", nearest_to("db_clos"));
	EXPECT_TRUE(is_nearest("db_open", "DB_OPEN"));
	EXPECT_TRUE(is_nearest("shop::Cart::price", "price"));
	EXPECT_TRUE(is_nearest("handle_request_later", "hnadle*later"));
	EXPECT_EQ(NULL, nearest_finish(&none));
}

static void add(struct catalog *catalog, u32 object, u64 address,
		const char *symbol, const char *unit)
{
	catalog_set_unit(catalog,
			 catalog_add_function(catalog, object, 0, address,
					      symbol),
			 unit);
}

TEST(namesakes_get_names_that_choose_them)
{
	static const char *const expected[] = {
		"Cart::~Cart()@D0Ev",
		"Cart::~Cart()@D2Ev",
		"shop::pay@h0123456789abcdefE",
		"shop::pay@h01f3456789abcdefE",
		"tax()@a.cc",
		"tax()@extern",
		"lost@0x70",
		"lost@0x80",
		"init@shop",
		"init@/a@1/libz-1.2.so@libz",
		"init@/b/libz.so.1@libz",
		"rebuilt",
		"rebuilt",
	};
	struct catalog catalog = {};

	catalog_add_object(&catalog, "/bin/shop", "", true);
	catalog_add_object(&catalog, "/a@1/libz-1.2.so", "", false);
	catalog_add_object(&catalog, "/b/libz.so.1", "", false);
	catalog_add_object(&catalog, "/bin/shop", "", true);
	add(&catalog, 0, 0x10, "_ZN4CartD0Ev", NULL);
	add(&catalog, 0, 0x20, "_ZN4CartD2Ev", NULL);
	add(&catalog, 0, 0x30, "_ZN4shop3pay17h0123456789abcdefE", "cgu.0");
	add(&catalog, 0, 0x40, "_ZN4shop3pay17h01f3456789abcdefE", "cgu.1");
	add(&catalog, 0, 0x50, "_ZL3taxv", "a.cc");
	add(&catalog, 0, 0x60, "_Z3taxv", NULL);
	add(&catalog, 0, 0x70, "lost", NULL);
	add(&catalog, 0, 0x80, "lost", NULL);
	add(&catalog, 0, 0x90, "init", NULL);
	add(&catalog, 1, 0x90, "init", NULL);
	catalog_qualify_names(&catalog);
	EXPECT_STREQ("init@libz", catalog_name(&catalog, 9));
	add(&catalog, 2, 0x90, "init", NULL);
	add(&catalog, 0, 0xa0, "rebuilt", NULL);
	add(&catalog, 3, 0xb0, "rebuilt", NULL);
	catalog_qualify_names(&catalog);

	for (u32 i = 0; i < ARRAY_SIZE(expected); i++) {
		EXPECT_STREQ(expected[i], catalog_name(&catalog, i));
		for (u32 j = 0; j < ARRAY_SIZE(expected); j++)
			EXPECT_EQ(!strcmp(expected[i], expected[j]),
				  catalog_function_matches(
					  &catalog.functions.items[j],
					  expected[i]));
	}
	EXPECT_EQ(11, catalog.functions.items[12].same_as);
	EXPECT_TRUE(catalog_function_matches(&catalog.functions.items[4],
					     "t*@*.cc"));
	catalog_release(&catalog);
}

TEST_HARNESS_MAIN
