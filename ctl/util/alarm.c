// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "ctl/util/alarm.h"

static void ring(int signal, siginfo_t *info, void *context)
{
	int saved = errno;

	if (info->si_code == SI_TIMER)
		eventfd_write(info->si_value.sival_int, 1);
	errno = saved;
}

static void take_signal(void)
{
	struct sigaction action = { .sa_sigaction = ring,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	sigset_t mask;

	sigaction(SIGVTALRM, &action, NULL);
	sigemptyset(&mask);
	sigaddset(&mask, SIGVTALRM);
	pthread_sigmask(SIG_UNBLOCK, &mask, NULL);
}

int alarm_set(timer_t *timer, clockid_t cpu_clock, int eventfd)
{
	const struct itimerspec at_once = { .it_value.tv_nsec = 1 };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGVTALRM,
				  .sigev_value.sival_int = eventfd };
	int err;

	/* Older C libraries lack the name sigev_notify_thread_id. */
	event._sigev_un._tid = gettid();
	take_signal();
	if (timer_create(cpu_clock, &event, timer))
		return -errno;
	if (!timer_settime(*timer, 0, &at_once, NULL))
		return 0;
	err = -errno;
	timer_delete(*timer);
	return err;
}
