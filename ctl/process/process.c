// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/binary/isa.h"
#include "ctl/process/policy.h"
#include "ctl/process/process.h"
#include "ctl/util/log.h"

#define PF_KTHREAD   0x00200000
#define STAT_FLAGS   9
#define LIMIT_COLUMN 26
#define READ_STEP    16384

char *proc_read_file(int dir, const char *name)
{
	int fd __close = openat(dir, name, O_RDONLY | O_CLOEXEC);
	VEC(char) text = {};
	ssize_t got;

	if (fd < 0)
		return NULL;
	do {
		vec_reserve(&text, text.count + READ_STEP + 1);
		got = read(fd, text.items + text.count, READ_STEP);
		text.count += max(got, 0);
	} while (got > 0 || (got < 0 && errno == EINTR));
	if (got < 0)
		vec_free(&text);
	return text.items;
}

char *proc_thread_file(const struct process *process, pid_t id,
		       const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "task/%d/%s", id, name);
	return proc_read_file(process->dir, path);
}

/* What follows "@field:" at the start of a line. */
static const char *status_field(const char *text, const char *field)
{
	size_t length = strlen(field);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!strncmp(line, field, length) && line[length] == ':')
			return line + length + 1;
	}
	return NULL;
}

int proc_status_number(const char *text, const char *field, u64 *value)
{
	const char *at = status_field(text, field);
	int err = -ENOENT;

	while (at) {
		char *end;

		at += strspn(at, " \t");
		if (*at < '0' || *at > '9')
			break;
		*value = strtoull(at, &end, 10);
		at = end;
		err = 0;
	}
	return err;
}

int proc_stat_field(int dir, const char *name, int field, u64 *value)
{
	char *stat __free = proc_read_file(dir, name), *end;
	const char *at = stat;
	int err = -EINVAL;

	if (!stat)
		return errno == ENOENT ? -ESRCH : -errno;
	/* The name, which is field 2, may hold spaces and parentheses. */
	if (field != 1)
		at = field > 2 ? strrchr(stat, ')') : NULL;
	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	if (at) {
		*value = strtoull(at, &end, 10);
		err = end == at ? -EINVAL : 0;
	}
	return err;
}

u64 process_limit(const struct process *process, int resource)
{
	char *limits __free = proc_read_file(process->dir, "limits"), *end;
	const char *at = limits && limits[0] ? limits : NULL;
	u64 limit = UINT64_MAX;

	/* A heading, then a line for each resource. Anyone may read it. */
	for (int i = 0; at && i <= resource; i++)
		at = strchr(at + 1, '\n');
	if (at && resource >= 0 && strlen(at) > LIMIT_COLUMN) {
		u64 number = strtoull(at + LIMIT_COLUMN, &end, 10);

		if (end != at + LIMIT_COLUMN)
			limit = number;
	}
	return limit;
}

static int read_status_number(int dir, const char *field, u64 *value)
{
	char *status __free = proc_read_file(dir, "status");

	return status ? proc_status_number(status, field, value) : -ESRCH;
}

int open_proc_dir(pid_t pid)
{
	char path[32];
	int dir;

	snprintf(path, sizeof(path), "/proc/%d", pid);
	dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return dir < 0 ? -errno : dir;
}

