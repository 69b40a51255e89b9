// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <unistd.h>

#include "ctl/record/backend_choice.h"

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
