// SPDX-License-Identifier: GPL-2.0-only
/* status, set and detach, from another terminal. */
#include <sys/socket.h>
#include <sys/un.h>

#include "selftests/lib/hazard.h"

/* So that "status" sees this test's tracers, and no others. */
static struct process *start_workers(void)
{
	setenv("XTRACE_RUNTIME_DIR", "sockets", 1);
	return served_start("workers");
}

static json_t *status_of(const struct process *target)
{
	json_t *all = json_object_get(xtracectl_json("status", "--json"),
				      "attachments");
	json_t *attachment;
	size_t i;

	json_array_foreach(all, i, attachment)
		if (json_int_at(attachment, "pid") == target->pid)
			return attachment;
	return NULL;
}

TEST(status_shows_the_counters)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid, "-f", "*work");
	json_t *status;

	ask(target, "calls", 21);
	status = status_of(target);
	ASSERT_NE(NULL, status);
	EXPECT_STREQ("workers", json_string_at(status, "name"));
	EXPECT_EQ(tracer->pid, json_int_at(status, "tracer"));
	EXPECT_STREQ(test_backend(), json_string_at(status, "backend"));
	EXPECT_STREQ("rseq", json_string_at(status, "protocol"));
	EXPECT_EQ(2, json_int_at(status, "functions"));
	EXPECT_EQ(42, json_int_at(status, "events"));
	EXPECT_EQ(0, json_int_at(status, "lost"));
	EXPECT_STREQ(scratch_path("xtrace.data"),
		     json_string_at(status, "output"));
	EXPECT_EQ(test_backend_is("kmod"), !!json_object_get(status, "module"));
	EXPECT_CONTAINS(xtracectl("status", id_of(target))->out, "workers");

	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(NULL, status_of(target));
}

TEST(set_adds_and_removes_functions)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid, "-f", "work");
	struct seen_trace *trace;

	ask(target, "mixed", 1);
	EXPECT_CONTAINS(
		xtracectl("set", id_of(target), "-f", "other_work")->err,
		"now has 2 functions");
	ask(target, "mixed", 10);
	EXPECT_EQ(0,
		  xtracectl("set", id_of(target), "-x", "*work", "-f", "relay")
			  ->status);
	ask(target, "mixed", 100);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(22, count_entries(trace, "work", ANY_PID));
	EXPECT_EQ(10, count_entries(trace, "other_work", ANY_PID));
	EXPECT_EQ(100, count_entries(trace, "relay", ANY_PID));
}

TEST(set_switches_argument_capture)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid, "-f", "work");
	json_t *events;

	ask(target, "calls", 1);
	EXPECT_EQ(0, xtracectl("set", id_of(target), "--args", "on")->status);
	ask(target, "calls", 2);
	EXPECT_EQ(0, xtracectl("set", id_of(target), "--args", "off")->status);
	ask(target, "calls", 1);
	detach_cleanly(tracer, target->pid);

	events = xtracectl_json_lines("dump", "--json");
	EXPECT_EQ(NULL, json_object_get(json_array_get(events, 0), "args"));
	EXPECT_STREQ("0x3",
		     json_string_value(json_array_get(
			     json_object_get(json_array_get(events, 4), "args"),
			     0)));
	EXPECT_STREQ(
		"0x6",
		json_string_value(json_array_get(
			json_object_get(json_array_get(events, 5), "ret"), 0)));
	EXPECT_STREQ("enter",
		     json_string_at(json_array_get(events, 6), "kind"));
	EXPECT_EQ(NULL, json_object_get(json_array_get(events, 6), "args"));
}

TEST(switching_under_busy_threads_invents_no_unwind)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid, "-f", "other_work");
	json_t *function;

	ask(target, "start_spinning", 0);
	for (int i = 0; i < (test_runs_at_full_speed() ? 4 : 2); i++) {
		ask(target, "progress", 1);
		ASSERT_EQ(0, xtracectl("set", id_of(target),
				       i % 2 ? "-f" : "-x", "other_work")
				     ->status);
	}
	ask(target, "stop_spinning", 0);
	detach_cleanly(tracer, target->pid);

	function = report_function(xtracectl_json("report", "--json"),
				   "other_work");
	ASSERT_NE(NULL, function);
	EXPECT_EQ(0, json_int_at(function, "unwound"));
}