int process_threads(const struct process *process, pid_t **tids, size_t *count)
{
	int fd = openat(process->dir, "task", O_RDONLY | O_CLOEXEC);
	VEC(pid_t) found = {};
	struct dirent *entry;
	DIR *tasks;

	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	tasks = must_alloc(fdopendir(fd));
	while ((entry = readdir(tasks)))
		if (entry->d_name[0] != '.')
			vec_push(&found,
				 (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(tasks);

	*tids = found.items;
	*count = found.count;
	return found.count ? 0 : -ESRCH;
}

/* Only /proc/TID has map_files; /proc/PID/task/TID does not. */
static int open_if_live(const struct process *process, pid_t tid)
{
	int dir = open_proc_dir(tid);
	u64 group, size;

	if (dir < 0)
		return dir == -ENOENT ? -ESRCH : dir;
	/* The last check shows that the pid has not been reused. */
	if (!read_status_number(dir, "VmSize", &size) &&
	    !read_status_number(dir, "Tgid", &group) &&
	    group == (u64)process->pid &&
	    !faccessat(process->dir, "stat", F_OK, 0))
		return dir;
	close(dir);
	return -ESRCH;
}

int process_open_live_thread(const struct process *process)
{
	int dir = open_if_live(process, process->pid), err;
	size_t count = 0;
	pid_t *tids __free = NULL;

	if (dir != -ESRCH)
		return dir;
	err = process_threads(process, &tids, &count);
	if (err)
		return err;
	for (size_t i = 0; i < count && dir == -ESRCH; i++)
		dir = open_if_live(process, tids[i]);
	return dir;
}

static bool is_kernel_thread(const struct process *process)
{
	u64 flags;

	return !proc_stat_field(process->dir, "stat", STAT_FLAGS, &flags) &&
	       (flags & PF_KTHREAD);
}

/* Whether the real, effective and saved ids in @field are all @id. */
static bool has_only_id(const char *status, const char *field, unsigned int id)
{
	const char *at = status_field(status, field);

	for (int i = 0; at && i < 3; i++) {
		char *end;

		if (strtoul(at, &end, 10) != id)
			return false;
		at = end;
	}
	return true;
}

long yama_scope(int root, const char *path)
{
	char *text __free = proc_read_file(root, path);

	return text ? strtol(text, NULL, 10) : 0;
}

static int fail_denied(const struct process *process)
{
	char *status __free = proc_read_file(process->dir, "status");
	bool same_user = status && has_only_id(status, "Uid", geteuid());
	bool same_group = status && has_only_id(status, "Gid", getegid());
	long scope = yama_scope(AT_FDCWD, "/" YAMA_SCOPE);
	struct stat memory;

	if (scope >= 3)
		return fail(
			-EPERM,
			"Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is 3)");
	/* Then nothing else can be the cause. */
	if (capable(CAP_SYS_PTRACE) && policy_check_tracing(process->dir))
		return -EPERM;
	if (!geteuid())
		return fail(
			-EPERM,
			"permission denied even to root; grant CAP_SYS_PTRACE, or check the security policy");
	if (!same_user)
		return fail(
			-EPERM,
			"it belongs to another user; run as that user or as root");
	if (!same_group)
		return fail(
			-EPERM,
			"it runs with another group; run with that group or as root");
	/* The kernel gives a non-dumpable process's files to root. */
	if (process->memory_dir >= 0 &&
	    !fstatat(process->memory_dir, "mem", &memory, 0) &&
	    memory.st_uid != geteuid())
		return fail(
			-EPERM,
			"it is not dumpable (it changed its credentials, or asked not to be); run as root");
	if (scope == 2)
		return fail(
			-EPERM,
			"Yama lets only root trace (kernel.yama.ptrace_scope is 2); run as root");
	if (scope)
		return fail(
			-EPERM,
			"Yama lets you trace only your own children (kernel.yama.ptrace_scope is 1); use 'xtracectl run', or run as root");
	if (policy_check_tracing(process->dir))
		return -EPERM;
	return fail(
		-EPERM,
		"it has capabilities that you lack, or a security policy protects it; run as root");
}

/* Say whose failure @err is. Its cause and hint have just been given. */
static int refuse(const struct process *process, int err)
{
	return error_prefix(err, "cannot trace process %d (%s): ", process->pid,
			    process->comm);
}

static int fail_to_open(const struct process *process, int err)
{
	if (err == -EACCES || err == -EPERM)
		return refuse(process, fail_denied(process));
	if (err == -ENOENT || err == -ESRCH)
		return refuse(process, fail(-ESRCH, "it has exited"));
	return refuse(process, fail(err, "%s", strerror(-err)));
}

static int fail_to_find(pid_t pid, int err)
{
	if (err != -ENOENT && err != -ESRCH && err != -EPERM)
		return fail(err, "cannot open process %d: %s", pid,
			    strerror(-err));
	/* /proc may be mounted with hidepid. */
	if (pid > 0 && kill(pid, 0) && errno == EPERM)
		return fail(
			-EPERM,
			"cannot trace process %d: it belongs to another user; run as that user or as root",
			pid);
	return fail(-ESRCH, "no such process: %d; check the pid with ps", pid);
}

static int find_process(pid_t pid, struct process *process)
{
	int dir __close = open_proc_dir(pid), err;
	u64 group = 0;
	char *comm __free = NULL;

	if (dir < 0)
		return dir;
	err = read_status_number(dir, "Tgid", &group);
	if (err)
		return err;

	process->pid = (pid_t)group;
	process->dir = open_proc_dir(process->pid);
	if (process->dir < 0)
		return process->dir;
	process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
	if (process->pidfd < 0)
		return -errno;

	/* If the directory still works, the pidfd is of the same process. */
	comm = proc_read_file(process->dir, "comm");
	if (!comm)
		return -ESRCH;
	snprintf(process->comm, sizeof(process->comm), "%.*s",
		 (int)strlen(comm) - 1, comm);
	return 0;
}

static int inspect(pid_t pid, struct process *process)
{
	int err = find_process(pid, process), fd __close = -1;

	if (err)
		return fail_to_find(pid, err);
	if (process->pid == getpid())
		return refuse(process,
			      fail(-EINVAL, "it is this tracer itself"));
	if (is_kernel_thread(process))
		return refuse(
			process,
			fail(-EINVAL,
			     "it is a kernel thread; use ftrace for those"));

	process->memory_dir = process_open_live_thread(process);
	if (process->memory_dir == -ESRCH)
		return refuse(process,
			      fail(-ESRCH,
				   "it has exited and is now a zombie"));
	if (process->memory_dir < 0)
		return fail_to_open(process, process->memory_dir);

	fd = openat(process->memory_dir, "maps", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? fail_to_open(process, -errno) : 0;
}

int process_inspect(pid_t pid, struct process *process)
{
	int err;

	*process = (struct process){
		.pidfd = -1,
		.dir = -1,
		.memory_dir = -1,
		.memory = -1,
	};
	err = inspect(pid, process);
	if (err)
		process_close(process);
	return err;
}

static int check_instruction_set(const struct process *process)
{
	int fd __close =
		openat(process->memory_dir, "exe", O_RDONLY | O_CLOEXEC);
	const struct isa *ours = isa_native(), *its;
	/* Both classes begin alike. */
	Elf32_Ehdr header;
	bool is_64bit;
	int err;

	if (fd < 0 || read(fd, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	is_64bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	its = isa_of_elf(header.e_machine, is_64bit);
	if (its == ours)
		return 0;

	if (its)
		err = fail(
			-ENOEXEC,
			"it runs %s code, and this tracer is built for %s; use one that is built for %s",
			its->name, ours->name, its->name);
	else if (is_64bit != ours->is_64bit)
		err = fail(-ENOEXEC,
			   "it is a %d-bit process, and this tracer is %d-bit",
			   is_64bit ? 64 : 32, is_64bit ? 32 : 64);
	else
		err = fail(-ENOEXEC, "it runs another instruction set than %s",
			   ours->name);
	return refuse(process, err);
}

int process_open(pid_t pid, struct process *process)
{
	int err = process_inspect(pid, process);

	if (err)
		return err;
	process->memory =
		openat(process->memory_dir, "mem", O_RDWR | O_CLOEXEC);
	if (process->memory < 0)
		err = fail_to_open(process, -errno);
	else
		err = check_instruction_set(process);
	if (err)
		process_close(process);
	return err;
}

void process_close(struct process *process)
{
	int *fds[] = { &process->memory, &process->memory_dir, &process->dir,
		       &process->pidfd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		close_variable(fds[i]);
		*fds[i] = -1;
	}
}

/* An address space that has ended reads as empty; a hole in one gives EIO. */
static int transfer_result(ssize_t done, size_t size)
{
	if (done < 0)
		return errno == EIO ? -EFAULT : -errno;
	if ((size_t)done == size)
		return 0;
	return done ? -EFAULT : -ESRCH;
}

int process_read(const struct process *process, u64 address, void *buffer,
		 size_t size)
{
	return transfer_result(
		pread64(process->memory, buffer, size, (off64_t)address), size);
}

int process_write(const struct process *process, u64 address,
		  const void *buffer, size_t size)
{
	return transfer_result(pwrite64(process->memory, buffer, size,
					(off64_t)address),
			       size);
}

bool process_holds(const struct process *process, u64 address,
		   const void *wanted, size_t size)
{
	u8 found[4096];

	for (size_t done = 0, part; done < size; done += part) {
		part = min(size - done, sizeof(found));
		if (process_read(process, address + done, found, part) ||
		    memcmp(found, (const u8 *)wanted + done, part) != 0)
			return false;
	}
	return true;
}

bool process_is_exiting(const struct process *process)
{
	const int virtual_size = 23;
	u64 size = 0;

	return proc_stat_field(process->dir, "stat", virtual_size, &size) ||
	       !size;
}

bool process_memory_is_gone(const struct process *process)
{
	u8 byte;

	return process_read(process, 0, &byte, 1) == -ESRCH;
}

void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

bool capable(unsigned int capability)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3,
	};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective &
		CAP_TO_MASK(capability));
}

u32 count_cpus(void)
{
	char *list __free =
		proc_read_file(AT_FDCWD, "/sys/devices/system/cpu/present");
	u64 count = sysconf(_SC_NPROCESSORS_CONF);

	if (list) {
		const char *last = list;

		for (const char *at = list; *at; at++)
			if (*at == '-' || *at == ',')
				last = at + 1;
		count = strtoul(last, NULL, 10) + 1;
	}
	return min(count, XTRACE_MAX_RINGS);
}
