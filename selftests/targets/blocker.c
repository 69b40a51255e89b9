// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: blocker CALL [first [LIBRARY]]
 *
 * Sleeps in one system call, inside a traced function, until a line arrives on
 * stdin. Then prints "ok" if the call gave what it would have given undisturbed.
 * A child does the waking, so that the process needs no second thread. With
 * "first" it has one, which is idle.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#include "selftests/targets/serve.h"

#define HOUR	  3600
#define BULK_SIZE (1 << 20)

static int pipe_ends[2], full_pipe[2], sockets[2], epoll;
static struct {
	unsigned int word;
	/* The sleeper has slept for at least this long when it is woken. */
	long long slept_ns;
} *shared;
static char bulk[BULK_SIZE];
static volatile sig_atomic_t nr_signals;
static sigset_t no_signals, wake_signal;
static pid_t sleeper;

static void on_signal(int number)
{
	nr_signals++;
}

static bool in_read(void)
{
	return read(pipe_ends[0], bulk, 2) == 1;
}

static bool in_poll(void)
{
	return poll(&(struct pollfd){ pipe_ends[0], POLLIN }, 1, HOUR * 1000) ==
	       1;
}

static bool in_ppoll(void)
{
	return ppoll(&(struct pollfd){ pipe_ends[0], POLLIN }, 1, NULL,
		     &no_signals) == 1;
}

static bool in_select(void)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(pipe_ends[0], &set);
	return select(pipe_ends[0] + 1, &set, NULL, NULL,
		      &(struct timeval){ HOUR }) == 1;
}

static bool in_epoll_wait(void)
{
	return epoll_wait(epoll, &(struct epoll_event){}, 1, HOUR * 1000) == 1;
}

static bool in_epoll_pwait(void)
{
	return epoll_pwait(epoll, &(struct epoll_event){}, 1, -1,
			   &no_signals) == -1 &&
	       errno == EINTR && nr_signals == 1;
}

static bool in_futex(void)
{
	return !syscall(SYS_futex, &shared->word, FUTEX_WAIT, 0,
			&(struct timespec){ HOUR });
}

static bool in_wait(void)
{
	int status;

	return wait(&status) > 0 && !status;
}

static bool in_sigsuspend(void)
{
	return sigsuspend(&no_signals) == -1 && nr_signals == 1;
}

static bool in_sigtimedwait(void)
{
	return sigtimedwait(&wake_signal, NULL, &(struct timespec){ HOUR }) ==
	       SIGUSR1;
}

static long long to_ns(const struct timespec *time)
{
	return time->tv_sec * 1000000000LL + time->tv_nsec;
}

/* A sleep that began afresh would have more time left than this. */
static bool in_nanosleep(void)
{
	struct timespec left;

	sigprocmask(SIG_UNBLOCK, &wake_signal, NULL);
	if (!nanosleep(&(struct timespec){ HOUR }, &left))
		return false;
	sigprocmask(SIG_BLOCK, &wake_signal, NULL);
	return nr_signals == 1 &&
	       to_ns(&left) + shared->slept_ns <= HOUR * 1000000000LL + 1000000;
}

static bool in_timed_recv(void)
{
	MUST(!setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO,
			 &(struct timeval){ HOUR }, sizeof(struct timeval)));
	return recv(sockets[0], bulk, 2, 0) == 1;
}

static bool in_recv_all(void)
{
	MUST(write(sockets[1], "", 1) == 1);
	return recv(sockets[0], bulk, 2, MSG_WAITALL) == 2;
}

static bool in_small_write(void)
{
	for (size_t done = 0; done < BULK_SIZE; done += PIPE_BUF)
		if (write(full_pipe[1], bulk + done, PIPE_BUF) != PIPE_BUF)
			return false;
	return true;
}

static bool in_large_write(void)
{
	return write(full_pipe[1], bulk, BULK_SIZE) == BULK_SIZE;
}

static bool in_large_send(void)
{
	return send(sockets[0], bulk, BULK_SIZE, MSG_NOSIGNAL) == BULK_SIZE;
}

static struct iovec halves[] = { { bulk, BULK_SIZE / 2 },
				 { bulk + BULK_SIZE / 2, BULK_SIZE / 2 } };

static bool in_large_sendmsg(void)
{
	struct msghdr message = { .msg_iov = halves, .msg_iovlen = 2 };

	return sendmsg(sockets[0], &message, 0) == BULK_SIZE;
}

