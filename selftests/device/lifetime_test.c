// SPDX-License-Identifier: GPL-2.0-only
/* Whichever of tracer, target and module goes first, the others are unharmed. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "selftests/device/suite.h"

static long module_users(void)
{
	return strtol(file_read("/sys/module/xtrace/refcnt", NULL), NULL, 10);
}

TEST_BOTH_PROTOCOLS(closing_restores_and_mappings_do_not_grow)
{
	struct puppet *puppet = puppet_start();
	size_t mappings = 0;

	for (int i = 0; i < 4; i++) {
		struct tracer *tracer = tracer_start(puppet, protocol);

		puppet_ask(puppet, "calls", 10);
		EXPECT_EQ(10, tracer_witnessed(tracer, &puppet->program));
		tracer_close(tracer);
		check_restored(puppet);
		puppet_ask(puppet, "calls", 10);

		mappings = mappings ?: count_mappings(puppet->pid, "");
		EXPECT_EQ(mappings, count_mappings(puppet->pid, ""));
		EXPECT_EQ(protocol == ATOMIC,
			  count_mappings(puppet->pid, "xtrace-parked"));
		EXPECT_EQ(0, module_users());
	}
}

TEST_BOTH_PROTOCOLS(a_killed_tracer_leaves_the_text_restored)
{
	struct puppet *puppet = puppet_start();
	int live[2];
	pid_t child;
	char byte;

	puppet_ask(puppet, "start_spinning", 100);
	ASSERT_EQ(0, pipe(live));
	child = fork();
	if (!child) {
		struct tracer *tracer = tracer_start(puppet, protocol);

		tracer_mmap(tracer);
		close(live[1]);
		for (int i = 0;; i++)
			MUST_WORK(tracer_patch(tracer, &puppet->program,
					       tracer->object,
					       XTRACE_MODE_OFF + i % 2));
	}
	close(live[1]);
	ASSERT_EQ(0, read(live[0], &byte, 1));
	WAIT_UNTIL(changed_text_bytes(puppet->pid));
	kill(child, SIGKILL);
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	check_restored(puppet);
	puppet_ask(puppet, "stop_spinning", 0);
}

TEST(the_records_outlive_a_killed_target)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);

	puppet_ask(puppet, "calls", 10);
	process_stop(puppet->process, SIGKILL);
	EXPECT_EQ(POLLIN | POLLHUP, device_poll(tracer->fd, 0));
	EXPECT_EQ(XTRACE_STATE_ARMED | XTRACE_STATE_GONE,
		  tracer_status(tracer).state);
	EXPECT_EQ(-ESRCH, tracer_arm(tracer));
	EXPECT_EQ(-ESRCH, tracer_patch(tracer, &puppet->program, tracer->object,
				       XTRACE_MODE_OFF));
	EXPECT_EQ(0, tracer_remove(tracer, tracer->object));
	EXPECT_EQ(0, tracer_detach(tracer));
	EXPECT_EQ(10, tracer_witnessed(tracer, &puppet->program));
}

TEST(an_attachment_does_not_cross_exec)
{
	struct puppet *puppet = puppet_start();
	struct tracer *before = tracer_start(puppet, RSEQ), *after;

	puppet_exec(puppet);
	EXPECT_EQ(POLLHUP, device_poll(before->fd, PATIENCE_MS));
	EXPECT_EQ(0, tracer_status(before).thread_pointer);
	EXPECT_EQ(0, count_mappings(puppet->pid, "xtrace"));

	after = tracer_start(puppet, RSEQ);
	EXPECT_EQ(-ESRCH, tracer_patch(before, &puppet->program, before->object,
				       XTRACE_MODE_OFF));
	tracer_close(before);
	puppet_ask(puppet, "calls", 10);
	EXPECT_EQ(10, tracer_witnessed(after, &puppet->program));
}

TEST(a_stopped_target_does_not_hold_up_its_tracer)
{
	struct puppet *puppet = puppet_start();

	puppet_ask(puppet, "start_spinning", 0);
	process_freeze(puppet->process);
	tracer_close(tracer_start(puppet, RSEQ));
	check_restored(puppet);
	kill(puppet->pid, SIGCONT);
	puppet_ask(puppet, "stop_spinning", 0);
}

/* As a child does that was forked by a signal handler, amid a record. */
TEST(a_child_may_write_where_atomic_rings_were)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, ATOMIC);
	struct xtrace_ring *ring = tracer_mmap(tracer);

	EXPECT_EQ(0, puppet_ask(puppet, "child_overwrites",
				tracer->rings.address));
	EXPECT_EQ(XTRACE_RING_VERSION, ring->version);
	ASSERT_EQ(0, tracer_detach(tracer));
	EXPECT_EQ(0, puppet_ask(puppet, "overwrite", tracer->rings.address));
	EXPECT_EQ(XTRACE_RING_VERSION, ring->version);
}

static ino_t inode_of_rings(const struct tracer *tracer)
{
	__u64 start = tracer->rings.address;
	struct stat status;

	if (stat(strf("/proc/%d/map_files/%llx-%llx", tracer->puppet->pid,
		      start, start + tracer->rings.map_size),
		 &status))
		fail_test("the rings' place is not mapped: %m");
	return status.st_ino;
}

