// SPDX-License-Identifier: GPL-2.0-only
/* The catalog of an endless recording, and the units of control groups. */
#include "ctl/process/unit.h"
#include "ctl/record/policy/forget.h"
#include "selftests/lib/harness.h"

static struct forgetting forgetting;
static struct catalog catalog;
static struct map alive;

static u32 start_process(u32 pid)
{
	u32 process =
		forgetting_add_process(&forgetting, &catalog, pid, "shop");

	catalog_name_thread(&catalog, process, pid, "main");
	return process;
}

static void keep_alive(u32 process, u32 tid)
{
	map_put(&alive, map_key(process, 0), &alive);
	map_put(&alive, map_key(process, tid), &alive);
}

static void review(u64 now, u64 horizon)
{
	forgetting_review(&forgetting, &catalog, &alive, now, horizon);
}

TEST(what_has_ended_stays_while_the_history_reaches_back_to_it)
{
	keep_alive(start_process(10), 10);
	catalog_name_thread(&catalog, 0, 10, "renamed");
	catalog_name_thread(&catalog, 0, 11, "brief");
	start_process(20);
	review(100, 50);
	review(200, 100);
	EXPECT_EQ(3, catalog.threads.count);
	EXPECT_STREQ("brief", catalog_thread_name(&catalog, 0, 11));
	EXPECT_EQ(2, start_process(30));

	review(300, 101);
	EXPECT_STREQ("renamed", catalog_thread_name(&catalog, 0, 10));
	EXPECT_EQ(NULL, catalog_thread_name(&catalog, 0, 11));
	EXPECT_EQ(NULL, catalog_thread_name(&catalog, 1, 20));
	EXPECT_STREQ("main", catalog_thread_name(&catalog, 2, 30));
	review(400, 101);
	EXPECT_EQ(1, start_process(40));
	EXPECT_EQ(40, catalog_pid(&catalog, 1));
	EXPECT_EQ(3, start_process(50));
}

TEST(a_server_that_forks_for_ever_needs_only_so_much)
{
	for (u32 now = 10; now < 510; now++) {
		for (u32 i = 0; i < 100; i++)
			start_process(now * 100 + i);
		vec_push(&catalog.clocks,
			 (struct clock_sample){ .monotonic_ns = now });
		review(now, now - 3);
	}
	EXPECT_EQ(500, catalog.processes.count);
	EXPECT_EQ(400, catalog.threads.count);
	ASSERT_EQ(4, catalog.clocks.count);
	EXPECT_EQ(506, catalog.clocks.items[0].monotonic_ns);
}

TEST(a_unit_is_the_systems_own)
{
	static const char user[] =
		"/user.slice/user-1000.slice/user@1000.service/app.slice/shop.service";

	EXPECT_TRUE(cgroup_is_in_unit("/system.slice/shop.service", "shop"));
	EXPECT_TRUE(cgroup_is_in_unit("/system.slice/shop.service/workers",
				      "shop.service"));
	EXPECT_TRUE(cgroup_is_in_unit(
		"/system.slice/system-shop.slice/shop@1.service", "shop@*"));
	EXPECT_TRUE(cgroup_is_in_unit("/web.slice/shop.service", "web.slice"));
	EXPECT_TRUE(cgroup_is_in_unit("/system.slice/_cpu.service", "cpu"));
	EXPECT_TRUE(cgroup_is_in_unit(user, "user@1000"));

	EXPECT_FALSE(cgroup_is_in_unit(user, "shop"));
	EXPECT_FALSE(cgroup_is_in_unit(user, "app.slice"));
	EXPECT_FALSE(cgroup_is_in_unit(
		"/system.slice/docker-1.scope/system.slice/shop.service",
		"shop"));
	EXPECT_FALSE(cgroup_is_in_unit(
		"/lxc.payload.a/system.slice/shop.service", "shop"));
	EXPECT_FALSE(cgroup_is_in_unit("/docker/1/system.slice/shop.service",
				       "shop"));
	EXPECT_FALSE(cgroup_is_in_unit("/../shop.service", "shop"));
	EXPECT_FALSE(cgroup_is_in_unit("/", "*"));
}

TEST_HARNESS_MAIN
