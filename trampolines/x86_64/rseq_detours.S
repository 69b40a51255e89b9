/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#define FOR_DETOURS
#define xtrace_rseq_code xtrace_rseq_detours_code
#include "rseq.S"
