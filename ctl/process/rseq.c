// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "ctl/process/rseq.h"

/*
 * Commit 411c1cf43039 of Linux 7.1 mends it. Late releases of 7.0 have that too,
 * but distributions number theirs as they like, and distrust only costs speed.
 */
bool rseq_is_broken_in(const char *machine, const char *release)
{
	char *end;
	unsigned long major = strtoul(release, &end, 10);
	unsigned long minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;

	/* A 32-bit process may be told "armv8l". */
	if (strcmp(machine, "aarch64") != 0 && strcmp(machine, "armv8l") != 0)
		return false;
	return (major == 6 && minor == 19) || (major == 7 && !minor);
}

bool rseq_is_broken(void)
{
	struct utsname kernel;

	return !uname(&kernel) &&
	       rseq_is_broken_in(kernel.machine, kernel.release);
}
