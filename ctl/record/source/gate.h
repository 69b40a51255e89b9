/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tracer's side of trampolines/gate/gate.h, for a process that can call dlopen().
 *
 *	a load comes -> its record knocks -> poll -> scan, install, arm -> release
 *
 * Under "run" and with the module the thread is held meanwhile, and no call is
 * missed. Otherwise, or if it goes on sooner, the library gets a gap when it is
 * patched. One that no scan has seen gets a gap from here.
 */
#ifndef XTRACE_RECORD_SOURCE_GATE_H
#define XTRACE_RECORD_SOURCE_GATE_H

#include "ctl/record/drain/site_map.h"
#include "ctl/record/source/hook.h"
#include "trampolines/gate/gate.h"

struct gate {
	struct hook hook;
	/* Where the loader says what it is doing. */
	u64 state_address;
	/* It could not be installed, and polls must do. */
	bool is_refused;
	/* A record has come, so the next poll should not wait. */
	bool is_knocking;
	/* The one load since the last scan is being held. */
	bool is_holding;

	/* As the last poll found it. */
	struct xtrace_gate polled;
	/* The number of the last load that a scan or a gap covers; and that has a record. */
	u32 covered;
	u32 recorded;
	/* For how long threads have been held, since it opened. */
	u64 held_ns;
	struct clock_sample opened;
};

/* After the sources' operations of these names, but for the poll, which comes first. */
int gate_install(struct tracee *tracee);
bool gate_poll(struct tracee *tracee);
void gate_arm(struct tracee *tracee);
/* Whether the libraries that are new since the last scan have yet to pass it. */
bool gate_is_ahead(struct tracee *tracee);
/* There will be no more scans. */
void gate_wind_up(struct tracee *tracee);

/* As in struct source_ops. */
bool gate_explain_record(const struct gate *gate, u32 number, u32 type,
			 struct site_meaning *meaning);
/* The process has written the record of a @load, which makes no event. */
void gate_take_record(struct tracee *tracee, u32 load);

#endif
