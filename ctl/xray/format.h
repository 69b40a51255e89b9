/* SPDX-License-Identifier: GPL-2.0-or-later */
/* XRay's basic-mode log: a header and records, all little-endian. */
#ifndef XTRACE_XRAY_FORMAT_H
#define XTRACE_XRAY_FORMAT_H

#include "ctl/util/base.h"

#define XRAY_VERSION 3

enum xray_log_type {
	XRAY_LOG_BASIC,
	XRAY_LOG_FDR,
};

#define XRAY_CONSTANT_TSC BIT(0)
#define XRAY_NONSTOP_TSC  BIT(1)

struct xray_header {
	u16 version;
	u16 type;
	u32 flags;
	u64 frequency;
	u8 padding[16];
};

enum xray_record_type {
	XRAY_RECORD_EVENT,
	/* Follows its entry, and may repeat. */
	XRAY_RECORD_ARGUMENT,
};

enum xray_event_kind {
	XRAY_ENTER,
	XRAY_EXIT,
	XRAY_TAIL,
	XRAY_ENTER_WITH_ARGUMENTS,
};

struct xray_record {
	u16 type;
	u8 cpu;
	u8 kind;
	u32 id;
	union {
		struct {
			u64 counter;
			u32 tid;
			/* From version 3 on. */
			u32 pid;
		} event;
		struct {
			u32 tid;
			u32 pid;
			u64 value;
		} argument;
	};
	u8 padding[8];
};

_Static_assert(sizeof(struct xray_header) == 32, "XRay's units are 32 bytes");
_Static_assert(sizeof(struct xray_record) == 32, "XRay's units are 32 bytes");

#endif
