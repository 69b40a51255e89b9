// SPDX-License-Identifier: GPL-2.0-only
/* Who may open the device, whom they may trace, and with how much memory. */
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/stat.h>

#include "selftests/device/suite.h"

#define THIRD_UID 4242
#define GROUP_ID  4243
#define KTHREADD  2

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define QUOTA	   "/sys/module/xtrace/parameters/quota_mb"

/* Returns what it was. */
static char *set_parameter(const char *path, const char *value)
{
	char *old = file_read(path, NULL);

	file_write(path, value, strlen(value));
	return old;
}

static int try_bind(pid_t pid)
{
	int fd = device_open(), err = device_bind(fd, pid, NULL);

	close(fd);
	return err;
}

/* Who binds is what counts, not who opened. */
static int try_bind_as(uid_t uid, pid_t pid)
{
	int fd = device_open(), err;

	act_as(uid);
	err = device_bind(fd, pid, NULL);
	act_as(0);
	close(fd);
	return err;
}

static int try_open_as(uid_t uid, gid_t group)
{
	int fd, err;

	setgroups(1, &group);
	act_as(uid);
	fd = open(XTRACE_DEVICE, O_RDWR);
	err = fd < 0 ? -errno : close(fd);
	act_as(0);
	return err;
}

TEST(the_device_is_for_root_until_udev_gives_it_to_the_group)
{
	char *rule = source_path("kmod/60-xtrace.rules");
	struct stat status;

	ASSERT_EQ(0, stat(XTRACE_DEVICE, &status));
	EXPECT_EQ(S_IFCHR | 0600, status.st_mode);
	EXPECT_EQ(-EACCES, try_open_as(OTHER_UID, GROUP_ID));

	ASSERT_EQ(0, run_command("sh", "-ec",
				 "sed -i /^xtrace:/d /etc/group\n"
				 "echo xtrace:x:4243: >> /etc/group\n"
				 "mkdir -p /run/udev/rules.d\n"
				 "cp \"$0\" /run/udev/rules.d\n"
				 "udevadm test /sys/class/misc/xtrace",
				 rule)
			     ->status);
	EXPECT_EQ(0, try_open_as(OTHER_UID, GROUP_ID));
	EXPECT_EQ(-EACCES, try_open_as(OTHER_UID, GROUP_ID + 1));
	EXPECT_EQ(0, chown(XTRACE_DEVICE, 0, 0) || chmod(XTRACE_DEVICE, 0600));
}

TEST(a_user_traces_their_own_process)
{
	struct puppet *puppet = puppet_start_as(OTHER_UID);
	struct tracer *tracer = tracer_open(puppet, RSEQ);

	act_as(OTHER_UID);
	ASSERT_EQ(0, device_bind(tracer->fd, puppet->pid, NULL));
	ASSERT_EQ(0, tracer_go_live(tracer));
	puppet_ask(puppet, "calls", 12);
	EXPECT_EQ(12, tracer_witnessed(tracer, &puppet->program));
	tracer_close(tracer);
	check_restored(puppet);
}

TEST(another_users_process_is_refused)
{
	struct puppet *others = puppet_start_as(OTHER_UID);

	EXPECT_EQ(-EACCES, try_bind_as(THIRD_UID, others->pid));
	EXPECT_EQ(-EACCES, try_bind_as(OTHER_UID, puppet_start()->pid));
	EXPECT_EQ(-EACCES, try_bind_as(OTHER_UID, 1));
	EXPECT_EQ(0, try_bind(others->pid));
}

TEST(a_stranger_is_not_told_who_holds_a_process)
{
	struct puppet *puppet = puppet_start();
	struct xtrace_bind bind = {};
	int fd = device_open();

	tracer_bind(puppet, RSEQ);
	EXPECT_EQ(-EBUSY, device_bind(fd, puppet->pid, &bind));
	EXPECT_EQ(getpid(), bind.holder);
	act_as(OTHER_UID);
	EXPECT_EQ(-EACCES, device_bind(fd, puppet->pid, &bind));
	EXPECT_EQ(0, bind.holder);
}

TEST(a_process_that_is_not_dumpable_is_refused)
{
	struct puppet *puppet = puppet_start_as(OTHER_UID);

	puppet_ask(puppet, "set_dumpable", 0);
	EXPECT_EQ(-EACCES, try_bind_as(OTHER_UID, puppet->pid));
	EXPECT_EQ(0, try_bind(puppet->pid));
	puppet_ask(puppet, "set_dumpable", 1);
	EXPECT_EQ(0, try_bind_as(OTHER_UID, puppet->pid));
}

static int bind_as_sibling(void *puppet)
{
	return try_bind_as(OTHER_UID, ((struct puppet *)puppet)->pid);
}

TEST(yama_has_its_say)
{
	struct puppet *puppet = puppet_start_as(OTHER_UID);
	char *scope = set_parameter(YAMA_SCOPE, "0");

	EXPECT_EQ(0, in_child(bind_as_sibling, puppet));
	set_parameter(YAMA_SCOPE, "1");
	EXPECT_EQ(-EACCES, in_child(bind_as_sibling, puppet));
	EXPECT_EQ(0, try_bind_as(OTHER_UID, puppet->pid));
	puppet_ask(puppet, "allow_any_tracer", 0);
	EXPECT_EQ(0, in_child(bind_as_sibling, puppet));
	set_parameter(YAMA_SCOPE, "2");
	EXPECT_EQ(-EACCES, try_bind_as(OTHER_UID, puppet->pid));
	EXPECT_EQ(0, try_bind(puppet->pid));
	set_parameter(YAMA_SCOPE, scope);
}

