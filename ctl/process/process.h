/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A running process as /proc shows it. */
#ifndef XTRACE_PROCESS_PROCESS_H
#define XTRACE_PROCESS_PROCESS_H

#include <sys/types.h>

#include "ctl/util/base.h"
#include "trampolines/arena.h"

/* The comms of the processes that a tracer starts for itself. */
#define GUARD_NAME  "xtrace-guard"
#define WORKER_NAME "xtrace-worker"

#define YAMA_SCOPE "proc/sys/kernel/yama/ptrace_scope"

struct process {
	pid_t pid;
	int pidfd;
	/* Its directory in /proc, which a reused pid cannot take over. */
	int dir;
	/* A thread's directory that shows the memory, even if the first left. */
	int memory_dir;
	/* Its memory, read-write, tied to the address space it had on opening. */
	int memory;
	char comm[16];
};

/*
 * Open the process that @pid or one of its threads names. Says exactly why not
 * for no such process, a zombie, a kernel thread, ourselves, another instruction
 * set, another user's process, a non-dumpable one and Yama.
 */
int process_open(pid_t pid, struct process *process);
/* The same without its memory, which takes less privilege: for its maps. */
int process_inspect(pid_t pid, struct process *process);
void process_close(struct process *process);
/* Whether the address space that was opened has ended, by exit or exec. */
bool process_memory_is_gone(const struct process *process);
/* Once the address space is gone: whether that was by exit. */
bool process_is_exiting(const struct process *process);
/* A new descriptor like @memory_dir, whose thread may since have left. */
int process_open_live_thread(const struct process *process);

/* All or nothing; these fail silently. Writing ignores page protection. */
int process_read(const struct process *process, u64 address, void *buffer,
		 size_t size);
int process_write(const struct process *process, u64 address,
		  const void *buffer, size_t size);
/* Whether it has just the bytes @wanted at @address. */
bool process_holds(const struct process *process, u64 address,
		   const void *wanted, size_t size);

/* A descriptor of /proc/@pid. Fails silently. */
int open_proc_dir(pid_t pid);
/* A file under @dir, as a string for the caller to free; NULL sets errno. */
char *proc_read_file(int dir, const char *name);
/* The same in the directory of its thread @id. */
char *proc_thread_file(const struct process *process, pid_t id,
		       const char *name);
/* The last number on the @field ("NSpid") line of a status file's @text. */
int proc_status_number(const char *text, const char *field, u64 *value);
/* A numeric @field of a stat file, counted from 1. Fails silently. */
int proc_stat_field(int dir, const char *name, int field, u64 *value);

/* The soft limit on an RLIMIT_*; UINT64_MAX if unlimited or unknown. */
u64 process_limit(const struct process *process, int resource);

/* Its threads' ids in our pid namespace, for the caller to free. */
int process_threads(const struct process *process, pid_t **tids, size_t *count);

/* Yama's ptrace_scope, from the file @path under @root; 0 without Yama. */
long yama_scope(int root, const char *path);
/* Whether this thread has a CAP_* in its effective set. */
bool capable(unsigned int capability);

/* One more than the highest CPU number, online or not. */
u32 count_cpus(void);
/* Our own: each process and each library with sleds takes a few descriptors. */
void raise_file_limit(void);

/*
 * One tracer to a process, whatever its backend. The claim is a lock on the
 * process's open memory file: only those who may trace it can take that, and it
 * lasts until the last copy of the descriptor closes.
 */

/* Returns -EBUSY, having named the holder. */
int claim_take(const struct process *process);
/* The pid of the tracer that holds @process, if that is another; else 0. */
pid_t claim_holder(const struct process *process);

/* A dead holder's guard keeps the claim while it cleans up. */
bool claim_holder_is_alive(pid_t holder);

/*
 * The claim does not reach into another mount of /proc, nor to programs that
 * use the module directly. Returns -EBUSY if the tracer that armed @control may
 * be one of those.
 */
int claim_check_owner(const struct process *process,
		      const struct xtrace_control *control);

/* The inode number of our pid namespace, as control pages hold it. */
u32 own_pid_namespace(void);

#endif
