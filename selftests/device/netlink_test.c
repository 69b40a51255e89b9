// SPDX-License-Identifier: GPL-2.0-only
/* The netlink family, through xtracectl's client and with malformed requests. */
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "ctl/backend/monitor.h"
#include "selftests/device/suite.h"
#include "uapi/xtrace_netlink.h"

#define MAX_HEARD 128

struct listing {
	struct module_attachment entries[MAX_HEARD];
	int count;
};

static void take_attachment(void *context,
			    const struct module_attachment *entry)
{
	struct listing *listing = context;

	listing->entries[listing->count++ % MAX_HEARD] = *entry;
}

static struct listing *list(void)
{
	struct listing *listing = calloc(1, sizeof(*listing));

	MUST_WORK(module_list(take_attachment, listing));
	return listing;
}

struct listener {
	struct monitor *monitor;
	struct notice heard[MAX_HEARD];
	int count, taken, overruns;
	bool wants_mappings;
};

static void take_notice(void *context, const struct notice *notice)
{
	struct listener *listener = context;

	listener->overruns += notice->kind == NOTICE_OVERRUN;
	if (notice->kind != NOTICE_MAPPINGS || listener->wants_mappings)
		listener->heard[listener->count++ % MAX_HEARD] = *notice;
}

static struct listener *listen_in(void)
{
	struct listener *listener = calloc(1, sizeof(*listener));

	listener->monitor = monitor_open();
	if (!listener->monitor)
		fail_test("cannot listen to the module");
	return listener;
}

static bool has_heard_more(struct listener *listener)
{
	monitor_read(listener->monitor, take_notice, listener);
	return listener->taken < listener->count;
}

/* The next notice must be of @kind, and about @tracer's attachment. */
static struct notice *expect_notice(struct listener *listener,
				    enum notice_kind kind,
				    const struct tracer *tracer)
{
	struct notice *notice;

	WAIT_UNTIL(has_heard_more(listener));
	notice = &listener->heard[listener->taken++];
	if (notice->kind != kind || notice->id != tracer->id ||
	    notice->pid != tracer->puppet->pid)
		fail_test("heard notice %d about process %d, not %d about %d",
			  notice->kind, notice->pid, kind, tracer->puppet->pid);
	return notice;
}

TEST(list_describes_each_attachment)
{
	struct puppet *puppet = puppet_start();
	struct tracer *live, *bare;
	struct module_attachment *entry;
	struct listing *listing;

	EXPECT_EQ(0, list()->count);
	live = tracer_start(puppet, RSEQ);
	bare = tracer_bind(puppet_start(), RSEQ);
	puppet_ask(puppet, "pin", 0);
	puppet_ask(puppet, "calls", RING_SIZE / XTRACE_SLOT_SIZE / 2 + 5);

	listing = list();
	ASSERT_EQ(2, listing->count);
	entry = &listing->entries[0];
	EXPECT_EQ(live->id, entry->id);
	EXPECT_EQ(puppet->pid, entry->pid);
	EXPECT_EQ(getpid(), entry->tracer);
	EXPECT_EQ(0, entry->uid);
	EXPECT_EQ(1, entry->nr_objects);
	EXPECT_EQ(puppet->program.count, entry->nr_patched);
	EXPECT_EQ(RING_SIZE, entry->bytes);
	EXPECT_EQ(10, entry->lost);
	EXPECT_EQ(tracer_status(live).memory, entry->memory);
	EXPECT_EQ(live->id + 1, listing->entries[1].id);

	ASSERT_EQ(0, tracer_detach(live));
	listing = list();
	ASSERT_EQ(1, listing->count);
	EXPECT_EQ(bare->id, listing->entries[0].id);
}

/* A message takes over 100 bytes, and the kernel's first buffer is a page. */
TEST(a_long_list_has_each_attachment_once)
{
	struct xtrace_bind bind;
	struct listing *listing;
	const int count = 48;

	for (int i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child)
			_exit(pause());
		ASSERT_EQ(0, device_bind(device_open(), child, &bind));
	}
	listing = list();
	ASSERT_EQ(count, listing->count);
	for (int i = 0; i < count; i++)
		EXPECT_EQ(bind.id - count + 1 + i, listing->entries[i].id);

	for (int i = 0; i < count; i++)
		kill(listing->entries[i].pid, SIGKILL);
	while (wait(NULL) > 0)
		continue;
}

