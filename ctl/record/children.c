// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/record/children.h"
#include "ctl/util/units.h"

#define STAT_PPID	 4
#define STAT_START_STACK 28
#define STAT_EXIT_SIGNAL 38
/* Past this many new pids, listing /proc is quicker than trying each. */
#define MAX_NEW_PIDS	  2048
#define LOOKS_AFTER_END	  2
#define WARY_LOOKS	  3
#define SKIPS_PER_READING 25
/* A child may be forking while it is restored, and its own child show later. */
#define BIRTH_NS (50 * NSEC_PER_MSEC)

static pid_t read_last_pid(void)
{
	char *text = proc_read_file(AT_FDCWD, "/proc/loadavg");
	const char *last = text ? strrchr(text, ' ') : NULL;
	pid_t pid = last ? (pid_t)strtol(last, NULL, 10) : 0;

	free(text);
	return pid;
}

void kin_init(struct kin *kin,
	      void (*found)(struct kin *kin, struct family *family, pid_t pid,
			    u64 since_ns))
{
	*kin = (struct kin){
		.found = found,
		.wary_looks = WARY_LOOKS,
		.last_pid = read_last_pid(),
		.looked_ns = now_ns(),
	};
}

void kin_release(struct kin *kin)
{
	vec_free(&kin->lineages);
	vec_free(&kin->candidates);
}

void kin_watch(struct kin *kin, const struct attachment *attachment)
{
	struct lineage lineage = {
		.attachment = attachment,
		.family = attachment->family,
		.pid = attachment->process.pid,
	};

	/* Now, as a process that becomes a daemon may be gone by the first look. */
	proc_stat_field(attachment->process.memory_dir, "stat",
			STAT_START_STACK, &lineage.start_stack);
	vec_push(&kin->lineages, lineage);
}

static void update(struct lineage *lineage)
{
	const struct attachment *attachment = lineage->attachment;

	if (!attachment || lineage->arena.address)
		return;
	for_each_object(object, &attachment->loaded) {
		for_each_part(part, object) {
			if (!part->registered || lineage->arena.address)
				continue;
			lineage->arena.address = part->placed.arena.address;
			lineage->arena.header = part->placed.arena.header;
		}
	}
	if (lineage->arena.address && !lineage->start_stack)
		proc_stat_field(attachment->process.memory_dir, "stat",
				STAT_START_STACK, &lineage->start_stack);
}

void kin_retire(struct kin *kin, const struct attachment *attachment)
{
	vec_for_each(lineage, &kin->lineages) {
		if (lineage->attachment != attachment)
			continue;
		update(lineage);
		lineage->attachment = NULL;
		lineage->looks_left = LOOKS_AFTER_END;
		kin->wary_looks = WARY_LOOKS;
	}
}

enum relation {
	UNRELATED,
	FORKED,
	/* Fork would have wiped the control page. */
	SHARES_MEMORY,
};

static enum relation compare_arena(int dir, const struct known_arena *arena)
{
	int memory = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
	struct xtrace_arena_header header;
	u32 nr_rings;
	bool same;

	if (memory < 0)
		return UNRELATED;
	same = pread(memory, &header, sizeof(header), (off_t)arena->address) ==
		       sizeof(header) &&
	       !memcmp(&header, &arena->header, sizeof(header)) &&
	       pread(memory, &nr_rings, sizeof(nr_rings),
		     (off_t)(arena->address + XTRACE_ARENA_CONTROL)) ==
		       sizeof(nr_rings);
	close(memory);
	if (!same)
		return UNRELATED;
	return nr_rings ? SHARES_MEMORY : FORKED;
}

static bool is_known(const struct kin *kin, pid_t pid)
{
	vec_for_each(lineage, &kin->lineages)
		if (lineage->pid == pid)
			return true;
	return false;
}

static enum relation relate(struct kin *kin, int dir, struct family **family)
{
	u64 parent, start_stack, exit_signal;

	/* Threads have none. */
	if (proc_stat_field(dir, "stat", STAT_EXIT_SIGNAL, &exit_signal) ||
	    (s64)exit_signal < 0 ||
	    proc_stat_field(dir, "stat", STAT_PPID, &parent) ||
	    proc_stat_field(dir, "stat", STAT_START_STACK, &start_stack))
		return UNRELATED;

