/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The little that this folder needs of the kernel, or else of libc. */
#ifndef XTRACE_FREESTANDING_H
#define XTRACE_FREESTANDING_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/stddef.h>
#include <linux/string.h>
#else
#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#endif

#include "uapi/xtrace.h"
#include "uapi/xtrace_ring.h"

#endif