TEST(a_process_without_an_address_space_is_refused)
{
	struct puppet *puppet = puppet_start();
	struct xtrace_bind bind = { .pidfd = dup(puppet->process->pidfd) };
	siginfo_t info;

	EXPECT_STREQ("kthreadd\n", file_read("/proc/2/comm", NULL));
	EXPECT_EQ(-ESRCH, try_bind(KTHREADD));

	kill(puppet->pid, SIGKILL);
	ASSERT_EQ(0, waitid(P_PID, puppet->pid, &info, WEXITED | WNOWAIT));
	EXPECT_EQ(-ESRCH, try_bind(puppet->pid));
	process_wait(puppet->process);
	EXPECT_EQ(-ESRCH,
		  device_command(device_open(), XTRACE_IOC_BIND, &bind));

	/* Nor does its pidfd name the next process to get its number. */
	set_parameter("/proc/sys/kernel/ns_last_pid",
		      strf("%d", info.si_pid - 1));
	ASSERT_EQ(info.si_pid, puppet_start()->pid);
	EXPECT_EQ(-ESRCH,
		  device_command(device_open(), XTRACE_IOC_BIND, &bind));
}

/* On ARM32, every process can. */
#ifdef __LP64__
TEST(a_process_that_cannot_run_the_trampolines_is_refused)
{
	struct puppet *puppet = puppet_start();

	EXPECT_EQ(-ENOEXEC, try_bind(served_start("idle32")->pid));
	ASSERT_EQ(0, puppet_ask(puppet, "forbid_counter", 0));
	EXPECT_EQ(-EOPNOTSUPP, try_bind(puppet->pid));
}
#endif

TEST(a_process_whose_first_thread_has_left_is_traced)
{
	struct puppet *puppet = puppet_start();
	long tid = puppet_ask(puppet, "hand_over", 0);
	struct tracer *tracer;

	WAIT_UNTIL(!count_mappings(puppet->pid, ""));
	tracer = tracer_start(puppet, RSEQ);
	EXPECT_EQ(tid, tracer_status(tracer).thread_id);
	puppet_ask(puppet, "calls", 6);
	EXPECT_EQ(6, tracer_witnessed(tracer, &puppet->program));
}

static int trace_in_pid_namespace(void *unused)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	struct xtrace_bind bind = {};

	puppet_ask(puppet, "calls", 6);
	device_bind(device_open(), puppet->pid, &bind);
	return tracer_witnessed(tracer, &puppet->program) == 6 &&
			       tracer_status(tracer).thread_id == 2 &&
			       bind.holder == 1 ?
		       0 :
		       -EINVAL;
}

TEST(a_tracer_works_inside_a_pid_namespace)
{
	ASSERT_EQ(0, unshare(CLONE_NEWPID));
	EXPECT_EQ(0, in_child(trace_in_pid_namespace, NULL));
}

/* Takes a little more than a megabyte of the quota. */
static int take_megabyte(struct tracer *tracer)
{
	tracer->rings.ring_size = (1 << 20) / NR_RINGS;
	return tracer_map_rings(tracer);
}

static struct tracer *bind_as(uid_t uid)
{
	struct tracer *tracer = tracer_open(puppet_start_as(uid), RSEQ);

	act_as(uid);
	MUST_WORK(device_bind(tracer->fd, tracer->puppet->pid, NULL));
	act_as(0);
	return tracer;
}

TEST(each_user_has_a_quota)
{
	struct tracer *first = bind_as(OTHER_UID), *second = bind_as(OTHER_UID);
	struct tracer *third = bind_as(THIRD_UID);
	__u64 bare = tracer_status(first).memory;
	char *quota = set_parameter(QUOTA, "2");

	/* Root gives these commands, and whoever bound pays. */
	EXPECT_EQ(0, take_megabyte(first));
	EXPECT_EQ(bare + first->rings.map_size, tracer_status(first).memory);
	EXPECT_EQ(-EDQUOT, take_megabyte(second));
	EXPECT_EQ(0, take_megabyte(third));
	tracer_close(first);
	EXPECT_EQ(0, take_megabyte(second));

	set_parameter(QUOTA, "1");
	EXPECT_EQ(-EDQUOT, tracer_add(second, &second->puppet->program,
				      &second->object));
	EXPECT_EQ(-EDQUOT,
		  try_bind_as(OTHER_UID, puppet_start_as(OTHER_UID)->pid));
	set_parameter(QUOTA, quota);
}

TEST(xtracectl_explains_a_refusal)
{
	struct puppet *puppet = puppet_start_as(OTHER_UID);
	char *pid = strf("%d", puppet->pid), *quota;
	struct process *tracer;

	tracer = process_finish(
		process_start_as(OTHER_UID, ARGV(xtracectl_path(), "attach",
						 "--backend", "kmod", pid)));
	EXPECT_EQ(1, tracer->status);
	EXPECT_CONTAINS(tracer->err, "join the group xtrace");

	quota = set_parameter(QUOTA, "0");
	tracer = xtracectl("attach", "--backend", "kmod", pid);
	set_parameter(QUOTA, quota);
	EXPECT_EQ(1, tracer->status);
	EXPECT_CONTAINS(tracer->err, QUOTA);
	check_restored(puppet);
}

TEST_HARNESS_MAIN