static int count_listed(void *unused)
{
	return -list()->count;
}

TEST(a_user_lists_only_their_own_and_hears_nothing)
{
	struct tracer *own = tracer_open(puppet_start_as(OTHER_UID), RSEQ);
	struct listing *listing;

	tracer_bind(puppet_start_as(OTHER_UID), RSEQ);
	act_as(OTHER_UID);
	ASSERT_EQ(0, device_bind(own->fd, own->puppet->pid, NULL));
	listing = list();
	ASSERT_EQ(1, listing->count);
	EXPECT_EQ(own->puppet->pid, listing->entries[0].pid);
	EXPECT_EQ(OTHER_UID, listing->entries[0].uid);
	EXPECT_EQ(NULL, monitor_open());

	act_as(0);
	EXPECT_EQ(2, list()->count);
	ASSERT_EQ(0, unshare(CLONE_NEWPID));
	EXPECT_EQ(0, in_child(count_listed, NULL));
}

static struct nl_sock *connect_to_module(int *family)
{
	struct nl_sock *socket = nl_socket_alloc();

	*family = genl_connect(socket) ?:
			  genl_ctrl_resolve(socket, XTRACE_GENL_NAME);
	if (*family < 0)
		fail_test("no netlink family: %s", nl_geterror(*family));
	return socket;
}

static int join_notices(struct nl_sock *socket)
{
	int group = genl_ctrl_resolve_grp(socket, XTRACE_GENL_NAME,
					  XTRACE_GENL_NOTICES);

	return setsockopt(nl_socket_get_fd(socket), SOL_NETLINK,
			  NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)) ?
		       -errno :
		       0;
}

TEST(a_user_namespace_gives_no_privilege)
{
	struct nl_sock *socket;
	int family;

	tracer_bind(puppet_start(), RSEQ);
	socket = connect_to_module(&family);
	act_as(OTHER_UID);
	EXPECT_EQ(-EPERM, join_notices(socket));
	ASSERT_EQ(0, unshare(CLONE_NEWUSER));
	EXPECT_EQ(-EPERM, join_notices(connect_to_module(&family)));
	EXPECT_EQ(0, list()->count);
}

struct request {
	struct nlmsghdr netlink;
	struct genlmsghdr generic;
	struct nlattr attribute;
	__u32 value;
};

#define BARE_SIZE offsetof(struct request, attribute)

/* The error that comes back, or 0 for any other answer. */
static int send_raw(struct request request, size_t size, int flags)
{
	struct {
		struct nlmsghdr netlink;
		int error;
	} reply;
	int family;
	struct nl_sock *socket = connect_to_module(&family);
	int fd = nl_socket_get_fd(socket);

	request.netlink = (struct nlmsghdr){
		.nlmsg_len = size,
		.nlmsg_type = family,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
	};
	if (send(fd, &request, size, 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), 0) != sizeof(reply))
		fail_test("no answer from the module: %m");
	nl_socket_free(socket);
	return reply.netlink.nlmsg_type == NLMSG_ERROR ? reply.error : 0;
}

static void check_malformed(struct __test_metadata *_metadata)
{
	const struct request valid = { .generic.cmd = XTRACE_CMD_LIST };
	struct request request = valid;

	EXPECT_EQ(0, send_raw(valid, BARE_SIZE, NLM_F_DUMP));
	EXPECT_EQ(-EOPNOTSUPP, send_raw(valid, BARE_SIZE, 0));
	EXPECT_EQ(-EINVAL, send_raw(valid, BARE_SIZE - 2, NLM_F_DUMP));
	request.generic.reserved = 1;
	EXPECT_EQ(-EINVAL, send_raw(request, BARE_SIZE, NLM_F_DUMP));

	/* Nobody can make the module announce anything. */
	request = valid;
	for (int command = 0; command <= XTRACE_CMD_MAPPINGS + 1; command++) {
		request.generic.cmd = command;
		EXPECT_EQ(-EOPNOTSUPP, send_raw(request, BARE_SIZE, 0));
	}

	request = valid;
	for (int type = 0; type <= XTRACE_ATTR_PID; type++) {
		request.attribute = (struct nlattr){ 8, type };
		EXPECT_EQ(-EINVAL,
			  send_raw(request, sizeof(request), NLM_F_DUMP));
	}
}

TEST(malformed_requests_are_refused)
{
	tracer_bind(puppet_start(), RSEQ);
	check_malformed(_metadata);
	act_as(OTHER_UID);
	check_malformed(_metadata);
}