static bool in_sendfile(void)
{
	int file = memfd_create("bulk", 0);
	off_t offset = 0;

	MUST(write(file, bulk, BULK_SIZE) == BULK_SIZE);
	return sendfile(sockets[0], file, &offset, BULK_SIZE) == BULK_SIZE &&
	       offset == BULK_SIZE;
}

static bool in_large_writev(void)
{
	return writev(full_pipe[1], halves, 2) == BULK_SIZE;
}

static void send_bytes(void)
{
	MUST(write(pipe_ends[1], "", 1) == 1 && write(sockets[1], "", 1) == 1);
}

static void send_signal(void)
{
	MUST(!kill(sleeper, SIGUSR1));
}

static void wake_futex(void)
{
	while (!syscall(SYS_futex, &shared->word, FUTEX_WAKE, 1))
		sched_yield();
}

static void drain_from(int fd)
{
	static char part[1 << 16];

	for (ssize_t done = 0, got; done < BULK_SIZE; done += got) {
		got = read(fd, part, sizeof(part));
		MUST(got > 0 && !memcmp(part, bulk + done, got));
	}
}

static void drain(void)
{
	drain_from(full_pipe[0]);
}

static void drain_socket(void)
{
	drain_from(sockets[1]);
}

#define CALL(name, waker) { #name, in_##name, waker }

static const struct call {
	const char *name;
	bool (*make)(void);
	void (*wake)(void);
} known_calls[] = {
	CALL(read, send_bytes),	       CALL(poll, send_bytes),
	CALL(ppoll, send_bytes),       CALL(select, send_bytes),
	CALL(epoll_wait, send_bytes),  CALL(epoll_pwait, send_signal),
	CALL(futex, wake_futex),       CALL(wait, send_bytes),
	CALL(sigsuspend, send_signal), CALL(sigtimedwait, send_signal),
	CALL(nanosleep, send_signal),  CALL(timed_recv, send_bytes),
	CALL(recv_all, send_bytes),    CALL(small_write, drain),
	CALL(large_write, drain),      CALL(large_send, drain_socket),
	CALL(large_writev, drain),     CALL(large_sendmsg, drain_socket),
	CALL(sendfile, drain_socket),  {},
};

/* The first line says that the sleeper sleeps, and the second to wake it. */
static void be_waker(const struct call *call)
{
	struct timespec start, now;
	char line[8];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	MUST(next_request(line, sizeof(line)));
	clock_gettime(CLOCK_MONOTONIC, &start);
	say_number(0);
	MUST(next_request(line, sizeof(line)));
	clock_gettime(CLOCK_MONOTONIC, &now);
	shared->slept_ns = to_ns(&now) - to_ns(&start);
	call->wake();
	_exit(0);
}

static void *idle(void *unused)
{
	for (;;)
		pause();
}

static void set_up(void)
{
	struct epoll_event readable = { .events = EPOLLIN };

	for (int i = 0; i < BULK_SIZE; i += 251)
		bulk[i] = (char)i;
	sleeper = getpid();
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	epoll = epoll_create1(0);
	MUST(shared != MAP_FAILED && !pipe(pipe_ends) && !pipe(full_pipe));
	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, pipe_ends[0], &readable));
	MUST(!sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal },
			NULL));
	sigaddset(&wake_signal, SIGUSR1);
	sigprocmask(SIG_SETMASK, &wake_signal, NULL);
}

TRACED static bool block(const struct call *call)
{
	return call->make();
}

static void sleep_and_exit(const struct call *call)
{
	sigset_t mask = {};

	printf("ready\n%d\n", gettid());
	fflush(stdout);
	MUST(block(call));
	sigprocmask(SIG_BLOCK, NULL, &mask);
	MUST(!memcmp(&mask, &wake_signal, sizeof(mask)));
	puts("ok");
	exit(0);
}

int main(int argc, char **argv)
{
	const struct call *call = known_calls;
	pthread_t thread;

	while (call->name && strcmp(call->name, argv[1]) != 0)
		call++;
	MUST(call->name);
	set_up();
	if (!fork())
		be_waker(call);
	if (argc > 3)
		MUST(dlopen(argv[3], RTLD_NOW));
	if (argc > 2)
		MUST(!pthread_create(&thread, NULL, idle, NULL));
	sleep_and_exit(call);
}
