// SPDX-License-Identifier: GPL-2.0-only
/* The strings that describe a function: its symbol and its signature. */
#include "ctl/binary/filter.h"
#include "ctl/binary/signature.h"
#include "ctl/util/demangle.h"
#include "selftests/fuzz/fuzz.h"

void fuzz_set_up(void)
{
	static const char *const seeds[] = {
		"_ZNK4shop3BoxIiEltB5cxx11IlEEvT_.isra.0",
		"_ZN26_$LT$T$u20$as$u20$a..B$GT$1f17h0123456789abcdefE",
		"_RINvCs1234_4shop3maxFG_RL0_hEuE",
		"A0:1:T{1:ai0,32;1:b[f128,64;c64,8;))1:e1:Eeu3,5;1:X1;)1:w1:WI0,128;.",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_add_seed(seeds[i], strlen(seeds[i]));
}

static void check_text(char *text)
{
	assert(!text || !strpbrk(text, "\n\033"));
	free(text);
}

static void show_values(const char *signature, size_t size)
{
	struct event_data *data = xmalloc(sizeof(*data) + size);

	data->size = size;
	memset(data->bytes, 0xfe, size);
	check_text(signature_arguments_text("arm", signature, data));
	check_text(signature_result_text("arm", signature, data));
	json_decref(signature_arguments_json(signature, data));
	json_decref(signature_result_json(signature, data));
	free(data);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = must_alloc(strndup((const char *)data, size));
	char *name = demangle(text);

	assert(glob_matches_function(name, name, text));
	glob_matches_function("a*::b", name, text);
	show_values(text, 1 * sizeof(u64));
	show_values(text, 14 * sizeof(u64));
	free(name);
	free(text);
	return 0;
}
