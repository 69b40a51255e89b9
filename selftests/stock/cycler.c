// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>

#include "ctl/record/recorder.h"
#include "selftests/lib/check.h"
#include "selftests/stock/cycler.h"

#define RING_SIZE (256 << 10)

static void step(struct recorder *recorder, time_t deadline)
{
	struct notification news;

	if (deadline_passed(deadline))
		fail_test("the recorder kept the test waiting for too long");
	poll(NULL, 0, 1);
	recorder_step(recorder);
	while (recorder_take_notification(recorder, &news)) {
		if (news.kind == NOTIFY_REFUSED ||
		    (news.kind == NOTIFY_LEFT && news.end != END_DETACH) ||
		    (news.kind == NOTIFY_MESSAGE &&
		     news.level != LOG_LEVEL_INFO))
			fail_test("process %d: notification %d, error %d: %s",
				  news.pid, news.kind, news.error,
				  news.text ?: "no text");
		free(news.text);
	}
}

#define STEP_UNTIL(recorder, condition)              \
	do {                                         \
		time_t deadline_ = deadline_start(); \
		while (!(condition))                 \
			step(recorder, deadline_);   \
	} while (0)

struct recorder *cycler_start(pid_t anchor, const char *const patterns[])
{
	static struct record_options options;
	struct recorder *recorder;

	record_options_init(&options);
	while (*patterns)
		vec_push(&options.filter.functions.patterns, *patterns++);
	vec_push(&options.filter.objects.patterns, "redis-*");
	options.ring_size = RING_SIZE;
	options.max_overhead = 0;
	record_options_finish(&options);
	if (recorder_init(BACKEND_PTRACE, false))
		fail_test("cannot set up the recorder");
	recorder = recorder_new(&options);
	recorder_add(recorder, anchor);
	recorder_start(recorder);
	STEP_UNTIL(recorder, !recorder_start_result(recorder));
	return recorder;
}

unsigned int cycler_attach(struct recorder *recorder, pid_t pid)
{
	struct process_status status;

	recorder_admit(recorder, pid);
	STEP_UNTIL(recorder, recorder_describe(recorder, pid, &status, 1) &&
				     status.events);
	return status.nr_functions;
}

void cycler_detach(struct recorder *recorder, pid_t pid)
{
	u64 ticket = 0;
	int err;

	STEP_UNTIL(recorder, (err = recorder_detach(recorder, pid, &ticket)) !=
				     -EINPROGRESS);
	if (err)
		fail_test("cannot detach: %s", strerror(-err));
	STEP_UNTIL(recorder, !recorder_holds(recorder, pid));
}

unsigned long long cycler_stop(struct recorder *recorder)
{
	u64 events;

	recorder_stop(recorder);
	STEP_UNTIL(recorder, recorder_state(recorder) == RECORDER_FINISHED);
	events = recorder_status(recorder).events;
	recorder_free(recorder);
	recorder_exit();
	return events;
}
