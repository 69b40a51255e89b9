/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work that must go on while this thread waits for a target. */
#ifndef CTL_UTIL_MEANWHILE_H
#define CTL_UTIL_MEANWHILE_H

#include "ctl/util/base.h"

/* For the calling thread; NULL for none. */
void meanwhile_do(void (*work)(void *context), void *context);

/*
 * Call this every few milliseconds of a long wait. The work may read every ring
 * and use what that takes, including the backend's count_strays().
 */
void meanwhile(void);

#endif
