// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/export/job.h"
#include "ctl/util/log.h"
#include "ctl/util/reservation.h"

/* The temporary names that a fatal signal must not leave behind. */
static const char *volatile temporaries[4];

static void remove_temporaries(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(temporaries); i++)
		if (temporaries[i])
			unlink(temporaries[i]);
	raise(number);
}

static void replace_temporaries(const char *old, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(temporaries); i++) {
		if (temporaries[i] == old) {
			temporaries[i] = path;
			return;
		}
	}
}

static void choose_temporary(struct output *output, const char *folder)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM, SIGXFSZ };
	struct sigaction old, action = { .sa_handler = remove_temporaries,
					 .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (!sigaction(fatal[i], NULL, &old) &&
		    old.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, NULL);
	output->temporary = format("%s/.xtrace-export.%d.%" PRIx64, folder,
				   getpid(), now_ns());
	replace_temporaries(NULL, output->temporary);
}

/* A file without a name leaves nothing behind, even after kill -9. */
static int create_beside(struct output *output)
{
	char *copy __free = xstrdup(output->destination);
	const char *folder = dirname(copy);
	int fd = -1;

	choose_temporary(output, folder);
	if (!access("/proc/self/fd", X_OK))
		fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	if (fd < 0)
		fd = open(output->temporary,
			  O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	return fd;
}

static int open_descriptor(struct output *output, const char *path)
{
	struct stat status;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	output->destination = realpath(path, NULL) ?: xstrdup(path);
	return create_beside(output);
}

static int check_destination(const struct output *output)
{
	if (output->destination && path_is_reserved(output->destination, NULL))
		return fail_reserved(output->name);
	return 0;
}

int output_open(struct output *output, const char *path)
{
	int fd, err;

	*output = (struct output){ .name = xstrdup(path) };
	fd = open_descriptor(output, path);
	if (fd >= 0) {
		output->file = must_alloc(fdopen(fd, "w"));
		err = check_destination(output);
	} else {
		err = fail_errno("cannot create %s", path);
	}
	if (err)
		output_close(output);
	return err;
}

static void remember_error(struct output *output)
{
	if (!output->error)
		output->error = errno ?: EIO;
}

void output_write(struct output *output, const void *data, size_t size)
{
	if (size && fwrite_unlocked(data, 1, size, output->file) != size)
		remember_error(output);
}

void output_string(struct output *output, const char *text)
{
	output_write(output, text, strlen(text));
}

void output_printf(struct output *output, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (vfprintf(output->file, fmt, args) < 0)
		remember_error(output);
	va_end(args);
}

int output_flush(struct output *output)
{
	if (fflush(output->file) || ferror(output->file))
		remember_error(output);
	if (!output->error)
		return 0;
	return fail(-output->error, "cannot write %s: %s", output->name,
		    strerror(output->error));
}

int output_commit(struct output *output)
{
	int fd = fileno(output->file), err = check_destination(output);
	struct stat status;
	char self[32];

	if (err || !output->destination)
		return err;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
	if (fstat(fd, &status) ||
	    (!status.st_nlink &&
	     linkat(AT_FDCWD, self, AT_FDCWD, output->temporary,
		    AT_SYMLINK_FOLLOW)) ||
	    rename(output->temporary, output->destination))
		return fail_errno("cannot create %s", output->name);
	return 0;
}

void output_close(struct output *output)
{
	if (output->file)
		fclose(output->file);
	if (output->temporary) {
		unlink(output->temporary);
		replace_temporaries(output->temporary, NULL);
	}
	free(output->temporary);
	free(output->destination);
	free(output->name);
	*output = (struct output){};
}
