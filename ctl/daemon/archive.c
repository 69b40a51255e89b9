// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "ctl/daemon/job.h"

/* Other files in the folder are somebody else's, and stay. */
#define SNAPSHOT_PATTERN "????????T??????.???Z.data*"
#define MAX_SNAPSHOTS	 1000

struct stored {
	char *name;
	u64 size;
	u64 modified_ns;
};

int archive_new_path(const char *state_dir, const char *rule, char **path)
{
	char *folder __free = format("%s/%s", state_dir, rule);
	struct timespec now;
	char stamp[32];
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S",
		 gmtime_r(&now.tv_sec, &utc));
	if (mkdir(folder, 0700) && errno != EEXIST)
		return fail_errno("cannot create %s", folder);
	*path = format("%s/%s.%03dZ.data", folder, stamp,
		       (int)(now.tv_nsec / NSEC_PER_MSEC));
	return 0;
}

static int newest_first(const void *left, const void *right)
{
	const struct stored *a = left, *b = right;

	return cmp_int(b->modified_ns, a->modified_ns) ?:
		       strverscmp(b->name, a->name);
}

static void prune(DIR *folder, const char *newest, u64 limit)
{
	VEC(struct stored) files __free = {};
	int dir = dirfd(folder);
	struct dirent *entry;
	struct stat status;
	u64 total = 0;

	if (dir < 0)
		return;
	while ((entry = readdir(folder))) {
		if (fnmatch(SNAPSHOT_PATTERN, entry->d_name, 0) ||
		    fstatat(dir, entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		/* Whatever the clock has done. */
		vec_push(&files,
			 (struct stored){
				 xstrdup(entry->d_name), status.st_size,
				 strcmp(entry->d_name, newest) ?
					 status.st_mtim.tv_sec * NSEC_PER_SEC +
						 status.st_mtim.tv_nsec :
					 UINT64_MAX });
	}
	vec_sort(&files, newest_first);

	for (size_t i = 0; i < files.count; i++) {
		total += files.items[i].size;
		if (i && (total > limit || i >= MAX_SNAPSHOTS))
			unlinkat(dir, files.items[i].name, 0);
		free(files.items[i].name);
	}
}

void archive_prune(const char *newest, u64 limit)
{
	char *path __free = xstrdup(newest);
	DIR *folder = opendir(dirname(path));

	if (folder) {
		prune(folder, strrchr(newest, '/') + 1, limit);
		closedir(folder);
	}
}