	vec_for_each(lineage, &kin->lineages) {
		enum relation relation = UNRELATED;

		update(lineage);
		if (lineage->arena.address &&
		    lineage->start_stack == start_stack)
			relation = compare_arena(dir, &lineage->arena);
		if (relation == UNRELATED && (u64)lineage->pid == parent)
			relation = FORKED;
		*family = lineage->family;
		if (relation != UNRELATED)
			return relation;
	}
	return UNRELATED;
}

static void try_candidate(struct kin *kin, struct candidate candidate)
{
	enum relation relation;
	struct family *family;
	char path[32];
	int dir;

	if (is_known(kin, candidate.pid))
		return;
	snprintf(path, sizeof(path), "/proc/%d", candidate.pid);
	dir = open(path, O_DIRECTORY | O_RDONLY | O_CLOEXEC);
	if (dir < 0) {
		/* A pid is handed out a moment before its process shows. */
		if (!candidate.last_try)
			vec_push(&kin->candidates,
				 (struct candidate){ candidate.pid, true });
		return;
	}
	relation = relate(kin, dir, &family);
	close(dir);

	if (relation != UNRELATED)
		kin->wary_looks = WARY_LOOKS;
	if (relation == SHARES_MEMORY)
		vec_push(&kin->candidates,
			 (struct candidate){ candidate.pid, true });
	else if (relation == FORKED)
		kin->found(kin, family, candidate.pid, kin->looked_ns);
	if (relation == FORKED)
		kin->met_ns = now_ns();
}

static void try_all(struct kin *kin)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			try_candidate(kin, (struct candidate){ pid, true });
	}
	if (proc)
		closedir(proc);
}

void kin_look_at_all(struct kin *kin)
{
	size_t count;

	/* Once pids have wrapped, a child may be listed before its parent. */
	do {
		count = kin->lineages.count;
		kin->candidates.count = 0;
		try_all(kin);
	} while (kin->lineages.count > count);
}

static void age_lineages(struct kin *kin)
{
	size_t kept = 0;

	vec_for_each(lineage, &kin->lineages) {
		update(lineage);
		if (lineage->attachment || --lineage->looks_left)
			kin->lineages.items[kept++] = *lineage;
	}
	kin->lineages.count = kept;
}

void kin_look_if_stirred(struct kin *kin, u64 cpu_ns)
{
	if (cpu_ns != kin->cpu_ns)
		kin->wary_looks = WARY_LOOKS;
	kin->cpu_ns = cpu_ns;
	if (kin->wary_looks) {
		kin->wary_looks--;
		kin_look(kin);
		return;
	}

	/* One look behind, since a running thread's CPU time lags by a tick. */
	kin->candidates.count = 0;
	kin->looked_ns = kin->newest_ns;
	kin->newest_ns = now_ns();
	if (++kin->nr_skips % SKIPS_PER_READING)
		return;
	kin->last_pid = kin->newest_pid;
	kin->newest_pid = read_last_pid();
}

void kin_look(struct kin *kin)
{
	__typeof__(kin->candidates) waiting = kin->candidates;
	u64 now = now_ns();
	pid_t last = read_last_pid();

	memset(&kin->candidates, 0, sizeof(kin->candidates));
	if (last < kin->last_pid || last - kin->last_pid > MAX_NEW_PIDS) {
		kin_look_at_all(kin);
	} else {
		vec_for_each(candidate, &waiting)
			try_candidate(kin, *candidate);
		for (pid_t pid = kin->last_pid + 1; pid <= last; pid++)
			try_candidate(kin, (struct candidate){ pid, false });
	}
	vec_free(&waiting);
	kin->last_pid = kin->newest_pid = last;
	kin->looked_ns = kin->newest_ns = now;
	age_lineages(kin);
}

void kin_look_last(struct kin *kin)
{
	bool met = now_ns() - kin->met_ns < BIRTH_NS;

	vec_for_each(lineage, &kin->lineages)
		lineage->looks_left = WARY_LOOKS + 1;
	for (int i = 0; i < WARY_LOOKS && (!i || met); i++) {
		u64 before_ns = kin->met_ns;

		if (met)
			usleep(BIRTH_NS / NSEC_PER_USEC);
		kin_look(kin);
		met = kin->met_ns != before_ns;
	}
}
