/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one cheap read of /proc tells about a process. It never waits for it. */
#ifndef XTRACE_PROCESS_SUMMARY_H
#define XTRACE_PROCESS_SUMMARY_H

#include "ctl/process/process.h"

/* The inode number that the kernel gives the initial pid namespace. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

struct process_summary {
	/* The process's, also if a thread was asked about. */
	pid_t pid;
	pid_t parent;
	/* In its own pid namespace. */
	u32 own_pid;
	/* Differs between processes that could regain different privileges. */
	u64 privileges;
	bool has_exited;
	char comm[16];
};

/* Of the process with the folder @dir, or the id @pid. One that is gone has exited. */
struct process_summary process_summarise(int dir);
struct process_summary process_summarise_pid(pid_t pid);

/* The sums over the children that a process has waited for, and theirs. */
struct reaped {
	/* Exact, so each child changes it. */
	u64 faults;
	u64 cpu_ns;
};

/* What @process has reaped by now, given what it had @before. */
struct reaped process_read_reaped(const struct process *process,
				  struct reaped before);
/* Where the stack of process @pid starts: fork keeps that. 0 if it has exited. */
u64 read_start_stack(pid_t pid);

/* A descriptor of its pid namespace, or -1; and the inode number of that, or 0. */
int process_open_pid_namespace(const struct process *process);
u32 pid_namespace_number(int fd);
/* Our id for a young thread that is @id in the pid namespace @fd; 0 if it is gone. */
pid_t pid_from_namespace(int fd, u32 id);

/* The pid that was handed out last. */
pid_t read_last_pid(void);

#endif
