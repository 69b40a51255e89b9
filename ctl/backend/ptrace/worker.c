// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ctl/backend/ptrace/thread.h"
#include "ctl/backend/ptrace/worker.h"
#include "ctl/util/units.h"

#define STACK_SIZE    (256 << 10)
#define REAP_INTERVAL (20 * NSEC_PER_MSEC)
/* Our threads may have died holding a lock that it needs, such as malloc's. */
#define ORPHAN_SECONDS 2

#define ORPHAN_SIGNAL SIGHUP
#define REAP_SIGNAL   SIGRTMIN

static __thread struct worker *self;

pid_t worker_tracer_pid(void)
{
	return self->tracer;
}

/* Not logged at once: a full stderr must not keep the target stopped. */
void worker_warn(char *text)
{
	vec_push(&self->warnings, text);
}

static void serve(struct worker *worker)
{
	/* Its naps are far shorter than the default slack. */
	prctl(PR_SET_TIMERSLACK, 1);

	for (;;) {
		if (sem_wait(&worker->asked))
			continue;
		if (!worker->job || worker->orphaned)
			break;
		worker->result = error_take(worker->job(worker->context));
		sem_post(&worker->answered);
	}
	worker->farewell(worker->farewell_context);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (signal == REAP_SIGNAL) {
		thread_reap(self->process, info->si_value.sival_int);
	} else if (info->si_pid == self->tracer && !self->orphaned) {
		self->orphaned = true;
		alarm(ORPHAN_SECONDS);
		sem_post(&self->asked);
	}
	errno = saved_errno;
}

static void take_signals(void)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	sigset_t wanted;

	sigaction(ORPHAN_SIGNAL, &action, NULL);
	sigaction(REAP_SIGNAL, &action, NULL);
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&wanted);
	sigaddset(&wanted, ORPHAN_SIGNAL);
	sigaddset(&wanted, REAP_SIGNAL);
	sigaddset(&wanted, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &wanted, NULL);
}

/* Opening its memory takes the same right as ptrace. */
static bool may_trace(const struct process *process)
{
	int dir __close = process_open_live_thread(process);
	int memory __close = dir < 0 ? -1 :
				       openat(dir, "mem", O_RDONLY | O_CLOEXEC);

	return memory >= 0;
}

static int serve_as_process(void *context)
{
	struct worker *worker = context;

	/* Keep clear of signals to our name and to our process group. */
	prctl(PR_SET_NAME, WORKER_NAME);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, ORPHAN_SIGNAL);
	if (getppid() != worker->tracer || !may_trace(worker->process))
		return EXIT_FAILURE;

	take_signals();
	worker->pid = getpid();
	serve(worker);
	return EXIT_SUCCESS;
}

static void *host(void *context)
{
	char stack[STACK_SIZE] __attribute__((aligned(16)));
	struct worker *worker = context;
	siginfo_t end = {};
	pid_t pid;

	self = worker;
	worker->tid = gettid();

	/* This returns when the process ends. worker_stop() reaps it. */
	pid = clone(serve_as_process, stack + sizeof(stack),
		    CLONE_VM | CLONE_FILES | CLONE_VFORK, worker);
	if (pid > 0)
		waitid(P_PID, pid, &end,
		       WEXITED | __WALL | (worker->pid ? WNOWAIT : 0));
	if (!worker->pid) {
		serve(worker);
	} else if (end.si_code != CLD_EXITED) {
		worker->killed = true;
		sem_post(&worker->answered);
	}
	return NULL;
}

int worker_start(struct worker *worker, const struct process *process,
		 worker_job_t *farewell, void *context)
{
	pthread_attr_t attributes;
	sigset_t all;
	int err;

	*worker = (struct worker){
		.process = process,
		.farewell = farewell,
		.farewell_context = context,
		.tracer = getpid(),
	};
	sem_init(&worker->asked, 0, 0);
	sem_init(&worker->answered, 0, 0);

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, 4UL * STACK_SIZE);
	err = pthread_create(&worker->thread, &attributes, host, worker);
	pthread_attr_destroy(&attributes);
	if (err)
		return fail(-err, "cannot start a thread: %s", strerror(err));
	return 0;
}

/*
 * An exec kills the other threads, and waits for their tracer to reap them. It
 * holds a lock meanwhile, on which the worker may be asleep in PTRACE_SEIZE.
 */
static void reap_dead_threads(const struct worker *worker)
{
	struct thread thread = { .process = worker->process };
	size_t count;
	pid_t *tids __free = NULL;

	if (process_threads(worker->process, &tids, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		thread.tid = tids[i];
		if (!worker->pid)
			thread_reap(worker->process, thread.tid);
		else if (thread_is_dead(&thread))
			sigqueue(worker->pid, REAP_SIGNAL,
				 (union sigval){ .sival_int = thread.tid });
	}
}

static bool await_answer(struct worker *worker)
{
	struct timespec deadline = deadline_in(REAP_INTERVAL);

	return !sem_clockwait(&worker->answered, CLOCK_MONOTONIC, &deadline);
}

int worker_run(struct worker *worker, worker_job_t *job, void *context)
{
	worker->job = job;
	worker->context = context;
	sem_post(&worker->asked);
	while (!worker->killed && !await_answer(worker))
		reap_dead_threads(worker);
	if (!worker->killed)
		return error_raise(&worker->result);
	return fail(
		-ECHILD,
		WORKER_NAME
		" was killed while it held process %d; run 'xtracectl detach %d'",
		worker->process->pid, worker->process->pid);
}

void worker_stop(struct worker *worker)
{
	worker->job = NULL;
	sem_post(&worker->asked);
	pthread_join(worker->thread, NULL);
	if (worker->pid)
		waitpid(worker->pid, NULL, __WALL);
	/* A thread can be joined a moment before it lets go of its tracees. */
	while (!worker->pid && !tgkill(getpid(), worker->tid, 0))
		usleep(10);
	sem_destroy(&worker->asked);
	sem_destroy(&worker->answered);

	vec_for_each(text, &worker->warnings) {
		pr_warn("%s", *text);
		free(*text);
	}
	vec_free(&worker->warnings);
}
