// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/control/requests.h"
#include "ctl/record/members.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

static int find_attachment(struct recorder *recorder,
			   const struct request *request,
			   struct attachment **attachment)
{
	*attachment = recorder_find(recorder, request_pid(request));
	if (*attachment)
		return 0;
	return fail(-ESRCH, "process %d is no longer traced",
		    request_pid(request));
}

static json_t *describe(const struct recorder *recorder,
			const struct attachment *attachment)
{
	const struct record_options *options = recorder->context.options;
	const struct family *family = attachment->family;

	return json_pack("{si so si si ss ss si sI sI sI sf si sb sb sb so}",
			 "pid", attachment->process.pid, "name",
			 json_text(attachment->process.comm), "root",
			 family->pid, "tracer", getpid(), "backend",
			 options->backend_ops->name, "protocol",
			 attachment->plan.protocol == XTRACE_PROTOCOL_ATOMIC ?
				 "atomic" :
			 attachment->plan.protocol ? "rseq" :
						     "none",
			 "functions", attachment_count_live(attachment),
			 "events", (json_int_t)attachment->stream.events,
			 "lost", (json_int_t)attachment->stream.lost, "age_ns",
			 (json_int_t)(now_ns() - attachment->opened_ns),
			 "overhead", recorder->budget.estimate, "dropped",
			 (int)family->selection.dropped.count, "args",
			 family->selection.args, "first_arg",
			 family->selection.first_arg, "flight",
			 options->flight_size != 0, "output",
			 json_text(recorder->storage.absolute_path));
}

static int serve_status(struct recorder *recorder, struct request *request,
			json_t **result)
{
	drain_run(&recorder->drain);
	*result = json_array();
	vec_for_each(attachment, &recorder->attachments) {
		if (request_pid(request) &&
		    request_pid(request) != (*attachment)->process.pid)
			continue;
		if (json_array_size(*result) < MAX_DESCRIBED)
			json_array_append_new(*result,
					      describe(recorder, *attachment));
	}
	return 0;
}

static int check_patterns(struct recorder *recorder, struct family *family,
			  const json_t *changes)
{
	const json_t *change;
	size_t i;

	json_array_foreach(changes, i, change) {
		const char *pattern =
			json_string_value(json_object_get(change, "pattern"));
		int err;

		if (!pattern)
			return fail(-EINVAL, "a change has no pattern");
		err = family_check_pattern(recorder, family, pattern);
		if (err)
			return err;
	}
	return 0;
}

static void take_switch(const json_t *body, const char *name, bool *value)
{
	if (json_is_boolean(json_object_get(body, name)))
		*value = json_is_true(json_object_get(body, name));
}

static int serve_set(struct recorder *recorder, struct request *request,
		     json_t **result)
{
	const json_t *changes = json_object_get(request->body, "functions"),
		     *change;
	struct attachment *attachment;
	struct selection *selection;
	size_t i;
	int err;

	err = find_attachment(recorder, request, &attachment);
	if (err)
		return err;
	attachment->must_scan = true;
	attachment_poll(attachment);
	err = check_patterns(recorder, attachment->family, changes);
	if (err)
		return err;

	selection = &attachment->family->selection;
	json_array_foreach(changes, i, change)
		selection_amend(
			selection, &recorder->context.catalog,
			json_string_value(json_object_get(change, "pattern")),
			json_is_true(json_object_get(change, "add")));
	take_switch(request->body, "args", &selection->args);
	take_switch(request->body, "first_arg", &selection->first_arg);
	recorder_reselect(recorder, attachment->family, CHANGE_BY_USER);

	if (attachment->end == END_FAILURE)
		return -EIO;
	*result = describe(recorder, attachment);
	return 0;
}

static int serve_snapshot(struct recorder *recorder, struct request *request,
			  json_t **result)
{
	const char *path =
		json_string_value(json_object_get(request->body, "output"));
	struct storage *storage = &recorder->storage;
	const struct snapshot *snapshot;
	int err;

	if (!request->progress) {
		if (!recorder->context.options->flight_size)
			return fail(
				-EINVAL,
				"process %d is not traced with --flight, so there is no history to save%s",
				request_pid(request),
				storage->absolute_path ?
					"; its trace can be read as it grows" :
					"");
		drain_run(&recorder->drain);
		err = storage_snapshot(storage, path, &request->progress);
		if (err)
			return err;
	}
	snapshot = snapshots_find(&storage->snapshots, request->progress);
	if (!snapshot)
		return fail(
			-ESTALE,
			"too many snapshots came after this one to tell how it went");
	if (!snapshot->done)
		return -EINPROGRESS;
	if (snapshot->error)
		return fail(snapshot->error, "cannot save %s: %s",
			    snapshot->path, strerror(-snapshot->error));
	*result = json_pack("{so}", "output", json_text(snapshot->path));
	return 0;
}

/* The reply waits until the code is restored and the trace complete. */
static int serve_detach(struct recorder *recorder, struct request *request,
			json_t **result)
{
	struct attachment *attachment =
		recorder_find(recorder, request_pid(request));

	if (attachment && attachment->process.pid == attachment->family->pid)
		recorder_release(recorder, attachment->family);
	else if (attachment)
		attachment->end = END_DETACH;

	if (attachment || (recorder_is_done(recorder) && recorder->started))
		return -EINPROGRESS;
	if (recorder->error)
		return fail(
			recorder->error,
			"the tracer, process %d, met an error; see its messages",
			getpid());
	return 0;
}

int recorder_serve(struct recorder *recorder, struct request *request,
		   json_t **result)
{
	static const struct {
		const char *name;
		int (*serve)(struct recorder *recorder, struct request *request,
			     json_t **result);
	} commands[] = {
		{ "status", serve_status },
		{ "set", serve_set },
		{ "snapshot", serve_snapshot },
		{ "detach", serve_detach },
	};
	const char *name =
		json_string_value(json_object_get(request->body, "command"));

	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return commands[i].serve(recorder, request, result);
	return fail(
		-ENOSYS,
		"the tracer does not know the command '%s'; it may be older than this xtracectl",
		name ?: "");
}
