// SPDX-License-Identifier: GPL-2.0-or-later
#include <libgen.h>
#include <unistd.h>

#include "ctl/commands/background.h"
#include "ctl/control/client.h"
#include "ctl/control/options.h"
#include "ctl/record/recorder.h"
#include "ctl/util/log.h"
#include "ctl/util/path.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

static json_t *describe(json_t *options, pid_t pid, const char *output)
{
	const char *name = strrchr(output, '/');
	char *folder = format("%.*s", (int)(name - output), output);
	json_t *request = json_pack("{ss si sO so so}", "command", "attach",
				    "pid", pid, "options", options, "folder",
				    json_text(folder), "name",
				    json_text(name + 1));

	free(folder);
	return request;
}

static int hand_over(json_t *options, const char *path,
		     const struct process *process, int device)
{
	char *output = path_absolute(path);
	int files[CONTROL_FILES] = { path_open_folder(output), device };
	json_t *result;
	int err = min(files[0], 0);

	err = err   ?:
		      control_ask_daemon(describe(options, process->pid,
						  output),
					 files, &result);
	if (!err) {
		u64 count = json_integer_value(
			json_object_get(result, "functions"));

		pr_info("tracing %" PRIu64
			" function%s in process %d (%s) with the %s backend, in xtraced; 'xtracectl detach %d' stops",
			count, plural(count), process->pid, process->comm,
			json_string_value(json_object_get(result, "backend")) ?:
				"unknown",
			process->pid);
		json_decref(result);
	}
	close(files[0]);
	free(output);
	return err;
}

int attach_in_background(const struct record_options *options, pid_t pid)
{
	struct process process;
	int device = -1, err = 0;
	json_t *json;

	if (options->backend == BACKEND_PTRACE && geteuid())
		return usage_error("--background needs the module, or root");
	if (options_to_json(options, FOR_BACKGROUND, &json))
		return usage_error_from(-EINVAL);
	if (process_open(pid, &process)) {
		json_decref(json);
		return EXIT_FAILURE;
	}

	/* Root needs no proof, and the daemon may use either backend for it. */
	if (geteuid())
		err = recorder_bind(&process, options->backend, &device);
	err = err ?: hand_over(json, options->output, &process, device);
	json_decref(json);
	close(device);
	process_close(&process);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
