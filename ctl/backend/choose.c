// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "ctl/backend/backend.h"
#include "ctl/util/log.h"

static bool device_opens(void)
{
	int fd = open(XTRACE_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return false;
	close(fd);
	return true;
}

const struct backend_ops *backend_choose(enum backend_choice choice)
{
	if (choice == BACKEND_KMOD ||
	    (choice == BACKEND_AUTO && device_opens()))
		return &kmod_backend;
	return &ptrace_backend;
}

int parse_backend(const char *text, enum backend_choice *choice)
{
	static const char *const names[] = {
		[BACKEND_AUTO] = "auto",
		[BACKEND_KMOD] = "kmod",
		[BACKEND_PTRACE] = "ptrace",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		*choice = i;
		if (!strcmp(text, names[i]))
			return 0;
	}
	return fail(-EINVAL, "--backend takes auto, kmod or ptrace, not '%s'",
		    text);
}
