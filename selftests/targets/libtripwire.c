// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded into a tracer, this counts the calls by which it acts on a process,
 * and sends SIGKILL before call number $TRIPWIRE_STEP: to the process
 * $TRIPWIRE_VICTIM, or else to the tracer. With $TRIPWIRE_CALLER set, also to
 * the process that makes the call. A tracer that ends normally prints the count.
 *
 * With $TRIPWIRE_WRITES set, only writes to memory count. With $TRIPWIRE_SIGNAL,
 * the victim gets that signal at every step. With $TRIPWIRE_STOP, SIGSTOP is sent in
 * place of SIGKILL.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>

#include "selftests/targets/serve.h"

static atomic_long nr_steps;
static long fatal_step;
static pid_t victim;
static __typeof__(pwrite64) *next_pwrite;

UNTRACED static long setting(const char *name)
{
	return strtol(getenv(name) ?: "0", NULL, 10);
}

UNTRACED static void spare_child(void)
{
	fatal_step = 0;
}

UNTRACED __attribute__((constructor)) static void set_wire(void)
{
	fatal_step = setting("TRIPWIRE_STEP");
	victim = (pid_t)setting("TRIPWIRE_VICTIM") ?: getpid();
	next_pwrite = dlsym(RTLD_NEXT, "pwrite64");
	pthread_atfork(NULL, NULL, spare_child);
}

UNTRACED __attribute__((destructor)) static void tell_count(void)
{
	fprintf(stderr, "steps: %ld\n", (long)nr_steps);
}

UNTRACED static void step(bool is_write)
{
	if (!is_write && setting("TRIPWIRE_WRITES"))
		return;
	if (setting("TRIPWIRE_SIGNAL"))
		kill(victim, (int)setting("TRIPWIRE_SIGNAL"));
	if (++nr_steps != fatal_step)
		return;
	kill(victim, setting("TRIPWIRE_STOP") ? SIGSTOP : SIGKILL);
	if (setting("TRIPWIRE_CALLER"))
		kill(getpid(), SIGKILL);
}

UNTRACED long ptrace(int request, ...)
{
	void *address, *data;
	va_list args;
	pid_t pid;

	va_start(args, request);
	pid = va_arg(args, pid_t);
	address = va_arg(args, void *);
	data = va_arg(args, void *);
	va_end(args);
	step(false);
	return syscall(SYS_ptrace, request, pid, address, data);
}

UNTRACED int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *data;

	va_start(args, request);
	data = va_arg(args, void *);
	va_end(args);
	step(false);
	return (int)syscall(SYS_ioctl, fd, request, data);
}

UNTRACED ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	step(true);
	return next_pwrite(fd, buf, n, offset);
}
