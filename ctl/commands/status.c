// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/backend/monitor.h"
#include "ctl/commands/recording.h"
#include "ctl/control/abandoned.h"
#include "ctl/control/client.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

static u64 number_at(const json_t *attachment, const char *key)
{
	return json_get_int(attachment, key);
}

static const char *string_at(const json_t *attachment, const char *key)
{
	return json_get_text(attachment, key) ?: "-";
}

/* Programs that use /dev/xtrace directly have no control socket. */
static void add_from_module(void *attachments,
			    const struct module_attachment *about)
{
	json_t *known, *counters = json_pack("{si sI sI sI}", "sleds",
					     about->nr_patched, "bytes",
					     (json_int_t)about->bytes, "lost",
					     (json_int_t)about->lost, "memory",
					     (json_int_t)about->memory);
	size_t i;

	json_array_foreach(attachments, i, known) {
		if (number_at(known, "pid") == (u64)about->pid) {
			json_set(known, "module", counters);
			return;
		}
	}
	json_append(attachments,
		    json_pack("{si si ss sI so}", "pid", about->pid, "tracer",
			      about->tracer, "backend", "kmod", "lost",
			      (json_int_t)about->lost, "module", counters));
}

static void print_row(const json_t *attachment)
{
	char *name __free = text_escape(string_at(attachment, "name"));
	char *backend __free = text_escape(string_at(attachment, "backend"));

	printf("%8" PRIu64 "  %-15s %8" PRIu64 "  %-7s",
	       number_at(attachment, "pid"), name,
	       number_at(attachment, "tracer"), backend);
	if (json_object_get(attachment, "abandoned")) {
		printf(" still patched, and its tracer is dead; run 'xtracectl detach %" PRIu64
		       "'\n",
		       number_at(attachment, "pid"));
		return;
	}
	if (!json_object_get(attachment, "functions")) {
		puts(" (no control socket)");
		return;
	}
	printf(" %9" PRIu64 " %8s %8s %7.1f%%  ",
	       number_at(attachment, "functions"),
	       pretty_count(number_at(attachment, "events")).text,
	       pretty_count(number_at(attachment, "lost")).text,
	       json_number_value(json_object_get(attachment, "overhead")) *
		       100);
	text_print(stdout, string_at(attachment, "output"));
	puts(json_is_true(json_object_get(attachment, "flight")) ? " (flight)" :
								   "");
}

static void print_table(const json_t *attachments)
{
	const json_t *attachment;
	size_t i;

	if (!json_array_size(attachments)) {
		pr_info("nothing is being traced");
		return;
	}
	printf("%8s  %-15s %8s  %-7s %9s %8s %8s %8s  %s\n", "pid", "name",
	       "tracer", "backend", "functions", "events", "lost", "overhead",
	       "output");
	json_array_foreach(attachments, i, attachment)
		print_row(attachment);
}

static int ask_about(pid_t pid, json_t **attachments)
{
	*attachments = json_array();
	if (abandoned_describe(pid, *attachments))
		return 0;
	json_decref(*attachments);
	return control_ask_about(pid, json_pack("{ss}", "command", "status"),
				 attachments);
}

static int status_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' }, {}
	};
	json_t *attachments;
	bool json = false, is_whole = true;
	pid_t pid;

	while (next_option(argc, argv, "", options) != -1)
		json = true;
	if (optind == argc) {
		attachments = control_list(&is_whole);
		module_list(add_from_module, attachments);
		abandoned_list(attachments);
	} else if (parse_only_pid(argc, argv, &pid)) {
		return EXIT_USAGE;
	} else if (ask_about(pid, &attachments)) {
		return EXIT_FAILURE;
	}

	if (json)
		json_print(stdout,
			   json_pack("{sO}", "attachments", attachments));
	else if (is_whole || json_array_size(attachments))
		print_table(attachments);
	json_decref(attachments);
	return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show what is being traced",
	.help = "Usage: xtracectl status [--json] [PID|NAME]\n\n"
		"Show your attachments with their counters, or as root everyone's.\n\n"
		"      --json              print JSON\n",
	.run = status_main,
};
