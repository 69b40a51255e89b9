// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/ptrace/registers.h"
#include "ctl/process/guard.h"
#include "ctl/process/maps.h"
#include "ctl/record/launch.h"
#include "ctl/util/log.h"

#define STARTUP_OPTIONS \
	(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)

#define EXIT_NOT_RUN   127
#define EXEC_STOP      (PTRACE_EVENT_EXEC << 8 | SIGTRAP)
#define SYSCALL_STOP   (SIGTRAP | 0x80)
#define MAX_BREAKPOINT 4

/* The file that the program starts in: the dynamic loader, or itself. */
struct starter {
	struct image *image;
	u64 bias;
	bool is_program;
};

/* The code of its next stop. */
static int await_stop(pid_t pid)
{
	siginfo_t info;

	if (TEMP_FAILURE_RETRY(
		    waitid(P_PID, pid, &info, WEXITED | WSTOPPED | WNOWAIT)) ||
	    (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED))
		return -ESRCH;
	return info.si_status;
}

/* Resume it with @request from each stop but @wanted, passing on signals. */
static int await(pid_t pid, enum __ptrace_request request, int wanted)
{
	for (;;) {
		int code = await_stop(pid);

		if (code < 0 || code == wanted)
			return min(code, 0);
		ptrace(request, pid, 0, code < NSIG ? code : 0);
	}
}

static int run_until(pid_t pid, enum __ptrace_request request, int wanted)
{
	return ptrace(request, pid, 0, 0) ? -ESRCH :
					    await(pid, request, wanted);
}

/* By then a static program is relocated, and a loader has said "adding". */
static int run_to_thread_setup(pid_t pid)
{
	struct registers registers;
	int err;

	do {
		err = run_until(pid, PTRACE_SYSCALL, SYSCALL_STOP) ?:
			      registers_get(pid, &registers);
	} while (!err && !registers.thread_pointer);
	return err;
}

static int run_to(const struct process *process, u64 address)
{
	struct machine_code breakpoint = breakpoint_for(&address);
	struct registers registers;
	u8 covered[MAX_BREAKPOINT];
	pid_t pid = process->pid;
	int err;

	err = process_read(process, address, covered, breakpoint.size);
	if (err)
		return err;
	err = process_write(process, address, breakpoint.bytes,
			    breakpoint.size);
	if (err)
		return err;
	err = run_until(pid, PTRACE_CONT, SIGTRAP);
	if (err)
		return err;
	err = registers_get(pid, &registers);
	if (err)
		return err;
	if (registers_breakpoint(&registers) == address)
		registers_set_pc(&registers, address);
	return registers_set(pid, &registers) ?:
		       process_write(process, address, covered,
				     breakpoint.size);
}

static void open_starter(const struct process *process, struct starter *starter)
{
	const struct mapping *mapping;
	struct registers registers;
	struct maps maps __cleanup(maps_release) = {};
	int fd;

	if (registers_get(process->pid, &registers) ||
	    maps_read(process, &maps))
		return;
	mapping = maps_find(&maps, registers_pc(&registers));
	fd = mapping ? mapping_open(process, mapping) : -1;
	if (fd >= 0 && !image_open(fd, mapping->path, NULL, &starter->image)) {
		image_load_bias(starter->image, mapping->start, mapping->offset,
				&starter->bias);
		starter->is_program = mapping_is_program(process, mapping);
	}
}

/* Where the address of a static program's first constructor is kept, or 0. */
static u64 find_constructors(const struct starter *starter)
{
	static const char *const sections[] = { ".preinit_array",
						".init_array" };
	u64 address, size;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (!image_find_section(starter->image, sections[i], &address,
					&size) &&
		    size)
			return starter->bias + address;
	return 0;
}

/* A loader calls this for debuggers once all is mapped and relocated, or 0. */
static u64 find_loader_hook(const struct starter *starter)
{
	u64 address;

	/* Static glibc has the hook too. A loader may be run as a program. */
	if (starter->is_program &&
	    image_find_symbol(starter->image, "_rtld_global", &address))
		return 0;
	if (image_find_symbol(starter->image, "_dl_debug_state", &address))
		return 0;
	return starter->bias + address;
}

