// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/control/server.h"
#include "ctl/util/text.h"

static json_t *describe(const struct process_status *process,
			const struct recorder_status *all)
{
	return json_pack(
		"{si so si si ss ss si sI sI sI sf sf si si sb sb sb so}",
		"pid", process->pid, "name", json_text(process->comm), "root",
		process->root, "tracer", getpid(), "backend",
		recorder_backend(), "protocol", process->protocol, "functions",
		process->nr_functions, "events", (json_int_t)process->events,
		"lost", (json_int_t)process->lost, "age_ns",
		(json_int_t)process->age_ns, "overhead", all->overhead.most,
		"overhead_least", all->overhead.least, "counted",
		all->nr_counted, "dropped", process->nr_dropped, "args",
		process->args, "first_arg", process->first_arg, "flight",
		all->has_history, "output", json_text(all->output));
}

static int serve_status(struct recorder *recorder, struct request *request,
			json_t **result)
{
	struct process_status processes[MAX_DESCRIBED];
	size_t count = recorder_describe(recorder, request_pid(request),
					 processes, MAX_DESCRIBED);
	struct recorder_status all = recorder_status(recorder);

	*result = json_array();
	for (size_t i = 0; i < count; i++)
		json_append(*result, describe(&processes[i], &all));
	return 0;
}

static int serve_change(struct recorder *recorder, struct request *request,
			json_t **result)
{
	struct record_options change = {};
	struct process_status process;
	struct recorder_status all;
	pid_t pid = request_pid(request);
	int err = options_from_json(json_object_get(request->body, "options"),
				    FOR_SET, &change);

	if (!err)
		err = recorder_change(recorder, pid, &change,
				      &request->progress, &request->warning);
	record_options_release(&change);
	if (err)
		return err;
	if (!recorder_describe(recorder, pid, &process, 1))
		return fail(-ESRCH, "process %d is no longer traced", pid);
	all = recorder_status(recorder);
	*result = describe(&process, &all);
	return 0;
}

static int serve_snapshot(struct recorder *recorder, struct request *request,
			  json_t **result)
{
	const char *path = json_get_text(request->body, "output");
	struct recorder_status status = recorder_status(recorder);
	char *saved __free = NULL;
	int err;

	if (!status.has_history)
		return fail(
			-EINVAL,
			"process %d is not traced with --flight, so there is no history to save%s",
			request_pid(request),
			status.output ? "; its trace can be read as it grows" :
					"");
	err = recorder_snapshot(recorder, path, &request->progress, &saved);
	if (err)
		return err;
	*result = json_pack("{so}", "output", json_text(saved));
	return 0;
}

static int serve_detach(struct recorder *recorder, struct request *request,
			json_t **result)
{
	int err = recorder_detach(recorder, request_pid(request),
				  &request->progress);

	if (!err || err == -EINPROGRESS)
		return err;
	return fail(err,
		    "the tracer, process %d, met an error; see its messages",
		    getpid());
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
		{ "change", serve_change },
		{ "snapshot", serve_snapshot },
		{ "detach", serve_detach },
	};
	const char *name = json_get_text(request->body, "command");

	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return commands[i].serve(recorder, request, result);
	return fail(
		-ENOSYS,
		"the tracer does not know the command '%s'; it may be older than this xtracectl",
		name ?: "");
}
