// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <unistd.h>

#include "ctl/commands/command.h"
#include "ctl/doctor/doctor.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"

static const char *const verdicts[] = {
	[VERDICT_OK] = "ok",
	[VERDICT_WARNING] = "warning",
	[VERDICT_MISSING] = "missing",
};

/* The backend that "--backend auto" would take, or NULL if none works. */
static const char *examine(struct doctor *doctor)
{
	bool module = check_module(doctor);
	bool ptrace = check_ptrace(doctor);
	bool allowed = check_yama(doctor);

	check_seccomp(doctor);
	check_policy(doctor);
	check_rseq(doctor);
	allowed &= check_counter(doctor);
	check_sampling(doctor);
	check_compilers(doctor, getenv("PATH") ?: "");

	if (!allowed || (!module && !ptrace))
		return NULL;
	return module ? "kmod" : "ptrace";
}

static void print_text(const struct doctor *doctor, const char *backend)
{
	vec_for_each(finding, &doctor->findings) {
		text_printf("%-8s %-10s %s\n", verdicts[finding->verdict],
			    finding->name, finding->detail);
		if (finding->fix)
			text_printf("%-19s fix: %s\n", "", finding->fix);
	}
	if (backend)
		printf("\nTracing works here, with the %s backend.\n", backend);
	else
		printf("\nTracing does not work here yet.\n");
}

static void print_json(const struct doctor *doctor, const char *backend)
{
	json_t *checks = json_array();

	vec_for_each(finding, &doctor->findings)
		json_append(checks,
			    json_pack("{sssssoso}", "name", finding->name,
				      "status", verdicts[finding->verdict],
				      "detail", json_text(finding->detail),
				      "fix", json_text(finding->fix)));
	json_print(stdout, json_pack("{soso}", "backend", json_text(backend),
				     "checks", checks));
}

static int run_doctor(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	struct doctor doctor = {};
	const char *backend;
	bool json = false;

	while (next_option(argc, argv, "", options) != -1)
		json = true;
	if (optind < argc)
		return usage_error("unexpected argument '%s'", argv[optind]);
	doctor.root = open("/", O_PATH | O_CLOEXEC);
	if (doctor.root < 0) {
		fail_errno("cannot open /");
		return EXIT_FAILURE;
	}

	backend = examine(&doctor);
	(json ? print_json : print_text)(&doctor, backend);
	doctor_release(&doctor);
	close(doctor.root);
	return backend ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Show what works on this machine, and how to fix the rest",
	.help = "Usage: xtracectl doctor [--json]\n"
		"\n"
		"Check the kernel module and its device, module signing, the ptrace backend,\n"
		"Yama, seccomp, SELinux, AppArmor, rseq, the cycle counter, sampling and the\n"
		"compilers, and give the fix for each that falls short. It changes nothing. The\n"
		"exit status is 0 if at least one backend works for you.\n"
		"\n"
		"      --json  print the findings as JSON\n",
	.run = run_doctor,
};
