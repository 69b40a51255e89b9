// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The thread that serves the mailbox. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "trampolines/dotnet/profiler.h"

#define DORMANT_LOOK_MS 50
#define TRACED_LOOK_MS	10
/* One order is often followed by another. */
#define ALERT_LOOK_MS 2
#define ALERT_MS      500
/* How long a program that a tracer started waits for it, at any one step. */
#define HOLD_LIMIT_MS 20000
#define STOP_LIMIT_MS 2000

/* Held over all work, so that no module is unloaded in the middle of it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

static struct xtrace_order order;
static uint64_t alert_until_ms;
static bool is_attached;
static bool is_stopped;
static pid_t launcher;

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static struct timespec time_after(unsigned int ms)
{
	uint64_t end = now_ms() + ms;

	return (struct timespec){ (time_t)(end / 1000),
				  (long)(end % 1000) * 1000000 };
}

static void wait_for(pthread_cond_t *condition, unsigned int ms)
{
	struct timespec until = time_after(ms);

	pthread_cond_clockwait(condition, &lock, CLOCK_MONOTONIC, &until);
}

/* The core library loads first, before the runtime can compile anything. */
static bool is_wanted(const struct module *module)
{
	return modules_first()->next &&
	       (!module->is_framework || order.with_framework);
}

static void list_modules(void)
{
	for (struct module *module = modules_first(); module;
	     module = module->next)
		if (!module->is_tried && is_wanted(module))
			module_list(module);
}

static void look(void)
{
	uint8_t asked = LOAD(xtrace_mailbox.asked);

	if (asked != xtrace_mailbox.answered) {
		order = xtrace_mailbox.order;
		is_attached = order.write_call && gate_is_open();
		list_modules();
		switch_methods(is_attached ? &order : NULL);
		STORE(xtrace_mailbox.answered, asked);
		alert_until_ms = now_ms() + ALERT_MS;
	} else if (is_attached && !gate_is_open()) {
		is_attached = false;
		xtrace_mailbox.holds_loads = false;
		switch_methods(NULL);
	} else if (is_attached) {
		list_modules();
	}
}

static unsigned int time_to_next_look(void)
{
	if (now_ms() < alert_until_ms)
		return ALERT_LOOK_MS;
	return is_attached ? TRACED_LOOK_MS : DORMANT_LOOK_MS;
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "xtrace");
	pthread_mutex_lock(&lock);
	while (!LOAD(is_stopped)) {
		look();
		pthread_cond_broadcast(&progress);
		wait_for(&news, time_to_next_look());
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

/* Wait a little for the tracer that started us. False once that is no use. */
static bool hold(uint64_t since_ms)
{
	if (!xtrace_mailbox.holds_loads)
		return false;
	pthread_cond_signal(&news);
	wait_for(&progress, TRACED_LOOK_MS);
	if (now_ms() - since_ms > HOLD_LIMIT_MS ||
	    (kill(launcher, 0) && errno == ESRCH))
		xtrace_mailbox.holds_loads = false;
	return true;
}

static pid_t pid_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? (pid_t)strtol(text, NULL, 10) : 0;
}

static void await_launcher(void)
{
	uint64_t since_ms = now_ms();

	launcher = pid_in(XTRACE_ENV_PARENT) == getppid() ?
			   getppid() :
			   pid_in(XTRACE_ENV_ANCESTOR);
	pthread_mutex_lock(&lock);
	xtrace_mailbox.holds_loads = launcher > 0;
	while (!is_attached && hold(since_ms))
		continue;
	pthread_mutex_unlock(&lock);
}

bool worker_start(void)
{
	sigset_t all, old;
	pthread_t thread;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&thread, NULL, serve, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		return false;
	pthread_detach(thread);
	await_launcher();
	return true;
}

/* A runtime that is shutting down may never finish the worker's request. */
void worker_stop(void)
{
	struct timespec until = time_after(STOP_LIMIT_MS);

	STORE(is_stopped, true);
	STORE(xtrace_mailbox.holds_loads, false);
	if (!pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &until))
		pthread_mutex_unlock(&lock);
}

void worker_module_loaded(clr_id id)
{
	struct module *module = module_add(id);
	uint64_t since_ms = now_ms();

	if (!module || !LOAD(xtrace_mailbox.holds_loads))
		return;
	pthread_mutex_lock(&lock);
	while (is_wanted(module) && !module->is_settled &&
	       (!module->is_tried || module->assembly) && hold(since_ms))
		continue;
	pthread_mutex_unlock(&lock);
}

void worker_module_unloading(clr_id id)
{
	pthread_mutex_lock(&lock);
	module_remove(id);
	pthread_mutex_unlock(&lock);
}
