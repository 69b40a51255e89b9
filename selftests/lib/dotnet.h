/* SPDX-License-Identifier: GPL-2.0-only */
/* Starting selftests/dotnet's program. */
#ifndef XTRACE_SELFTESTS_LIB_DOTNET_H
#define XTRACE_SELFTESTS_LIB_DOTNET_H

#include "selftests/lib/process.h"

/* These return once it is ready: without the profiler, and with it. */
struct process *shop_start_plain(void);
struct process *shop_start(void);

/* shop_run("-f", "Shop.*") starts it under "xtracectl run --dotnet". */
#define shop_run(...) shop_run_argv(ARGV("run", "--dotnet", ##__VA_ARGS__))
struct process *shop_run_argv(const char *const argv[]);

long shop_ask(struct process *shop, const char *request, long number);

#endif
