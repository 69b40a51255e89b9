// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <unistd.h>

#include "ctl/control/abandoned.h"
#include "ctl/control/client.h"
#include "ctl/process/arenas.h"
#include "ctl/process/find.h"
#include "ctl/record/recorder.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"

#define STAT_PARENT 4

struct search {
	/* The paths of dead tracers' sockets, by their pids. */
	struct map sockets;
	/* The processes found so far, by pid. */
	struct map found;
	/* NULL to restore each process, and not to list it. */
	json_t *attachments;
	bool has_failed;
};

/* This takes no access to its memory, which most processes are thus spared. */
static bool maps_arenas(pid_t pid, struct maps *maps)
{
	struct process process;
	bool any = false;

	if (error_take(process_inspect(pid, &process)).code)
		return false;
	error_take(maps_read(&process, maps));
	process_close(&process);
	vec_for_each(mapping, &maps->mappings)
		any |= !!strstr(mapping->path, XTRACE_ARENA_NAME);
	return any;
}

/* Open it if it has arenas and no tracer. @tracer is who left one armed, or 0. */
static bool inspect(pid_t pid, struct process *process, pid_t *tracer)
{
	struct arenas arenas __cleanup(arenas_release) = {};
	struct maps maps __cleanup(maps_release) = {};
	const struct known_arena *armed;
	int err = 0;

	if (!maps_arenas(pid, &maps) ||
	    error_take(process_open(pid, process)).code)
		return false;
	arenas_find(process, &maps, &arenas);
	armed = arenas_armed(&arenas);
	*tracer = armed ? (pid_t)armed->control.owner_pid : 0;
	if (armed)
		err = claim_check_owner(process, &armed->control);
	if (!error_take(err).code && !claim_holder(process))
		return true;
	process_close(process);
	return false;
}

static void describe(const struct process *process, pid_t tracer,
		     json_t *attachments)
{
	json_t *row = json_pack("{si si ss sb}", "pid", process->pid, "tracer",
				tracer, "backend", "ptrace", "abandoned", true);

	json_set_text(row, "name", process->comm);
	json_append(attachments, row);
}

bool abandoned_describe(pid_t pid, json_t *attachments)
{
	struct process process;
	pid_t tracer;

	if (!inspect(pid, &process, &tracer))
		return false;
	if (tracer)
		describe(&process, tracer, attachments);
	process_close(&process);
	return tracer;
}

static void restore(struct search *search, const struct process *process,
		    pid_t tracer)
{
	int result = recorder_clean_up(process, BACKEND_PTRACE);

	if (result > 0 && tracer)
		pr_info("process %d had no tracer; its code is restored",
			process->pid);
	if (result >= 0 || result == -ESRCH)
		return;
	error_warn(result);
	search->has_failed = true;
}

/* A child that was forked since has the patches too, but is not armed. */
static void consider(struct search *search, pid_t pid)
{
	struct process process;
	u64 parent = 0;
	pid_t tracer;

	if (!inspect(pid, &process, &tracer))
		return;
	proc_stat_field(process.dir, "stat", STAT_PARENT, &parent);
	if (map_get(&search->sockets, tracer) ||
	    map_get(&search->found, parent)) {
		map_put(&search->found, pid, search);
		if (!search->attachments)
			restore(search, &process, tracer);
		else if (tracer)
			describe(&process, tracer, search->attachments);
	}
	process_close(&process);
}

static void search_processes(struct search *search)
{
	struct dirent *entry;
	DIR *proc;

	control_find_dead(&search->sockets);
	proc = search->sockets.count ? opendir("/proc") : NULL;
	if (!proc)
		return;
	while ((entry = readdir(proc)))
		if (looks_like_pid(entry->d_name))
			consider(search,
				 (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(proc);
	map_release(&search->found, NULL);
}

void abandoned_list(json_t *attachments)
{
	struct search search = { .attachments = attachments };

	search_processes(&search);
	map_release(&search.sockets, free);
}

void abandoned_clean_up(void)
{
	struct search search = {};

	search_processes(&search);
	map_for_each(slot, &search.sockets)
		if (!search.has_failed)
			unlink(slot->value);
	map_release(&search.sockets, free);
}
