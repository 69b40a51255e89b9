// SPDX-License-Identifier: GPL-2.0-only
/* The text of --capture and --span, compiled against this program's own types. */
#include "ctl/record/options/table.h"
#include "ctl/util/error.h"
#include "selftests/fuzz/fuzz.h"

static struct image *image;
static u32 function;

/* Not static, so that it keeps its parameters. */
int compile_all(const struct record_options *options, struct image *in,
		u32 index);

__attribute__((noinline)) int compile_all(const struct record_options *options,
					  struct image *in, u32 index)
{
	struct compiled compiled;
	int count = 0;

	vec_for_each(spec, &options->captures)
		vec_for_each(expression, &spec->expressions) {
			const struct fetch_path *path = &compiled.fetch.value;

			if (error_take(expression_compile(spec, expression, in,
							  index, &compiled))
				    .code)
				continue;
			assert(path->nr_loads <= FETCH_MAX_LOADS);
			assert(path->width && path->shift + path->width <= 64);
			assert(path->source < FETCH_REGISTER_BYTES ||
			       (path->source == FETCH_STACK && path->nr_loads));
			assert(compiled.fetch.text_limit <= FETCH_MAX_TEXT);
			count++;
		}
	return count;
}

void fuzz_set_up(void)
{
	static const char *const seeds[] = {
		"f(arg0, retval, str(*(arg7 + 0x10), u32(arg1)))",
		"f(options->captures.items[1].function, in->isa->abi->dwarf_integers[2])",
		"job=a::b(in->functions->is_weak)..c:d(s8(*arg0 - 1))",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_add_seed(seeds[i], strlen(seeds[i]));
	assert(!image_open_path("/proc/self/exe", &image));
	image_find_all_functions(image);
	while (!image_function_matches(image, function, "compile_all")) {
		function++;
		assert(function < image->nr_functions);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text __free = must_alloc(strndup((const char *)data, size));

	for_each_option(row, FOR_RULES) {
		struct record_options options;

		if (strcmp(row->name, "capture") != 0 &&
		    strcmp(row->name, "span") != 0)
			continue;
		record_options_init(&options);
		if (!error_take(option_set(&options, row, NULL, text)).code) {
			compile_all(&options, image, function);
			compile_all(&options, image, NO_FUNCTION);
		}
		record_options_release(&options);
	}
	return 0;
}
