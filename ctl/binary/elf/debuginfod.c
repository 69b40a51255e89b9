// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fetching debug files from debuginfod servers, without waiting long for them.
 *
 * While a running process waits to be traced, all its files share LIVE_BUDGET.
 * Anything else may download for as long as data keeps coming. Once a request has
 * been cut short, the servers are left alone for a PERIOD, and only the files in
 * the library's cache are found.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/binary/elf/debug_file.h"
#include "ctl/util/log.h"
#include "ctl/util/path.h"
#include "ctl/util/units.h"

#define LIVE_BUDGET   (3 * NSEC_PER_SEC)
#define SILENCE_LIMIT (30 * NSEC_PER_SEC)
#define PERIOD	      (600 * NSEC_PER_SEC)

/* Loaded on demand: it brings in libcurl, which would slow every start. */
struct library {
	void *(*begin)(void);
	void (*set_progress)(void *client,
			     int (*progress)(void *client, long done,
					     long total));
	int (*find)(void *client, const char *id, int size, char **path);
	void (*end)(void *client);
};

struct request {
	bool is_live;
	u64 deadline;
	long done;
	bool was_cut;
};

static __thread struct request request;
static _Atomic u64 resting_until;
/* How much of LIVE_BUDGET is spent, in the PERIOD that ends then. */
static _Atomic u64 live_spent, live_period_end;

static bool load(struct library *library)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!handle)
		return false;
	library->begin = dlsym(handle, "debuginfod_begin");
	library->set_progress = dlsym(handle, "debuginfod_set_progressfn");
	library->find = dlsym(handle, "debuginfod_find_debuginfo");
	library->end = dlsym(handle, "debuginfod_end");
	return library->begin && library->set_progress && library->find &&
	       library->end;
}

/* Called at least once a second. Until data comes, @total is 0 or less. */
static int on_progress(void *client, long done, long total)
{
	if (!request.is_live && total > 0 && done != request.done)
		request.deadline = now_ns() + SILENCE_LIMIT;
	request.done = done;
	request.was_cut |= now_ns() >= request.deadline;
	return request.was_cut;
}

static char *cache_path(const char *build_id)
{
	const char *cache = secure_getenv("DEBUGINFOD_CACHE_PATH");
	const char *home = secure_getenv("HOME") ?: "";
	const char *caches = secure_getenv("XDG_CACHE_HOME");

	if (cache)
		return format("%s/%s/debuginfo", cache, build_id);
	return format("%s%s/debuginfod_client/%s/debuginfo", caches ?: home,
		      caches ? "" : "/.cache", build_id);
}

static void give_up(const struct debug_query *query)
{
	char *path = cache_path(query->build_id);
	u64 now = now_ns();
	struct stat status;

	/* Before 0.189, the library notes a cut request as "no such file". */
	if (!stat(path, &status) && !status.st_size)
		unlink(path);
	free(path);
	if (atomic_exchange(&resting_until, now + PERIOD) < now)
		pr_warn("debuginfod is too slow with the symbols of %s; going on without it%s",
			query->path,
			request.is_live ?
				". 'xtracectl list FILE' waits longer, and keeps them" :
				"");
}

static int ask_servers(const struct debug_query *query)
{
	u64 start = now_ns(), spent;
	struct library library;
	void *client;
	int fd;

	client = load(&library) ? library.begin() : NULL;
	if (!client)
		return -ENOENT;
	if (start > live_period_end) {
		live_period_end = start + PERIOD;
		live_spent = 0;
	}
	spent = live_spent;
	request = (struct request){ .is_live = query->root };
	request.deadline =
		start + (request.is_live ?
				 LIVE_BUDGET - min(spent, LIVE_BUDGET) :
				 SILENCE_LIMIT);

	library.set_progress(client, on_progress);
	/* A size of 0 says that the id is in hex. */
	fd = library.find(client, query->build_id, 0, NULL);
	library.end(client);
	if (request.is_live)
		live_spent += now_ns() - start;
	if (fd < 0 && request.was_cut)
		give_up(query);
	return fd;
}

int debuginfod_fetch(const struct debug_query *query)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");
	char *path;
	int fd;

	if (!urls || !urls[0] || !query->build_id[0])
		return -ENOENT;
	if (now_ns() >= resting_until)
		return ask_servers(query);
	path = cache_path(query->build_id);
	fd = open_regular(AT_FDCWD, path);
	free(path);
	return fd;
}
