// SPDX-License-Identifier: GPL-2.0-only
/*
 * Real Lua, with every function traced. The counts follow from the script, so
 * they are the same on each architecture.
 */
#include "selftests/lib/hazard.h"

static const char script[] =
	"io.stdout:setvbuf('line') print('ready') io.read()\n"
	"local sum, words = 0, {}\n"
	"for i = 1, 300 do sum = sum + string.byte(string.char(i % 100)) end\n"
	"for i = 1, 20 do assert(not pcall(error)) end\n"
	"for i = 1, 50 do words[i] = string.format('%02d', i * 37 % 50) end\n"
	"table.sort(words)\n"
	"local count = coroutine.wrap(function()\n"
	"  for i = 1, 10 do coroutine.yield(i) end end)\n"
	"for i = 1, 10 do sum = sum + count() end\n"
	"print(sum, words[1], words[50]) io.read()\n";

/* An error or a yield is a longjmp, which unwinds the calls in between. */
static const struct {
	const char *function;
	size_t entered;
	size_t unwound;
} expected[] = {
	{ "str_char", 300, 0 },
	{ "str_byte", 300, 0 },
	{ "str_format", 50, 0 },
	{ "luaL_checkinteger", 350, 0 },
	{ "luaB_pcall", 20, 0 },
	{ "luaB_assert", 20, 0 },
	{ "luaG_errormsg", 20, 20 },
	{ "luaD_throw", 30, 30 },
	{ "lua_resume", 10, 0 },
	{ "lua_yieldk", 10, 10 },
	{ "sort", 1, 0 },
	{ "lua_compare", 253, 0 },
};

TEST_BOTH_PROTOCOLS(lua_is_counted_exactly)
{
	struct process *lua = served_await(process_start(
		ARGV(build_path("programs/lua-sleds"), "-e", script)));
	struct process *tracer = attach_start(lua->pid, "--buffer-size", "8M");
	struct seen_trace *trace;

	EXPECT_EQ(protocol, protocol_in_use(lua->pid));
	EXPECT_STREQ("14905\t00\t49", process_ask(lua, "go"));
	detach_cleanly(tracer, lua->pid);
	EXPECT_EQ(0, process_wait(lua));

	trace = trace_load_whole("xtrace.data");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const char *name = expected[i].function;

		EXPECT_EQ(expected[i].entered,
			  count_entries(trace, name, lua->pid))
		TH_LOG("calls of %s", name);
		EXPECT_EQ(expected[i].unwound,
			  count_calls(trace, name, CALL_UNWOUND))
		TH_LOG("unwound calls of %s", name);
	}
}

TEST_HARNESS_MAIN
