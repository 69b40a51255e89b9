/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How status, set, snapshot and detach reach whoever records. The recorder with
 * pid N listens on N.sock in its runtime directory. A connection carries one
 * request and one reply, each a JSON object in one packet:
 *
 *	{"version": 1, "command": "change", "pid": 12, ...}
 *	{"version": 1, "result": ..., "warning": "..."} or {"error": "..."}
 *
 * Unknown members are ignored, so only a change of meaning needs a new version.
 */
#ifndef XTRACE_CONTROL_PROTOCOL_H
#define XTRACE_CONTROL_PROTOCOL_H

#include <jansson.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "ctl/record/options/table.h"

#define CONTROL_VERSION	     1
#define RUNTIME_DIR_VARIABLE "XTRACE_RUNTIME_DIR"
#define SYSTEM_RUNTIME_DIR   "/run/xtrace"

/* In xtraced's runtime directory, a link to its socket. */
#define DAEMON_SOCKET "xtraced"
/* A request may bring the output's folder, and then a bound device. */
#define CONTROL_FILES 2

/*
 * Both fail silently. Sending releases @message; receiving may give -EAGAIN.
 * @files is NULL, or has -1 in the unused places.
 */
int control_send(int socket, json_t *message, const int *files);
int control_receive(int socket, json_t **message, int *files);

int control_address(const char *path, struct sockaddr_un *address);
int control_peer(int socket, struct ucred *peer);

/*
 * Recording options on the control socket. They travel as they were typed, as
 * in [["function", "main"], ["args", null]], and the tracer parses them again.
 */

/* Both refuse, by name, an option that is not allowed in @place. */
int options_to_json(const struct record_options *options,
		    enum option_place place, json_t **json);
/* Adds to @options, and finishes them. */
int options_from_json(json_t *json, enum option_place place,
		      struct record_options *options);

#endif
