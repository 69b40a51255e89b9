// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "selftests/lib/dotnet.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"
#include "selftests/lib/check.h"

static struct process *start(const char *const wrapper[])
{
	struct process *shop;

	/* A program that is killed would leave its debugger's pipes in /tmp. */
	setenv("DOTNET_EnableDiagnostics_Debugger", "0", 1);
	setenv("DOTNET_EnableDiagnostics_IPC", "0", 1);
	shop = process_start(
		argv_join(wrapper, ARGV(target_path("dotnet/root/dotnet"),
					target_path("dotnet/Shop.dll"))));
	process_expect(shop, "ready");
	return shop;
}

struct process *shop_start_plain(void)
{
	return start(ARGV("env"));
}

struct process *shop_start(void)
{
	return start(ARGV("sh", "-c", "exec env $(\"$0\" flags dotnet) \"$@\"",
			  xtracectl_path()));
}

struct process *shop_run_argv(const char *const argv[])
{
	return start(argv_join(argv_join(ARGV(xtracectl_path()), argv),
			       ARGV("--backend", test_backend(), "--")));
}

long shop_ask(struct process *shop, const char *request, long number)
{
	return strtol(process_ask(shop, strf("%s %ld", request, number)), NULL,
		      10);
}