static atomic_bool stop_listing;

/* Returns how many lists were wrong. */
static void *keep_listing(void *steady)
{
	long wrong = 0;

	while (!stop_listing) {
		struct listing *listing = list();

		wrong += !listing->count ||
			 listing->entries[0].id !=
				 ((struct tracer *)steady)->id;
		free(listing);
	}
	return (void *)wrong;
}

TEST(threads_list_while_attachments_come_and_go)
{
	struct tracer *steady = tracer_bind(puppet_start(), RSEQ);
	struct puppet *puppet = puppet_start();
	pthread_t listers[2];
	void *wrong;

	for (size_t i = 0; i < ARRAY_SIZE(listers); i++)
		pthread_create(&listers[i], NULL, keep_listing, steady);
	for (int i = 0; i < 10; i++)
		tracer_close(tracer_start(puppet, RSEQ));
	stop_listing = true;
	for (size_t i = 0; i < ARRAY_SIZE(listers); i++) {
		pthread_join(listers[i], &wrong);
		EXPECT_EQ(NULL, wrong);
	}
}

TEST(attach_fork_exit_and_detach_are_announced)
{
	struct listener *listener = listen_in();
	struct puppet *puppet = puppet_start(), *other = puppet_start();
	struct tracer *tracer = tracer_start(puppet, RSEQ);
	struct notice *notice;
	long child;

	expect_notice(listener, NOTICE_ATTACH, tracer);

	/* None of these is news. */
	puppet_ask(other, "run_child", 0);
	process_wait(other->process);
	puppet_ask(puppet, "run_thread", 0);
	puppet_ask(puppet, "hand_over", 0);

	child = puppet_ask(puppet, "run_child", 0);
	notice = expect_notice(listener, NOTICE_FORK, tracer);
	EXPECT_EQ(child, notice->child);
	EXPECT_FALSE(notice->shares_memory);

	child = puppet_ask(puppet, "run_vfork_child", 0);
	notice = expect_notice(listener, NOTICE_FORK, tracer);
	EXPECT_EQ(child, notice->child);
	EXPECT_TRUE(notice->shares_memory);

	puppet_ask(puppet, "start_spinning", 1000);
	process_stop(puppet->process, SIGKILL);
	expect_notice(listener, NOTICE_EXIT, tracer);
	ASSERT_EQ(0, tracer_detach(tracer));
	expect_notice(listener, NOTICE_DETACH, tracer);
	tracer_close(tracer);
	EXPECT_FALSE(has_heard_more(listener));
}

TEST(exec_is_the_last_news_of_a_process)
{
	struct listener *listener = listen_in();
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);

	expect_notice(listener, NOTICE_ATTACH, tracer);
	puppet_ask(puppet, "hand_over", 0);
	puppet_exec(puppet);
	expect_notice(listener, NOTICE_EXEC, tracer);
	puppet_ask(puppet, "run_child", 0);
	process_wait(puppet->process);
	EXPECT_FALSE(has_heard_more(listener));
}

TEST(changes_of_code_are_announced)
{
	struct puppet *puppet = puppet_start();
	struct tracer *tracer = tracer_bind(puppet, RSEQ);
	struct listener *listener = listen_in();

	listener->wants_mappings = true;
	puppet_ask(puppet, "map_anonymous_code", puppet->program.base - PAGE);
	expect_notice(listener, NOTICE_MAPPINGS, tracer);
	puppet_load_library(puppet);
	expect_notice(listener, NOTICE_MAPPINGS, tracer);
	tracer_close(tracer);

	tracer = tracer_bind(puppet, RSEQ);
	listener = listen_in();
	listener->wants_mappings = true;
	puppet_ask(puppet, "unload", 0);
	expect_notice(listener, NOTICE_MAPPINGS, tracer);
}

TEST(a_listener_is_told_that_it_fell_behind)
{
	struct listener *listener = listen_in();
	struct puppet *puppet = puppet_start();

	setsockopt(monitor_fd(listener->monitor), SOL_SOCKET, SO_RCVBUF,
		   &(int){ 0 }, sizeof(int));
	for (int i = 0; i < 8; i++)
		tracer_close(tracer_bind(puppet, RSEQ));
	has_heard_more(listener);
	EXPECT_EQ(1, listener->overruns);
}

TEST_HARNESS_MAIN
