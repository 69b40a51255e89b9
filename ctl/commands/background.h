/* SPDX-License-Identifier: GPL-2.0-or-later */
/* "attach --background": handing an attachment to xtraced. */
#ifndef CTL_COMMANDS_BACKGROUND_H
#define CTL_COMMANDS_BACKGROUND_H

#include "ctl/commands/recording.h"

/* Returns an exit status, once the sleds are live. */
int attach_in_background(const struct record_options *options, pid_t pid);

#endif
