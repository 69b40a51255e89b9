// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <unistd.h>

#include "ctl/binary/isa.h"
#include "ctl/process/dotnet_environment.h"
#include "ctl/util/log.h"
#include "ctl/util/path.h"
#include "trampolines/dotnet/mailbox.h"

#define PROFILER "lib/xtrace/" XTRACE_PROFILER_FILE

#define ENV_ENABLE "CORECLR_ENABLE_PROFILING"
#define ENV_GUID   "CORECLR_PROFILER"
#define ENV_PATH   "CORECLR_PROFILER_PATH"

int dotnet_check_machine(void)
{
	if (isa_native()->has_dotnet)
		return 0;
	return fail(
		-EOPNOTSUPP,
		".NET methods can be traced only on x86-64, and this is %s; native code with sleds can be traced in any process",
		isa_native()->name);
}

static char *find_profiler(void)
{
	char *path;

	if (dotnet_check_machine())
		return NULL;
	path = path_installed(PROFILER, R_OK);
	if (!path)
		fail(-EINVAL,
		     "cannot find the .NET profiler, " PROFILER
		     ", beside xtracectl; install it with 'make install'");
	return path;
}

char *dotnet_environment(void)
{
	char *path __free = find_profiler();

	if (path && !strpbrk(path, " \t\n"))
		return format(ENV_ENABLE "=1 " ENV_GUID "=" XTRACE_PROFILER_GUID
					 " " ENV_PATH "=%s",
			      path);
	if (path)
		fail(-EINVAL,
		     "the .NET profiler is '%s', which a shell would split at its spaces; install xtrace under another PREFIX",
		     path);
	return NULL;
}

int dotnet_environment_export(bool descendants)
{
	char *path __free = find_profiler(), pid[16];

	if (!path)
		return -EINVAL;
	snprintf(pid, sizeof(pid), "%d", getpid());
	/* This one would overrule ENV_PATH. */
	unsetenv(ENV_PATH "_64");
	if (setenv(ENV_ENABLE, "1", 1) ||
	    setenv(ENV_GUID, XTRACE_PROFILER_GUID, 1) ||
	    setenv(ENV_PATH, path, 1) ||
	    setenv(descendants ? XTRACE_ENV_ANCESTOR : XTRACE_ENV_PARENT, pid,
		   1))
		out_of_memory();
	return 0;
}
