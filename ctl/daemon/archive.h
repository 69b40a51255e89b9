/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A rule's folder of snapshots. */
#ifndef CTL_DAEMON_ARCHIVE_H
#define CTL_DAEMON_ARCHIVE_H

#include "ctl/util/base.h"

/* Create @state_dir/@rule if need be, and name a new file in it; NULL on failure. */
int archive_new_path(const char *state_dir, const char *rule, char **path);
/* Delete the oldest snapshots beside @newest until the rest fit @limit bytes. */
void archive_prune(const char *newest, u64 limit);

#endif
