// SPDX-License-Identifier: GPL-2.0-only
/*
 * The target of the tests that use /dev/xtrace directly. It counts its calls of
 * witness(), checks what it computes, and does on request whatever a process can
 * do to a tracer. Its argument is the path of libpuppet.so.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "selftests/targets/puppet.h"

#define NR_SPINNERS 3
#define BURST	    20
#define ROAMED_SIZE (512 << 10)
#define TICK_US	    20000
#define WRITE_SIZE  (1 << 20)

static pthread_t spinners[NR_SPINNERS];
static atomic_long nr_witnessed;
static atomic_bool stopping;
static bool using_detoured;
static pthread_t writer;
static int writers_pipe[2];
static char **arguments;
static void *library;

TRACED static long witness(long value)
{
	OPAQUE(value);
	return value + 3;
}

TRACED static long bystander(long value)
{
	OPAQUE(value);
	return value + 5;
}

__attribute__((noinline)) static long relay(long value)
{
	__attribute__((musttail)) return bystander(value + 1);
}

UNTRACED static const void *detoured(long index)
{
	return detoured_text + index * DETOURED_SIZE;
}

UNTRACED static void call_leaf(long index, long value)
{
	long (*leaf)(long) = detoured(index);

	MUST(leaf(value) == value + DETOURED_ADDEND);
}

UNTRACED static long call_leaves(long count)
{
	for (long i = 0; i < count * NR_LEAVES; i++)
		call_leaf(i % NR_LEAVES, i);
	return count;
}

/* Through the relay to the first leaf. */
UNTRACED static long call_relay(long value)
{
	long (*function)(long, const void *) = detoured(DETOURED_RELAY);

	return function(value, detoured(0));
}

/* From now on the first leaf is called with witness(), and others in a burst. */
UNTRACED static long use_detoured(long unused)
{
	using_detoured = true;
	return tell_detoured();
}

UNTRACED static long calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(witness(i) == i + 3);
	for (long i = 0; i < count && using_detoured; i++)
		call_leaf(0, i);
	nr_witnessed += count;
	return count;
}

UNTRACED static void *burst(void *unused)
{
	for (long i = 0; i < BURST; i++)
		MUST(relay(i) == i + 6);
	for (long i = 0; i < BURST && using_detoured; i++)
		call_leaf(1 + (i % 2 ? i / 2 % 4 :
				       (nr_witnessed + i) % (NR_LEAVES - 1)),
			  i);
	calls(BURST);
	return NULL;
}

UNTRACED static long witnessed(long unused)
{
	return nr_witnessed;
}

UNTRACED static void *spin(void *rest_us)
{
	while (!stopping) {
		burst(NULL);
		if (rest_us)
			usleep((long)rest_us);
	}
	return NULL;
}

UNTRACED static void on_tick(int signal)
{
	calls(1);
}

/* Ticks go to the spinners, so none is left to come once they have stopped. */
UNTRACED static void set_ticking(bool on)
{
	struct timeval period = { .tv_usec = on ? TICK_US : 0 };
	sigset_t ticks;

	sigemptyset(&ticks);
	sigaddset(&ticks, SIGALRM);
	MUST(!pthread_sigmask(on ? SIG_BLOCK : SIG_UNBLOCK, &ticks, NULL));
	MUST(!setitimer(ITIMER_REAL, &(struct itimerval){ period, period },
			NULL));
}

UNTRACED static long start_spinning(long rest_us)
{
	stopping = false;
	signal(SIGALRM, on_tick);
	for (int i = 0; i < NR_SPINNERS; i++)
		MUST(!pthread_create(&spinners[i], NULL, spin,
				     (void *)rest_us));
	set_ticking(true);
	return 0;
}

UNTRACED static long stop_spinning(long unused)
{
	set_ticking(false);
	stopping = true;
	for (int i = 0; i < NR_SPINNERS; i++)
		MUST(!pthread_join(spinners[i], NULL));
	return nr_witnessed;
}

UNTRACED static long run_thread(long unused)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, burst, NULL));
	return pthread_join(thread, NULL);
}

UNTRACED static long reap(pid_t child)
{
	int status;

	MUST(child > 0 && waitpid(child, &status, 0) == child && !status);
	return child;
}

UNTRACED static long run_child(long unused)
{
	pid_t child = fork();

	if (!child) {
		burst(NULL);
		_exit(0);
	}
	return reap(child);
}

/* It lives as long as we do. */
UNTRACED static long leave_child(long unused)
{
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(pause());
	}
	return child;
}

/* Returns what was there. */
UNTRACED static long overwrite(long address)
{
	return atomic_exchange((atomic_int *)address, -1);
}

UNTRACED static long map_page(long unused)
{
	return (long)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			  0);
}

UNTRACED static long unmap_page(long address)
{
	return munmap((void *)address, 1);
}

/* Any use of the new page would be fatal. */
UNTRACED static long cover_page(long address)
{
	return mmap((void *)address, 1, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		    0) == MAP_FAILED;
}

UNTRACED static long move_page(long address)
{
	return mremap((void *)address, 1, 1, MREMAP_MAYMOVE | MREMAP_FIXED,
		      map_page(0)) == MAP_FAILED;
}

UNTRACED static void *roam(void *rings)
{
	for (size_t at = 0; !stopping; at = (at + getpagesize()) % ROAMED_SIZE)
		(void)((volatile char *)rings)[at];
	return NULL;
}

/* As writers may that wake late, touch @rings at any moment; 0 ends that. */
UNTRACED static long haunt(long rings)
{
	stopping = !rings;
	return rings ? pthread_create(spinners, NULL, roam, (void *)rings) :
		       pthread_join(spinners[0], NULL);
}

