// SPDX-License-Identifier: GPL-2.0-or-later
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "ctl/util/log.h"
#include "ctl/util/loop.h"

/* A watch that stays ready must not keep the caller from its own work. */
#define MAX_SERVED 16

int loop_open(struct loop *loop)
{
	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	return loop->epoll < 0 ? fail_errno("cannot create an event loop") : 0;
}

void loop_close(struct loop *loop)
{
	close(loop->epoll);
}

/* Edge-triggered: a ring stays readable until the caller drains it. */
int loop_add(struct loop *loop, struct watch *watch)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .ptr = watch } };

	if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, &event))
		return fail_errno("cannot watch a descriptor");
	return 0;
}

void loop_remove(struct loop *loop, struct watch *watch)
{
	epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
}

void loop_usual_signals(sigset_t *mask)
{
	static const int usual[] = { SIGHUP,  SIGINT,  SIGTERM,
				     SIGQUIT, SIGPIPE, SIGXFSZ,
				     SIGUSR1, SIGUSR2, SIGTSTP };

	sigemptyset(mask);
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		sigaddset(mask, usual[i]);
}

int loop_add_signals(struct loop *loop, struct watch *watch,
		     const sigset_t *mask, sigset_t *old_mask)
{
	sigprocmask(SIG_BLOCK, mask, old_mask);
	watch->fd = signalfd(-1, mask, SFD_NONBLOCK | SFD_CLOEXEC);
	if (watch->fd < 0)
		return fail_errno("cannot watch for signals");
	return loop_add(loop, watch);
}

bool loop_wait(struct loop *loop, u64 timeout_ns)
{
	struct timespec timeout = { (time_t)(timeout_ns / NSEC_PER_SEC),
				    (long)(timeout_ns % NSEC_PER_SEC) };
	struct pollfd any = { .fd = loop->epoll, .events = POLLIN };
	struct epoll_event event;

	if (ppoll(&any, 1, &timeout, NULL) <= 0)
		return false;
	/* One at a time, as serving one may free another. */
	for (int i = 0; i < MAX_SERVED; i++) {
		struct watch *watch;

		if (epoll_wait(loop->epoll, &event, 1, 0) != 1)
			return false;
		watch = event.data.ptr;
		if (watch->ready)
			watch->ready(watch);
	}
	return true;
}
