// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A byte for each call. The newest are in memory, and the rest in a temporary
 * file, which has holes where all calls returned and seldom exists at all.
 */
#include <unistd.h>

#include "ctl/export/outcomes.h"
#include "ctl/util/log.h"

#define WINDOW_SIZE (1U << 18)

struct fates {
	struct export_job *job;
	/* The number of the next call, and of the window's first. */
	u64 next;
	u64 base;
	bool dirty;
	int fd;
	int error;
	u8 window[WINDOW_SIZE];
};

static const char *temporary_folder(void)
{
	return getenv("TMPDIR") ?: "/tmp";
}

static int create_file(void)
{
	char *path = format("%s/xtrace-XXXXXX", temporary_folder());
	int fd = mkstemp(path);

	if (fd >= 0)
		unlink(path);
	free(path);
	return fd;
}

static void spill(struct fates *fates, const u8 *bytes, size_t size, u64 at)
{
	if (fates->error)
		return;
	if (fates->fd < 0)
		fates->fd = create_file();
	errno = fates->fd < 0 ? errno : ENOSPC;
	if (fates->fd < 0 ||
	    pwrite(fates->fd, bytes, size, at) != (ssize_t)size)
		fates->error = errno;
}

static void move_window(struct fates *fates, u64 base)
{
	if (fates->dirty)
		spill(fates, fates->window, WINDOW_SIZE, fates->base);
	fates->dirty = false;
	fates->base = base;
	memset(fates->window, CALL_RETURNED, WINDOW_SIZE);
	if (fates->fd >= 0 &&
	    pread(fates->fd, fates->window, WINDOW_SIZE, base) < 0)
		fates->error = errno;
}

enum call_outcome fates_next(struct fates *fates)
{
	if (unlikely(fates->next - fates->base >= WINDOW_SIZE))
		move_window(fates, fates->next);
	return fates->window[fates->next++ - fates->base];
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct fates *fates = context;

	call->word = fates->next;
	fates_next(fates);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct fates *fates = context;

	if (likely(call_is_complete(call)))
		return;
	if (call->word < fates->base) {
		spill(fates, &call->outcome, 1, call->word);
		return;
	}
	fates->window[call->word - fates->base] = call->outcome;
	fates->dirty = true;
}

static void on_gap(void *context, const struct event *event,
		   const struct gap *gap)
{
	struct fates *fates = context;

	fates->job->nr_gaps += gap->cause != GAP_LATE;
}

static void on_other(void *context, const struct event *event,
		     const struct event_data *data)
{
	struct fates *fates = context;

	fates->job->nr_dropped += event->kind == EVENT_FUNCTION_OFF &&
				  event->aux == CHANGE_BY_BUDGET;
}

int fates_read(struct export_job *job, struct fates **result)
{
	static const struct calls_ops ops = {
		.enter = on_enter,
		.close = on_close,
		.gap = on_gap,
		.other = on_other,
	};
	struct fates *fates = xcalloc(1, sizeof(*fates));
	int err;

	fates->job = job;
	fates->fd = -1;
	err = job_pass(job, &ops, fates);
	if (err || fates->error)
		return fates_close(fates) ?: err;
	fates->next = 0;
	*result = fates;
	return 0;
}

int fates_close(struct fates *fates)
{
	int error = fates->error;

	if (fates->fd >= 0)
		close(fates->fd);
	free(fates);
	if (!error)
		return 0;
	return fail(
		-error,
		"cannot use a temporary file in %s: %s; set TMPDIR to another folder",
		temporary_folder(), strerror(error));
}