/* A replacement that failed would leave a hole for a late writer to fall in. */
TEST(the_mapping_of_atomic_rings_is_never_replaced)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, ATOMIC);
	ino_t inode = inode_of_rings(tracer);

	puppet_ask(puppet, "haunt", tracer->rings.address);
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(0, tracer_detach(tracer));
		EXPECT_EQ(inode, inode_of_rings(tracer));
		tracer = tracer_bind(puppet, ATOMIC);
		tracer->rings.address = 0;
		ASSERT_EQ(0, tracer_go_live(tracer));
		EXPECT_EQ(inode, inode_of_rings(tracer));
	}
	puppet_ask(puppet, "haunt", 0);
}

/* Their mappings are of one file, and detach takes back all of a file's pages. */
TEST(a_child_does_not_reuse_its_parents_parked_rings)
{
	struct puppet *puppet = puppet_start(), child = *puppet;
	struct tracer *tracer, *of_child;

	tracer_close(tracer_start(puppet, ATOMIC));
	child.pid = (pid_t)puppet_ask(puppet, "leave_child", 0);
	tracer = tracer_start(puppet, ATOMIC);
	of_child = tracer_start(&child, ATOMIC);
	EXPECT_NE(inode_of_rings(tracer), inode_of_rings(of_child));
	tracer_close(of_child);
	puppet_ask(puppet, "calls", 10);
	EXPECT_EQ(10, tracer_witnessed(tracer, &puppet->program));

	tracer_close(tracer_start(&child, ATOMIC));
	EXPECT_EQ(2, count_mappings(child.pid, "xtrace-parked"));
}

/* Were the rings counted as locked, the target could allocate no more. */
TEST_BOTH_PROTOCOLS(rings_do_not_use_up_a_limit_on_locked_memory)
{
	struct rlimit limit = { 1 << 20, 1 << 20 };
	struct puppet *puppet;
	struct tracer *tracer;

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	puppet = puppet_start_as(OTHER_UID);
	ASSERT_EQ(0, puppet_ask(puppet, "lock_future", 0));
	tracer = tracer_bind(puppet, protocol);
	tracer->rings.ring_size = limit.rlim_cur;
	ASSERT_EQ(0, tracer_go_live(tracer));
	puppet_ask(puppet, "calls", 10);
	EXPECT_EQ(10, tracer_witnessed(tracer, &puppet->program));
	EXPECT_TRUE(puppet_ask(puppet, "allocate", 4096));
	tracer_close(tracer);
	EXPECT_TRUE(puppet_ask(puppet, "allocate", 4096));
	EXPECT_FALSE(puppet_ask(puppet, "allocate", limit.rlim_cur));
}

TEST(a_limit_on_the_address_space_is_respected)
{
	struct rlimit limit = { 16 << 20, 16 << 20 };
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);

	ASSERT_EQ(0, prlimit(puppet->pid, RLIMIT_AS, &limit, NULL));
	tracer->rings.ring_size = limit.rlim_cur / NR_RINGS;
	EXPECT_EQ(-ENOSPC, tracer_map_rings(tracer));
	EXPECT_TRUE(puppet_ask(puppet, "allocate", 4096));
	tracer->rings.ring_size = RING_SIZE;
	EXPECT_EQ(0, tracer_map_rings(tracer));

	limit.rlim_cur = 0;
	ASSERT_EQ(0, prlimit(puppet->pid, RLIMIT_AS, &limit, NULL));
	EXPECT_EQ(-ENOSPC,
		  tracer_add(tracer, &puppet->program, &tracer->object));
}

TEST_BOTH_PROTOCOLS(the_module_unloads_under_a_process_that_it_traced)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_start(puppet, protocol);

	puppet_ask(puppet, "start_spinning", 1000);
	puppet_ask(puppet, "leave_child", 0);
	EXPECT_EQ(-1, syscall(SYS_delete_module, "xtrace", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);
	tracer_close(tracer);
	EXPECT_EQ(0, syscall(SYS_delete_module, "xtrace", O_NONBLOCK));
	EXPECT_EQ(-1, access(XTRACE_DEVICE, F_OK));
	puppet_ask(puppet, "run_child", 0);
	puppet_ask(puppet, "stop_spinning", 0);
	module_load();

	tracer = tracer_start(puppet, protocol);
	puppet_ask(puppet, "calls", 10);
	EXPECT_EQ(10, tracer_witnessed(tracer, &puppet->program));
	EXPECT_EQ(1, count_mappings(puppet->pid, "xtrace-arena"));
}

static int load_module(void *unused)
{
	int fd = open(getenv("XTRACE_MODULE"), O_RDONLY);

	return syscall(SYS_finit_module, fd, "", 0) ? -errno : 0;
}

TEST(without_the_module_xtracectl_says_so)
{
	char *pid = strf("%d", puppet_start()->pid);
	struct process *tracer;

	module_unload();
	tracer = xtracectl("attach", "--backend", "kmod", pid);
	module_load();
	EXPECT_EQ(1, tracer->status);
	EXPECT_CONTAINS(tracer->err, "modprobe xtrace");
}

TEST(the_module_loads_only_in_the_initial_pid_namespace)
{
	module_unload();
	EXPECT_EQ(0, unshare(CLONE_NEWPID));
	EXPECT_EQ(-EINVAL, in_child(load_module, NULL));
	module_load();
}

TEST_HARNESS_MAIN
