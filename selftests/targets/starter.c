// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: starter exit STATUS | raise SIGNAL | catch SIGNAL | show 0
 *
 * Makes traced calls from a constructor and from main(), and ends as told.
 */
#include <fcntl.h>
#include <signal.h>

#include "selftests/targets/work.h"

#define CAUGHT 42

long early_calls(void);

TRACED static void farewell(int number)
{
	calls(1);
	_exit(CAUGHT);
}

TRACED __attribute__((constructor)) static void program_constructor(void)
{
	calls(2);
}

/* What a program inherits, and a launcher could spoil. */
UNTRACED static void show_inheritance(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	while (fgets(line, sizeof(line), status))
		if (strstr(line, "Pnd:") || strstr(line, "SigBlk:") ||
		    strstr(line, "SigIgn:") || strstr(line, "TracerPid:"))
			fputs(line, stdout);
	fclose(status);
	for (int fd = 0; fd < 256; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("descriptor %d\n", fd);
	for (char **variable = environ; *variable; variable++)
		puts(*variable);
	printf("group %d\n", getpgrp());
}

int main(int argc, char **argv)
{
	int number = (int)strtol(argv[2], NULL, 10);

	MUST(early_calls() == 1);
	calls(3);
	if (!strcmp(argv[1], "raise"))
		raise(number);
	if (!strcmp(argv[1], "show"))
		show_inheritance();
	if (!strcmp(argv[1], "catch")) {
		signal(number, farewell);
		return serve((const struct request[]){ REQUEST(calls), {} });
	}
	return number;
}
