/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A recording in the foreground: its signals, its control socket and its guard.
 *
 *	session_open(), session_attach(), session_turn() until it returns false,
 *	session_finish(), session_close()
 */
#ifndef XTRACE_COMMANDS_SESSION_H
#define XTRACE_COMMANDS_SESSION_H

#include <signal.h>

#include "ctl/commands/recording.h"
#include "ctl/control/server.h"
#include "ctl/record/recorder.h"

struct session {
	struct record_options *options;
	/* Add sources of your own to it, and an observer to the recorder. */
	struct loop loop;
	struct recorder *recorder;
	/* Optional. Sees each signal first, and returns true to keep it. */
	bool (*take_signal)(struct session *session, int signal,
			    bool from_terminal);
	/* Set it to end the recording. */
	bool stop;

	struct server server;
	struct watch signals;
	/* As it was before session_open() blocked the signals that it reads. */
	sigset_t original_mask;
	u64 start_ns;
	u64 sleep_ns;
};

/* Call it before any thread starts. Close the session even if this fails. */
int session_open(struct session *session, struct record_options *options);
/* Patch the processes, and say "tracing ..." once they record. */
int session_attach(struct session *session, const pid_t *pids, size_t count);

/* Sleep for at most @longest_ns, and do what is due. False at the end. */
bool session_turn(struct session *session, u64 longest_ns);
/* Turn to the end, showing the live line. */
void session_run(struct session *session);

/* Say why, if the recording has ended for want of a process. */
void session_explain_end(const struct session *session);
/* Restore the processes and complete the output. */
int session_finish(struct session *session);
void session_close(struct session *session);

#endif
