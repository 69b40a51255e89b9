/* SPDX-License-Identifier: GPL-2.0-only */
/* Lets an object tell its own sled table. selftests/device/puppet.c listens. */
#ifndef XTRACE_SELFTESTS_TARGETS_PUPPET_H
#define XTRACE_SELFTESTS_TARGETS_PUPPET_H

#include <dlfcn.h>
#include <sys/stat.h>

#include "selftests/targets/detoured.h"
#include "selftests/targets/serve.h"

asm(DETOURED_TEXT(NR_LEAVES));

struct xray_sled {
	long address;
	long function;
	unsigned char kind;
	unsigned char rest[2 * sizeof(long) - 1];
};

#pragma GCC visibility push(hidden)
extern const struct xray_sled table_start[] asm("__start_xray_instr_map");
extern const struct xray_sled table_end[] asm("__stop_xray_instr_map");
extern const char detoured_text[];
#pragma GCC visibility pop

/* Says the inode, the base, the count and the sleds; returns 0. */
UNTRACED static inline long tell_table(long (*witness)(long))
{
	struct stat status;
	Dl_info info;

	MUST(dladdr(table_start, &info) && !stat(info.dli_fname, &status));
	printf("%llu\n%ld\n%td\n", (unsigned long long)status.st_ino,
	       (long)info.dli_fbase, table_end - table_start);
	for (const struct xray_sled *sled = table_start; sled < table_end;
	     sled++)
		printf("%ld\n%d\n%d\n", (long)&sled->address + sled->address,
		       sled->kind,
		       (long)&sled->function + sled->function == (long)witness);
	return 0;
}

/* Says the inode; returns where the functions without sleds are. */
UNTRACED static inline long tell_detoured(void)
{
	struct stat status;
	Dl_info info;

	MUST(dladdr(table_start, &info) && !stat(info.dli_fname, &status));
	printf("%llu\n", (unsigned long long)status.st_ino);
	return (long)detoured_text;
}

#endif
