// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/trace/file_reader.h"
#include "ctl/trace/format.h"
#include "ctl/util/log.h"
#include "ctl/xray/log.h"

static int fail_to_open(const char *path)
{
	const char *advice = "";

	if (errno == ENOENT)
		advice =
			"; record a trace with 'xtracectl attach PID', or name another file";
	else if (errno == EACCES)
		advice = "; a trace belongs to the user who recorded it";
	return fail(-errno, "cannot open %s: %s%s", path, strerror(errno),
		    advice);
}

/* On success @fd is taken care of. */
static int open_by_content(int fd, const char *path, const char *instr_map,
			   struct trace_reader **reader)
{
	char magic[sizeof(TRACE_MAGIC) - 1];
	struct stat status;
	ssize_t size;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return fail(-EINVAL, "%s is not a regular file; name a trace",
			    path);
	size = pread(fd, magic, sizeof(magic), 0);
	if (size < 0)
		return fail_errno("cannot read %s", path);
	if (!size)
		return fail(-ENODATA, "%s is empty; record it again", path);
	if (!memcmp(magic, TRACE_MAGIC, size))
		return file_reader_open(fd, path, status.st_size, reader);
	if (xray_log_recognize(magic, size)) {
		int err = xray_log_open(path, instr_map, reader);

		if (!err)
			close(fd);
		return err;
	}
	return fail(-EBADMSG,
		    "%s is neither an xtrace file nor an XRay basic-mode log",
		    path);
}

int trace_open(const char *path, const char *instr_map,
	       struct trace_reader **reader)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), ret;

	if (fd < 0)
		return fail_to_open(path);
	ret = open_by_content(fd, path, instr_map, reader);
	if (ret)
		close(fd);
	return ret;
}
