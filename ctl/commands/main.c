// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/commands/recording.h"
#include "ctl/util/log.h"
#include "ctl/util/version.h"

#define COMMAND(name) extern const struct command name##_command;
#include "ctl/commands/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "ctl/commands/commands.def"
	NULL,
};

static const struct command *running;

int usage_error(const char *fmt, ...)
{
	char problem[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(problem, sizeof(problem), fmt, args);
	va_end(args);
	return fail(EXIT_USAGE, "%s; see 'xtracectl %s%s--help'", problem,
		    running ? running->name : "", running ? " " : "");
}

static bool is_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h");
}

static int print_help(void)
{
	fputs(running->help, stdout);
	print_record_options(running->place);
	return EXIT_SUCCESS;
}

int next_option(int argc, char **argv, const char *letters,
		const struct option *options)
{
	bool stop_at_operand = letters[0] == '+';
	char letter[] = "-?";
	const char *word;
	char spec[64];
	int option;

	snprintf(spec, sizeof(spec), "%s:%s", stop_at_operand ? "+" : "",
		 letters + stop_at_operand);
	option = getopt_long(argc, argv, spec, options, NULL);
	if (option != '?' && option != ':')
		return option;

	word = argv[optind - 1];
	if (optopt && strncmp(word, "--", 2) != 0) {
		letter[1] = (char)optopt;
		word = letter;
	}
	if (option == ':')
		exit(error_report(usage_error("%s needs a value", word)));
	if (!is_help(word))
		exit(error_report(usage_error("unknown option '%s'", word)));
	exit(print_help());
}

static int print_commands(FILE *out, int status)
{
	fputs("Usage: xtracectl COMMAND [OPTION...]\n\n"
	      "Trace the function calls of running programs.\n\n",
	      out);
	for (size_t i = 0; commands[i]; i++)
		fprintf(out, "  %-10s%s\n", commands[i]->name,
			commands[i]->summary);
	fputs("\nRun 'xtracectl COMMAND --help' for a command's options.\n",
	      out);
	return status;
}

static int dispatch(int argc, char **argv)
{
	bool help;

	if (!argc)
		return print_commands(stderr, EXIT_USAGE);
	if (!strcmp(argv[0], "--version")) {
		puts("xtracectl " XTRACE_VERSION);
		return EXIT_SUCCESS;
	}
	help = is_help(argv[0]) || !strcmp(argv[0], "help");
	if (help && argc == 1)
		return print_commands(stdout, EXIT_SUCCESS);

	for (size_t i = 0; commands[i]; i++)
		if (!strcmp(argv[help], commands[i]->name))
			running = commands[i];
	if (!running)
		return usage_error("unknown command '%s'", argv[help]);
	return help ? print_help() : running->run(argc, argv);
}

bool stdout_has_failed(void)
{
	static bool failed;

	if (failed || (!fflush(stdout) && !ferror(stdout)))
		return failed;
	if (errno != EPIPE)
		error_report(fail_errno("cannot write the output"));
	failed = true;
	return true;
}

int main(int argc, char **argv)
{
	int status = dispatch(argc - 1, argv + 1);
	struct error error = error_take_last();

	if (status)
		error_print(&error);
	if (stdout_has_failed())
		return status ?: EXIT_FAILURE;
	return status;
}
