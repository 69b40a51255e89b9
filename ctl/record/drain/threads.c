// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <sys/stat.h>

#include "ctl/record/drain/ring.h"

/* A thread is mostly named just after its start; the rest take turns. */
#define YOUNG_REFRESHES	    3
#define RENAMES_PER_REFRESH 32

struct thread {
	/* In the target's pid namespace. */
	u32 tid;
	u32 born;
	u32 seen;
	char name[16];
};

u32 threads_notice(struct threads *threads, u32 tid)
{
	if (tid && tid == threads->stale_tid)
		tid = threads->true_tid;
	if (!map_get(&threads->active, tid)) {
		map_put(&threads->active, tid, threads);
		threads->has_news = true;
	}
	return tid;
}

static void read_name(struct threads *threads, const struct process *process,
		      pid_t id, struct thread *thread)
{
	char *name __free = proc_thread_file(process, id, "comm");

	if (name && *name) {
		name[strlen(name) - 1] = '\0';
		if (strcmp(name, thread->name) != 0)
			catalog_name_thread(threads->catalog, threads->process,
					    thread->tid, name);
		snprintf(thread->name, sizeof(thread->name), "%s", name);
	}
}

static struct thread *find_thread(struct threads *threads,
				  const struct process *process, pid_t id)
{
	struct thread *thread = map_get(&threads->listed, id);
	u64 tid = id;
	char *status __free = NULL;

	if (thread)
		return thread;
	status = proc_thread_file(process, id, "status");
	if (!status)
		return NULL;
	proc_status_number(status, "NSpid", &tid);

	thread = xcalloc(1, sizeof(*thread));
	thread->tid = tid;
	thread->born = threads->generation;
	map_put(&threads->listed, id, thread);
	return thread;
}

static void list_threads(struct threads *threads, const struct process *process,
			 const pid_t *ids, size_t count)
{
	size_t turns = count / RENAMES_PER_REFRESH + 1;

	for (size_t i = 0; i < count; i++) {
		struct thread *thread = find_thread(threads, process, ids[i]);

		if (!thread)
			continue;
		thread->seen = threads->generation;
		if (threads->generation - thread->born < YOUNG_REFRESHES ||
		    i % turns == threads->generation % turns)
			read_name(threads, process, ids[i], thread);
	}
}

/* A listing skips threads while others exit, so ask for each by name. */
static bool is_gone(const struct process *process, pid_t id)
{
	char *comm = proc_thread_file(process, id, "comm");

	free(comm);
	return !comm;
}

/* The first thread stays listed, as a zombie, until the last has ended. */
static bool has_lost_leader(const struct process *process)
{
	char *status __free = proc_thread_file(process, process->pid, "status");

	return status && strstr(status, "\nState:\tZ");
}

/* Forget the listed threads that are gone, and put the others' ids in @alive. */
static void sweep(struct threads *threads, const struct process *process,
		  struct map *alive)
{
	VEC(pid_t) gone __free = {};

	map_for_each(slot, &threads->listed) {
		struct thread *thread = slot->value;

		if (thread->seen != threads->generation &&
		    is_gone(process, (pid_t)slot->key))
			vec_push(&gone, (pid_t)slot->key);
		else if (slot->key != (u64)process->pid ||
			 !has_lost_leader(process))
			map_put(alive, thread->tid, thread);
	}
	vec_for_each(id, &gone)
		free(map_remove(&threads->listed, *id));
}

static bool list(struct threads *threads, const struct process *process)
{
	size_t count;
	pid_t *ids __free = NULL;

	if (process_threads(process, &ids, &count))
		return false;
	list_threads(threads, process, ids, count);
	return true;
}

/* The folder has a link for each thread. */
static u64 count_threads(const struct process *process)
{
	struct stat folder;

	return fstatat(process->dir, "task", &folder, 0) ? 0 : folder.st_nlink;
}

bool threads_have_changed(const struct threads *threads,
			  const struct process *process)
{
	return threads->has_news || threads->census != count_threads(process);
}

void threads_refresh(struct threads *threads, const struct process *process,
		     struct workqueue *queue,
		     void (*ended)(void *context, u32 tid), void *context)
{
	struct map alive = {};
	VEC(u32) missing __free = {};

	threads->generation++;
	threads->has_news = false;
	threads->census = count_threads(process);
	if (!list(threads, process))
		return;
	sweep(threads, process, &alive);
	map_for_each(slot, &threads->active)
		if (!map_get(&alive, slot->key))
			vec_push(&missing, (u32)slot->key);

	/* List again, lest a new thread was skipped. An exit ends them all. */
	if (missing.count && list(threads, process) &&
	    !workqueue_unlocked(queue, process_memory_is_gone(process))) {
		sweep(threads, process, &alive);
		vec_for_each(tid, &missing) {
			if (map_get(&alive, *tid))
				continue;
			map_remove(&threads->active, *tid);
			ended(context, *tid);
		}
	}
	map_release(&alive, NULL);
}

void threads_list_alive(const struct threads *threads, struct map *alive)
{
	map_for_each(slot, &threads->listed) {
		struct thread *thread = slot->value;

		map_put(alive, map_key(threads->process, thread->tid), thread);
	}
}

void threads_release(struct threads *threads)
{
	map_release(&threads->listed, free);
	map_release(&threads->active, NULL);
}