/* A program with neither a loader nor constructors is held at its entry. */
static int run_to_constructors(const struct process *process)
{
	struct starter starter = {};
	uintptr_t first = 0;
	u64 hook, table;
	int err;

	open_starter(process, &starter);
	if (!starter.image)
		return 0;
	hook = find_loader_hook(&starter);
	table = find_constructors(&starter);
	image_close(starter.image);
	if (!hook && !table)
		return 0;

	err = run_to_thread_setup(process->pid);
	if (!err && !hook)
		err = process_read(process, table, &first, sizeof(first));
	return err ?: run_to(process, hook ?: first);
}

static int leave_stopped(pid_t pid)
{
	int err;

	if (kill(pid, SIGSTOP) || ptrace(PTRACE_DETACH, pid, 0, 0))
		return -ESRCH;
	err = await_stop(pid);
	return min(err, 0);
}

/*
 * Our child @pid has been seized with STARTUP_OPTIONS, and is about to exec.
 * Leave it untraced and stopped by SIGSTOP. Returns -ESRCH, silently, if it ends
 * first; it is not reaped.
 */
static int startup_run(pid_t pid)
{
	struct process process;
	int err;

	err = await(pid, PTRACE_CONT, EXEC_STOP);
	err = err ?: process_open(pid, &process);
	if (err)
		return err;
	err = run_to_constructors(&process);
	if (err && err != -ESRCH)
		fail(err, "cannot hold %s before its constructors: %s",
		     process.comm, strerror(-err));
	process_close(&process);
	return err ?: leave_stopped(pid);
}

static void __attribute__((noreturn)) become(char *const argv[],
					     const sigset_t *mask, int parent)
{
	char go;
	int err;

	/* Yama would not let the guard in: it is no ancestor. */
	if (guard_pid())
		prctl(PR_SET_PTRACER, guard_pid());
	/* Do not stay held for good if the tracer dies. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	if (TEMP_FAILURE_RETRY(recv(parent, &go, 1, 0)) != 1)
		_exit(EXIT_NOT_RUN);

	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	err = errno;
	send(parent, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

void launch_abort(pid_t pid)
{
	int status;

	kill(pid, SIGKILL);
	while (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid &&
	       WIFSTOPPED(status))
		continue;
}

static int explain_end(const char *program, int child)
{
	int err;

	if (recv(child, &err, sizeof(err), MSG_DONTWAIT) != sizeof(err))
		return fail(
			-ECHILD,
			"cannot run %s: it ended while its libraries were being loaded",
			program);
	if (err == ENOENT)
		return fail(
			-ENOENT,
			"cannot run %s: no such program; check the name and PATH",
			program);
	return fail(-err, "cannot run %s: %s", program, strerror(err));
}

static int start_up(const char *program, pid_t pid, int child)
{
	int err;

	if (ptrace(PTRACE_SEIZE, pid, 0, STARTUP_OPTIONS))
		return fail(
			-errno,
			"cannot run %s: ptrace is denied, by a debugger that follows children or by a security policy; start it yourself and use 'xtracectl attach'",
			program);
	send(child, "", 1, MSG_NOSIGNAL);
	err = startup_run(pid);
	return err == -ESRCH ? explain_end(program, child) : err;
}

/* The program is held by SIGSTOP, since ptrace would shut a backend out. */
pid_t launch_start(char *const argv[], const sigset_t *mask)
{
	int sockets[2], err;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return fail_errno("cannot run %s", argv[0]);
	pid = fork();
	if (!pid) {
		close(sockets[0]);
		become(argv, mask, sockets[1]);
	}
	err = pid < 0 ? fail_errno("cannot run %s", argv[0]) : 0;
	close(sockets[1]);
	err = err ?: start_up(argv[0], pid, sockets[0]);
	close(sockets[0]);
	if (err && pid > 0)
		launch_abort(pid);
	return err ?: pid;
}

int launch_release(pid_t pid)
{
	return kill(pid, SIGCONT) ? fail_errno("cannot start process %d", pid) :
				    0;
}
