// SPDX-License-Identifier: GPL-2.0-only
/* Threads that run or sleep in known places. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <time.h>

#include "selftests/targets/serve.h"

#define INLINED	      static inline __attribute__((always_inline))
#define NSEC_PER_MSEC 1000000L
#define NAP_MS	      30

static pthread_mutex_t accounts[2] = { PTHREAD_MUTEX_INITIALIZER,
				       PTHREAD_MUTEX_INITIALIZER };
static pthread_rwlock_t tables[2] = { PTHREAD_RWLOCK_INITIALIZER,
				      PTHREAD_RWLOCK_INITIALIZER };
static pthread_barrier_t both_hold_one;
static _Atomic pid_t new_tid;

UNTRACED static long cpu_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 + time.tv_nsec / NSEC_PER_MSEC;
}

/* A guest's clock also runs while the host keeps it waiting, so count rounds too. */
UNTRACED static int is_due(long *rounds, long end)
{
	return --*rounds >= 0 || cpu_ms() < end;
}

/* All on one line, which the test finds by the function's result. */
#define GRIND()                          \
	for (int i = 0; i < 200000; i++) \
		OPAQUE(i);               \
	return __LINE__

INLINED long grind(void)
{
	GRIND();
}

TRACED static long mill(void)
{
	return grind();
}

/* Returns the line of the loop. */
TRACED static long burn(long ms)
{
	long line = 0;

	for (long end = cpu_ms() + ms; is_due(&ms, end);)
		line = mill();
	return line;
}

static volatile long handler_ms;

TRACED static void on_signal(int signal)
{
	handler_ms = burn(handler_ms);
}

TRACED static long burn_in_handler(long ms)
{
	handler_ms = ms;
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	return handler_ms;
}

TRACED static long burn_in_child(long unused)
{
	pid_t child = fork();

	if (!child) {
		serve_quietly((struct request[]){ REQUEST(burn), {} });
		_exit(0);
	}
	say_number(child);
	return waitpid(child, NULL, 0);
}

TRACED static long read_zeroes(long ms)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (long end = cpu_ms() + ms; is_due(&ms, end);)
		MUST(read(fd, buffer, sizeof(buffer)) > 0);
	return close(fd);
}

TRACED static long tiny(long value)
{
	OPAQUE(value);
	return value;
}

/* Most of this time is the tracer's. */
TRACED static long call_often(long ms)
{
	for (long end = cpu_ms() + ms; is_due(&ms, end);)
		for (int i = 0; i < 1000; i++)
			tiny(i);
	return 0;
}

UNTRACED static void await_sleep(pid_t tid)
{
	char path[64], text[256] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	while (!strstr(text, ") S ")) {
		int fd = open(path, O_RDONLY);

		usleep(1000);
		MUST(read(fd, text, sizeof(text) - 1) > 0);
		close(fd);
	}
}

/* Returns the thread's id once it has set new_tid and fallen asleep. */
UNTRACED static long start_sleeper(void *(*run)(void *), void *argument,
				   pthread_t *thread)
{
	new_tid = 0;
	MUST(!pthread_create(thread, NULL, run, argument));
	while (!new_tid)
		usleep(1000);
	await_sleep(new_tid);
	return new_tid;
}

TRACED static void take_account(long index)
{
	pthread_mutex_lock(&accounts[index]);
}

static pthread_t tellers[2];

TRACED static void *teller(void *first)
{
	take_account((long)first);
	new_tid = gettid();
	pthread_barrier_wait(&both_hold_one);
	take_account(!first);
	return NULL;
}

/* Call it for 0, then for 1. */
UNTRACED static long start_teller(long index)
{
	if (!index)
		pthread_barrier_init(&both_hold_one, NULL, 2);
	return start_sleeper(teller, (void *)index, &tellers[index]);
}

TRACED static void *joiner(void *unused)
{
	new_tid = gettid();
	pthread_join(tellers[0], NULL);
	return NULL;
}

UNTRACED static long start_joiner(long unused)
{
	return start_sleeper(joiner, NULL, &(pthread_t){ 0 });
}

TRACED static void *reader(void *table)
{
	new_tid = gettid();
	pthread_rwlock_rdlock(table);
	pthread_rwlock_unlock(table);
	return NULL;
}

static pthread_t reader_thread;

UNTRACED static long start_reader(long index)
{
	pthread_rwlock_wrlock(&tables[index]);
	return start_sleeper(reader, &tables[index], &reader_thread);
}

TRACED static long release_reader(long index)
{
	usleep(NAP_MS * 1000);
	pthread_rwlock_unlock(&tables[index]);
	return pthread_join(reader_thread, NULL);
}

TRACED static void *locker(void *unused)
{
	int fd = open("ledger", O_RDWR);

	new_tid = gettid();
	MUST(!flock(fd, LOCK_EX));
	close(fd);
	return NULL;
}

UNTRACED static long contend_for_file(long unused)
{
	int fd = open("ledger", O_RDWR | O_CREAT, 0600);
	pthread_t thread;
	long tid;

	MUST(!flock(fd, LOCK_EX));
	tid = start_sleeper(locker, NULL, &thread);
	usleep(NAP_MS * 1000);
	close(fd);
	pthread_join(thread, NULL);
	return tid;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(burn),
		REQUEST(burn_in_handler),
		REQUEST(burn_in_child),
		REQUEST(read_zeroes),
		REQUEST(call_often),
		REQUEST(start_teller),
		REQUEST(start_joiner),
		REQUEST(start_reader),
		REQUEST(release_reader),
		REQUEST(contend_for_file),
		{},
	};

	return serve(requests);
}