/* The child must find zeroes. */
UNTRACED static long child_overwrites(long address)
{
	pid_t child = fork();

	if (!child)
		_exit(!!overwrite(address));
	return !reap(child);
}

UNTRACED static long run_vfork_child(long unused)
{
	pid_t child = vfork();

	if (!child)
		_exit(0);
	return reap(child);
}

/* The new program says "ready". */
UNTRACED static long exec(long unused)
{
	set_ticking(false);
	return execv(arguments[0], arguments);
}

UNTRACED static long load_and_call(const char *name)
{
	long (*tell)(long);

	library = dlopen(arguments[1], RTLD_NOW);
	MUST(library);
	tell = dlsym(library, name);
	return tell(0);
}

UNTRACED static long load(long unused)
{
	return load_and_call("library_table");
}

UNTRACED static long load_detoured(long unused)
{
	return load_and_call("library_detoured");
}

UNTRACED static long call_library(long count)
{
	long (*call)(long) = dlsym(library, "library_calls");

	return call(count);
}

UNTRACED static long unload(long unused)
{
	return dlclose(library);
}

UNTRACED static long rseq_offset(long unused)
{
	return __rseq_offset;
}

UNTRACED static long tid_offset(long unused)
{
	char *tid;

	MUST(!prctl(PR_GET_TID_ADDRESS, &tid));
	return tid - (char *)__builtin_thread_pointer();
}

UNTRACED static long describe(long unused)
{
	printf("%ld\n%ld\n", rseq_offset(0), tid_offset(0));
	return tell_table(witness);
}

UNTRACED static void *write_at_once(void *unused)
{
	static const char bytes[WRITE_SIZE];
	sigset_t all;
	long written;

	sigfillset(&all);
	MUST(!pthread_sigmask(SIG_BLOCK, &all, NULL));
	written = write(writers_pipe[1], bytes, sizeof(bytes));
	close(writers_pipe[1]);
	return (void *)written;
}

/* Leaves a thread in the middle of a write(), and returns its size. */
UNTRACED static long start_writing(long unused)
{
	int queued = 0;

	MUST(!pipe(writers_pipe));
	MUST(!pthread_create(&writer, NULL, write_at_once, NULL));
	while (queued < fcntl(writers_pipe[0], F_GETPIPE_SZ)) {
		usleep(1000);
		MUST(!ioctl(writers_pipe[0], FIONREAD, &queued));
	}
	return WRITE_SIZE;
}

/* Returns what that call returned. */
UNTRACED static long finish_writing(long unused)
{
	char bytes[4096];
	void *written;

	while (read(writers_pipe[0], bytes, sizeof(bytes)) > 0)
		;
	MUST(!pthread_join(writer, &written));
	return (long)written;
}

UNTRACED static long pin(long cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	return sched_setaffinity(0, sizeof(one), &one);
}

/* Maps the program once more, as code, with these MAP_* flags. */
UNTRACED static long map_program(long flags)
{
	int fd = open(arguments[0], O_RDONLY);

	return (long)mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC,
			  flags, fd, 0);
}

UNTRACED static long map_anonymous_code(long address)
{
	return (long)mmap((void *)address, getpagesize(), PROT_READ | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			  0);
}

UNTRACED static long allocate(long size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

UNTRACED static long data_address(long unused)
{
	return (long)&arguments;
}

UNTRACED static long thread_pointer(long unused)
{
	return (long)__builtin_thread_pointer();
}

UNTRACED static long set_dumpable(long dumpable)
{
	return prctl(PR_SET_DUMPABLE, dumpable);
}

UNTRACED static long allow_any_tracer(long unused)
{
	return prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

/* Hidden, or xtracectl might refuse us for fear of it. */
UNTRACED static long forbid_counter(long unused)
{
	static volatile int option = PR_SET_TSC;

	return prctl(option, PR_TSC_SIGSEGV);
}

UNTRACED static long lock_future(long unused)
{
	return mlockall(MCL_FUTURE);
}

static long hand_over(long unused);

static const struct request requests[] = {
	REQUEST(describe),
	REQUEST(rseq_offset),
	REQUEST(tid_offset),
	REQUEST(calls),
	REQUEST(use_detoured),
	REQUEST(load_detoured),
	REQUEST(call_leaves),
	REQUEST(call_relay),
	REQUEST(start_writing),
	REQUEST(finish_writing),
	REQUEST(witnessed),
	REQUEST(start_spinning),
	REQUEST(stop_spinning),
	REQUEST(run_thread),
	REQUEST(run_child),
	REQUEST(run_vfork_child),
	REQUEST(exec),
	REQUEST(load),
	REQUEST(call_library),
	REQUEST(unload),
	REQUEST(pin),
	REQUEST(map_program),
	REQUEST(allocate),
	REQUEST(map_anonymous_code),
	REQUEST(data_address),
	REQUEST(thread_pointer),
	REQUEST(set_dumpable),
	REQUEST(allow_any_tracer),
	REQUEST(forbid_counter),
	REQUEST(lock_future),
	REQUEST(leave_child),
	REQUEST(overwrite),
	REQUEST(map_page),
	REQUEST(unmap_page),
	REQUEST(cover_page),
	REQUEST(move_page),
	REQUEST(haunt),
	REQUEST(child_overwrites),
	REQUEST(hand_over),
	{},
};

UNTRACED static void *take_over(void *first)
{
	MUST(!pthread_join((pthread_t)first, NULL));
	say_number(gettid());
	exit(serve_quietly(requests));
}

/* The first thread leaves. The one that goes on serving answers with its id. */
UNTRACED static long hand_over(long unused)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, take_over, (void *)pthread_self()));
	pthread_exit(NULL);
}

UNTRACED int main(int argc, char **argv)
{
	arguments = argv;
	return serve(requests);
}
