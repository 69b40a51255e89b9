// SPDX-License-Identifier: GPL-2.0-only
/* What --capture and --span take, and what they say of the rest. */
#include "ctl/record/options/table.h"
#include "ctl/util/error.h"
#include "selftests/lib/harness.h"

/* The functions and their values, or else the error. */
static char *parsed(const char *option, const char *text)
{
	struct record_options options;
	char *result = strf("%s", "");
	int err = 0;

	record_options_init(&options);
	for_each_option(row, FOR_ATTACH)
		if (!strcmp(row->name, option))
			err = option_set(&options, row, NULL, text);
	vec_for_each(spec, &options.captures) {
		result = strf("%s<%s>", result, spec->function ?: "");
		vec_for_each(expression, &spec->expressions)
			result = strf("%s[%s]", result, expression->text);
	}
	if (err)
		result = strf("%s", error_take(err).cause);
	record_options_release(&options);
	return result;
}

TEST(functions_and_values_are_told_apart)
{
	EXPECT_STREQ(
		"<f>[arg0][str(a->b.c[2], a->n)][*(arg1 + 0x10)]",
		parsed("capture",
		       " f ( arg0 ,str(a->b.c[2], a->n), *(arg1 + 0x10) ) "));
	EXPECT_STREQ("<shop::Cart::operator()>[u8(retval)]",
		     parsed("capture", "shop::Cart::operator()(u8(retval))"));
	EXPECT_STREQ("<push>[retval]<app:done>[j.id]",
		     parsed("span", "job = push(retval) .. app:done(j.id)"));
	EXPECT_STREQ("<begin><end>", parsed("span", "my-job=begin..end"));
}

TEST(an_error_has_its_place)
{
	static const char *const cases[][3] = {
		{ "capture", "f(arg0", "column 7 of 'f(arg0': ')' is missing" },
		{ "capture", "f(str(arg0)",
		  "column 12 of 'f(str(arg0)': ')' is missing" },
		{ "capture", "f()", "column 3 of 'f()': a value is missing" },
		{ "capture", "(arg0)",
		  "column 1 of '(arg0)': a function's name" },
		{ "capture", "f(a->)",
		  "column 6 of 'f(a->)': a member's name" },
		{ "capture", "f(a[b])",
		  "column 5 of 'f(a[b])': a number is missing" },
		{ "capture", "f(a) b", "nothing may follow" },
		{ "capture", "f(*str(a))", "str() cannot be used here" },
		{ "capture", "f(str(a, 1025))",
		  "a length runs from 1 to 1024" },
		{ "capture", "f(str(a, retval))", "cannot use both" },
		{ "capture", "f(a + 99999999999)", "a number is at most" },
		{ "capture", "f(a, b, c, d, e, f, g, h, i)",
		  "at most 8 values" },
		{ "capture", "f(*********************************a)",
		  "nests at most 32" },
		{ "capture", "f", "takes FUNCTION(VALUE, ...)" },
		{ "span", "f..g", "takes NAME=START" },
		{ "span", "j=f(a)..g", "one value at both ends" },
		{ "span", "j=f(a)..g(a.)", "column 13 of 'j=f(a)..g(a.)'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_CONTAINS(parsed(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST_HARNESS_MAIN
