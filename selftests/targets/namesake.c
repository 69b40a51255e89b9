// SPDX-License-Identifier: GPL-2.0-only
/* Functions with several names, and a process with several. Obeys lines on stdin. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

static volatile int sink;

KEPT void __impl_release(void)
{
	sink++;
}

void release(void) __attribute__((alias("__impl_release")));
void release_everything(void) __attribute__((alias("__impl_release")));
void rel(void) __attribute__((weak, alias("__impl_release")));

KEPT static void add_slowly(void)
{
	sink += 2;
}

KEPT static void add_quickly(void)
{
	sink += 3;
}

KEPT static void *choose_add(void)
{
	return sink ? add_slowly : add_quickly;
}

void add(void) __attribute__((ifunc("choose_add")));

/* Where libc's @symbol really leads, as linked. */
static void print_place(const char *symbol)
{
	char *address = dlsym(RTLD_DEFAULT, symbol);
	Dl_info libc;

	dladdr(dlsym(RTLD_DEFAULT, "malloc"), &libc);
	printf("%lx\n", (unsigned long)(address - (char *)libc.dli_fbase));
}

static void start_worker(void)
{
	pid_t pid = fork();

	if (pid) {
		printf("%d\n", pid);
		return;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pause();
}

static void leave_zombie(const char *name)
{
	pid_t pid = fork();
	siginfo_t info;

	if (!pid)
		_exit(prctl(PR_SET_NAME, name));
	waitid(P_PID, pid, &info, WEXITED | WNOWAIT);
	printf("%d\n", pid);
}

int main(int argc, char **argv)
{
	char line[256];

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		char *command = strtok(line, " \n"), *rest = strtok(NULL, "\n");

		if (!strcmp(command, "where")) {
			print_place(rest);
		} else if (!strcmp(command, "worker")) {
			start_worker();
		} else if (!strcmp(command, "zombie")) {
			leave_zombie(rest);
		} else if (!strcmp(command, "comm")) {
			printf("%d\n", prctl(PR_SET_NAME, rest));
		} else if (!strcmp(command, "title")) {
			strncpy(argv[0], rest, strlen(argv[0]));
			puts("0");
		} else if (!strcmp(command, "search")) {
			printf("%d\n", !!strstr(argv[0], rest));
		} else {
			release();
			add();
			puts("0");
		}
	}
	return 0;
}
