// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/daemon/job.h"
#include "ctl/util/path.h"

/* Other files in the folder are somebody else's, and stay. */
#define SNAPSHOT_PATTERN "????????T??????.???Z.data*"
#define MAX_SNAPSHOTS	 1000

struct stored {
	char *name;
	u64 size;
	u64 modified_ns;
};

int archive_open(const char *state_dir, const char *rule, char **snapshot,
		 char **survey)
{
	char *folder __free = format("%s/%s", state_dir, rule);

	if (mkdir(folder, 0700) && errno != EEXIST)
		return fail_errno("cannot create %s", folder);
	free(*snapshot);
	*snapshot = path_dated(folder);
	free(*survey);
	*survey = format("%s/.survey", folder);
	return 0;
}

static char *finding_path(const char *snapshot)
{
	return format("%.*s.json", (int)(strrchr(snapshot, '.') - snapshot),
		      snapshot);
}

int archive_add_finding(const char *snapshot, const json_t *finding)
{
	char *path __free = finding_path(snapshot);
	int fd __close = -1;

	if (access(snapshot, F_OK))
		return 0;
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return fail_errno("cannot create %s", path);
	if (json_dumpfd(finding, fd, JSON_COMPACT | JSON_ENSURE_ASCII) ||
	    write(fd, "\n", 1) != 1) {
		int err = fail_errno("cannot write %s", path);

		unlink(path);
		return err;
	}
	return 0;
}

/* A daemon that was killed may have left one, which the next has set aside. */
void archive_remove_survey(const char *survey)
{
	char *old __free = format("%s.old", survey);

	unlink(survey);
	unlink(old);
}

static void remove_snapshot(int dir, const char *name)
{
	char *finding __free = finding_path(name);

	unlinkat(dir, name, 0);
	unlinkat(dir, finding, 0);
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
			remove_snapshot(dir, files.items[i].name);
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
