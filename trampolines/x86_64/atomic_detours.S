/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#define FOR_DETOURS
#define xtrace_atomic_code xtrace_atomic_detours_code
#include "atomic.S"
