// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <sys/eventfd.h>

#include "ctl/util/alarm.h"
#include "selftests/lib/harness.h"

TEST(it_rings_once_the_process_runs)
{
	int fd = eventfd(0, EFD_NONBLOCK);
	pid_t pid = fork();
	eventfd_t rings;
	clockid_t clock;
	timer_t timer;

	if (!pid) {
		raise(SIGSTOP);
		alarm(60);
		for (;;)
			;
	}
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	ASSERT_EQ(0, clock_getcpuclockid(pid, &clock));
	EXPECT_EQ(0, alarm_set(&timer, clock, fd));
	kill(pid, SIGCONT);
	WAIT_UNTIL(!eventfd_read(fd, &rings));
	EXPECT_EQ(1, rings);
	timer_delete(timer);

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	EXPECT_EQ(-EINVAL, alarm_set(&timer, clock, fd));
}

TEST_HARNESS_MAIN