TEST(a_wrong_name_changes_nothing)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid, "-f", "work");
	struct process *set =
		xtracectl("set", id_of(target), "-x", "work", "-f", "realy");

	EXPECT_EQ(1, set->status);
	EXPECT_CONTAINS(set->err, "realy");
	EXPECT_CONTAINS(set->err, "relay");
	EXPECT_EQ(2, xtracectl("set", id_of(target))->status);
	EXPECT_CONTAINS(xtracectl("snapshot", id_of(target))->err, "--flight");
	ask(target, "calls", 5);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(10, trace_load_whole("xtrace.data")->events.count);
}

TEST(detach_returns_with_the_trace_complete)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid), *report, *set;

	ask(target, "calls", 77);
	EXPECT_EQ(0, xtracectl("detach", id_of(target))->status);
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	report = xtracectl("report", "--json");
	EXPECT_STREQ("", report->err);
	EXPECT_EQ(77, report_calls(output_json(report), "work"));
	EXPECT_EQ(0, process_wait(tracer));

	set = xtracectl("set", id_of(target), "-f", "work");
	EXPECT_EQ(1, set->status);
	EXPECT_CONTAINS(set->err, "is not being traced");
}

TEST(several_processes_share_a_trace_and_leave_one_by_one)
{
	struct process *first = start_workers(), *second = start_workers();
	struct process *tracer = attach_start(first->pid, id_of(second));
	struct seen_trace *trace;

	ask(first, "calls", 3);
	ask(second, "calls", 50);
	EXPECT_EQ(0, xtracectl("detach", id_of(first))->status);
	EXPECT_EQ(0, changed_text_bytes(first->pid));
	ask(first, "calls", 3);
	ask(second, "calls", 50);
	detach_cleanly(tracer, second->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(3, count_entries(trace, "work", first->pid));
	EXPECT_EQ(100, count_entries(trace, "work", second->pid));
}

TEST(one_bad_pid_leaves_the_others_untouched)
{
	struct process *target = start_workers();
	struct process *plain = target_start("tableless"), *tracer;
	size_t mappings = count_mappings(target->pid, "");

	EXPECT_STREQ("up", process_ask(plain, "up"));
	tracer = attach_spawn(target->pid, id_of(plain));
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "sleds");
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(mappings, count_mappings(target->pid, ""));
}

static int connect_to(const struct process *tracer)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	sprintf(address.sun_path, "sockets/%d.sock", tracer->pid);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		fail_test("cannot connect to %s", address.sun_path);
	return fd;
}

static char *exchange(int fd, const char *request)
{
	char reply[512] = "";

	if (write(fd, request, strlen(request)) < 0 ||
	    read(fd, reply, sizeof(reply) - 1) < 0)
		fail_test("cannot send %s", request);
	return strf("%s", reply);
}

TEST(bad_requests_do_not_disturb_the_recording)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid);

	connect_to(tracer);
	EXPECT_STREQ("", exchange(connect_to(tracer), "not JSON"));
	EXPECT_CONTAINS(exchange(connect_to(tracer), "{\"version\": 99}"),
			"control protocol 1");
	EXPECT_CONTAINS(exchange(connect_to(tracer),
				 "{\"version\": 1, \"command\": \"dance\"}"),
			"does not know the command 'dance'");
	EXPECT_CONTAINS(
		exchange(
			connect_to(tracer),
			"{\"version\": 1, \"command\": \"set\", \"pid\": \"x\"}"),
		"error");
	ask(target, "calls", 5);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(10, trace_load_whole("xtrace.data")->events.count);
}

TEST(another_user_is_not_obeyed)
{
	struct process *target = start_workers();
	struct process *tracer = attach_start(target->pid);
	char *request =
		strf("{\"version\": 1, \"command\": \"detach\", \"pid\": %d}",
		     target->pid);
	int fd;

	/* As if the folder's mode did not keep others out. */
	ASSERT_EQ(0, run_command("chmod", "-R", "a+rwX", ".")->status);
	ASSERT_EQ(0, seteuid(OTHER_UID));
	fd = connect_to(tracer);
	ASSERT_EQ(0, seteuid(0));
	EXPECT_CONTAINS(exchange(fd, request), "belongs to user 0");
	ask(target, "calls", 5);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(10, trace_load_whole("xtrace.data")->events.count);
}

TEST_HARNESS_MAIN
