// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A folder opens only for reading, so it takes only shared locks. Each tracer
 * therefore locks first, then looks for anyone else's lock, and backs off if there
 * is one.
 */
#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/util/clock.h"
#include "ctl/util/error.h"
#include "ctl/util/map.h"
#include "ctl/util/path.h"
#include "ctl/util/reservation.h"

#define OLD_SUFFIX ".old"
/* No file's name has this in it, so it stands for all of a name's numbers. */
#define NUMBERS_SUFFIX "/"
/* Two that lock at the same moment both back off, and try again. */
#define ATTEMPTS       4
#define MAX_BACKOFF_US 2000

static struct flock lock_of(const char *name, size_t length, const char *suffix,
			    short type)
{
	char *key __free = format("%.*s%s", (int)length, name, suffix);

	return (struct flock){ .l_type = type,
			       .l_start = (off_t)(hash_text(key) >> 2),
			       .l_len = 1 };
}

static bool lock(int folder, const char *name, const char *suffix)
{
	struct flock range = lock_of(name, strlen(name), suffix, F_RDLCK);

	return !fcntl(folder, F_OFD_SETLK, &range);
}

static bool is_locked(int folder, const char *name, size_t length,
		      const char *suffix)
{
	struct flock range = lock_of(name, length, suffix, F_WRLCK);

	return !fcntl(folder, F_OFD_GETLK, &range) && range.l_type != F_UNLCK;
}

static bool is_taken(int folder, const char *name)
{
	size_t length = strlen(name), stem = length;

	if (is_locked(folder, name, length, "") ||
	    is_locked(folder, name, length, OLD_SUFFIX))
		return true;
	while (stem && isdigit((u8)name[stem - 1]))
		stem--;
	return stem && stem < length && name[stem - 1] == '.' &&
	       is_locked(folder, name, stem - 1, NUMBERS_SUFFIX);
}

static int open_folder(const char *path)
{
	char *folder __free = path_folder(path);
	struct stat status;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return -1;
	return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool reservation_take(struct reservation *reservation, const char *path,
		      bool with_numbers)
{
	const char *name = basename(path);

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		int folder = open_folder(path);

		*reservation = (struct reservation){ folder >= 0, folder };
		if (folder < 0 || !lock(folder, name, ""))
			return true;
		if (with_numbers)
			lock(folder, name, NUMBERS_SUFFIX);
		if (!is_taken(folder, name))
			return true;
		reservation_release(reservation);
		usleep(now_ns() % MAX_BACKOFF_US);
	}
	return false;
}

void reservation_release(struct reservation *reservation)
{
	struct flock all = { .l_type = F_UNLCK };

	if (!reservation->is_held)
		return;
	/* Closing is not enough while a forked helper has the descriptor. */
	fcntl(reservation->folder, F_OFD_SETLK, &all);
	close(reservation->folder);
	reservation->is_held = false;
}

static bool is_same_folder(int one, int other)
{
	struct stat a, b;

	return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

bool path_is_reserved(const char *path, const struct reservation *own)
{
	int folder __close = open_folder(path);

	if (folder < 0)
		return false;
	/* A descriptor does not see its own locks. */
	if (own && own->is_held && is_same_folder(folder, own->folder))
		return is_taken(own->folder, basename(path));
	return is_taken(folder, basename(path));
}

int fail_reserved(const char *path)
{
	return fail(
		-EBUSY,
		"%s is in use by a recording that is still running; choose another file with -o",
		path);
}
