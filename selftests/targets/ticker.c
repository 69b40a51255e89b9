// SPDX-License-Identifier: GPL-2.0-only
/*
 * Computes while a timer ticks every millisecond and a child queues numbered
 * signals. The handlers are traced, and run on an alternate stack.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "selftests/targets/work.h"

#define TICK_NS		1000000
#define MAX_QUEUED	32
#define TICK_SIGNAL	SIGALRM
#define NUMBERED_SIGNAL SIGRTMIN

static struct {
	atomic_long sent, received;
	atomic_bool stopping;
} *shared;
static char signal_stack[1 << 17];
static atomic_long nr_ticks;
static timer_t timer;
static pid_t sender;

LOGGED void tick(long number)
{
	OPAQUE(number);
}

UNTRACED static void on_signal(int number, siginfo_t *info, void *context)
{
	char *frame = __builtin_frame_address(0);

	MUST(frame > signal_stack &&
	     frame < signal_stack + sizeof(signal_stack));
	if (number == TICK_SIGNAL) {
		MUST(info->si_code == SI_TIMER);
		tick(nr_ticks++);
		return;
	}
	MUST(info->si_code == SI_QUEUE && info->si_pid == sender);
	MUST(info->si_value.sival_int == shared->received);
	shared->received++;
}

UNTRACED static void send_signals(pid_t parent, long interval_us)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (!shared->stopping) {
		union sigval value = { .sival_int = (int)shared->sent };

		if (shared->sent - shared->received < MAX_QUEUED &&
		    !sigqueue(parent, NUMBERED_SIGNAL, value))
			shared->sent++;
		/* This one is dropped at once, unless a tracer is attached. */
		kill(parent, SIGWINCH);
		usleep(interval_us);
	}
	_exit(0);
}

UNTRACED static void mask_signals(int how)
{
	sigset_t set = {};

	sigaddset(&set, TICK_SIGNAL);
	sigaddset(&set, NUMBERED_SIGNAL);
	MUST(!pthread_sigmask(how, &set, NULL));
}

UNTRACED static long start_signals(long interval_us)
{
	struct itimerspec period = { { 0, TICK_NS }, { 0, TICK_NS } };
	pid_t self = getpid();

	mask_signals(SIG_BLOCK);
	sender = fork();
	if (!sender)
		send_signals(self, interval_us);
	mask_signals(SIG_UNBLOCK);
	MUST(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
	MUST(!timer_settime(timer, 0, &period, NULL));
	return 0;
}

/* Returns how many numbered signals never came. */
UNTRACED static long stop_signals(long unused)
{
	shared->stopping = true;
	MUST(waitpid(sender, NULL, 0) == sender && !timer_delete(timer));
	return shared->sent - shared->received;
}

/* Returns the count of ticks so far, once @more have come. */
UNTRACED static long ticks(long more)
{
	long goal = nr_ticks + more;

	while (nr_ticks < goal)
		usleep(TICK_NS / 1000);
	return nr_ticks;
}

/* Any stop that is not made good ends this call with EINTR. */
UNTRACED static void *wait_for_ever(void *unused)
{
	MUST(epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, -1) > 0);
	return NULL;
}

UNTRACED static long start_waiter(long unused)
{
	pthread_t thread;

	mask_signals(SIG_BLOCK);
	MUST(!pthread_create(&thread, NULL, wait_for_ever, NULL));
	mask_signals(SIG_UNBLOCK);
	return 0;
}

/* Keeps busy, mostly outside the kernel, until the next request comes. */
UNTRACED static long compute(long unused)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	say_number(0);
	while (poll(&input, 1, 0) <= 0) {
		double sum = 0;

		for (long i = 0; i < 20000; i++) {
			OPAQUE(i);
			sum += (double)i;
		}
		MUST(sum == 199990000);
		calls(2);
	}
	return 0;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(calls),
		REQUEST(start_signals),
		REQUEST(stop_signals),
		REQUEST(ticks),
		REQUEST(start_waiter),
		REQUEST(compute),
		{},
	};
	struct sigaction action = {
		.sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
	};
	stack_t stack = { signal_stack, 0, sizeof(signal_stack) };

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	MUST(shared != MAP_FAILED && !sigaltstack(&stack, NULL));
	MUST(!sigaction(TICK_SIGNAL, &action, NULL));
	MUST(!sigaction(NUMBERED_SIGNAL, &action, NULL));
	return serve(requests);
}
