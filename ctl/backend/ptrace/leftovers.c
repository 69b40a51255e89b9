// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/backend/ptrace/rings.h"

/* Later it would close or unmap whatever has taken the place of ours. */
static void cancel_calls(struct pause *pause)
{
	vec_for_each(item, &pause->hold.threads) {
		struct thread *thread = *item;

		if (!thread_can_run_code(thread) ||
		    !is_injection_stub(pause->process,
				       registers_pc(&thread->registers)))
			continue;
		registers_skip_call(&thread->registers, 0);
		registers_set(thread->tid, &thread->registers);
	}
}

static bool is_our_file(int dir, const char *name)
{
	static const char *const links[] = {
		"/memfd:" XTRACE_ARENA_NAME " (deleted)",
		"/memfd:" XTRACE_RINGS_NAME " (deleted)",
		"/memfd:" XTRACE_PARKED_NAME " (deleted)",
	};
	char link[64] = "";

	if (readlinkat(dir, name, link, sizeof(link) - 1) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (!strcmp(link, links[i]))
			return true;
	return false;
}

static void close_files(struct pause *pause)
{
	int dir =
		openat(pause->process->memory_dir, "fd", O_RDONLY | O_CLOEXEC);
	struct dirent *entry;
	DIR *files;

	if (dir < 0)
		return;
	files = must_alloc(fdopendir(dir));
	while ((entry = readdir(files)))
		if (is_our_file(dir, entry->d_name) &&
		    !pause_borrow(pause, NULL))
			inject(&pause->injector, close,
			       strtoul(entry->d_name, NULL, 10));
	closedir(files);
}

void leftovers_remove(struct pause *pause)
{
	if (pause_settle(pause) || !pause->held)
		return;
	cancel_calls(pause);
	close_files(pause);
}

static int remove_job(void *pause)
{
	leftovers_remove(pause);
	return 0;
}

void leftovers_remove_from(const struct process *process)
{
	struct pause pause = { .process = process };

	pause_run(&pause, remove_job, &pause);
	pause_end(&pause);
}
