/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that attach, run and top share. */
#ifndef XTRACE_COMMANDS_RECORDING_H
#define XTRACE_COMMANDS_RECORDING_H

#include "ctl/commands/command.h"
#include "ctl/record/options/options.h"

struct recording {
	struct record_options options;
	enum backend_choice backend;
	/* 0 for no limit. */
	u64 duration_ns;
	bool verbose;
	bool background;
};

enum {
	OPTION_OBJECT = 0x1000,
	OPTION_BACKEND,
	OPTION_BACKGROUND,
	OPTION_BUFFER_SIZE,
	OPTION_FOLLOW,
	OPTION_MAX_OVERHEAD,
	OPTION_ARGS,
	OPTION_FIRST_ARG,
	OPTION_MAX_SIZE,
	OPTION_MIN_DURATION,
	OPTION_FLIGHT,
	OPTION_FLIGHT_SIZE,
	OPTION_TRIGGER,
	OPTION_TRIGGER_INTERVAL,
	OPTION_WAITS,
	OPTION_UPROBES,
	OPTION_ENTRY_ONLY,
	OPTION_FORCE_RETURNS,
	OPTION_DOTNET,
	OPTION_RETURNS,
	OPTION_FORCE_SLEDS,
};

/* clang-format off */

/* What to trace: for a command's letters, struct option array and help. */
#define TRACING_LETTERS "f:x:d:"
#define TRACING_OPTIONS \
	{ "function", required_argument, NULL, 'f' }, \
	{ "exclude", required_argument, NULL, 'x' }, \
	{ "duration", required_argument, NULL, 'd' }, \
	{ "object", required_argument, NULL, OPTION_OBJECT }, \
	{ "backend", required_argument, NULL, OPTION_BACKEND }, \
	{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE }, \
	{ "dotnet", no_argument, NULL, OPTION_DOTNET }, \
	{ "follow", no_argument, NULL, OPTION_FOLLOW }, \
	{ "force-sleds", no_argument, NULL, OPTION_FORCE_SLEDS }, \
	{ "max-overhead", required_argument, NULL, OPTION_MAX_OVERHEAD }
#define TRACING_HELP \
	"  -f, --function GLOB     trace only these functions (repeatable)\n" \
	"  -x, --exclude GLOB      leave these functions out (repeatable)\n" \
	"      --object GLOB       trace only this program or library (repeatable)\n" \
	"      --dotnet            trace .NET methods; run loads the profiler for that\n" \
	"      --follow            trace children too, and go on after exec\n" \
	"      --force-sleds       trace even a program that can call __xray_patch(),\n" \
	"                          turn off the cycle counter or need the room above\n" \
	"                          its heap, which would crash it\n" \
	"      --max-overhead PERCENT\n" \
	"                          drop the hottest, shortest functions to stay under it\n" \
	"  -d, --duration TIME     stop after this long, such as 500ms or 2s\n" \
	"      --backend auto|kmod|ptrace\n" \
	"                          how to reach the process (default: auto)\n" \
	"      --buffer-size SIZE  of each CPU's ring (default: up to 32M)\n"

/* The same for what to store. */
#define STORING_LETTERS "o:v"
#define STORING_OPTIONS \
	{ "output", required_argument, NULL, 'o' }, \
	{ "verbose", no_argument, NULL, 'v' }, \
	{ "args", no_argument, NULL, OPTION_ARGS }, \
	{ "waits", no_argument, NULL, OPTION_WAITS }, \
	{ "uprobes", no_argument, NULL, OPTION_UPROBES }, \
	{ "entry-only", no_argument, NULL, OPTION_ENTRY_ONLY }, \
	{ "returns", no_argument, NULL, OPTION_RETURNS }, \
	{ "force-returns", no_argument, NULL, OPTION_FORCE_RETURNS }, \
	{ "first-arg", required_argument, NULL, OPTION_FIRST_ARG }, \
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE }, \
	{ "min-duration", required_argument, NULL, OPTION_MIN_DURATION }, \
	{ "flight", no_argument, NULL, OPTION_FLIGHT }, \
	{ "flight-size", required_argument, NULL, OPTION_FLIGHT_SIZE }, \
	{ "trigger", required_argument, NULL, OPTION_TRIGGER }, \
	{ "trigger-interval", required_argument, NULL, OPTION_TRIGGER_INTERVAL }
#define STORING_HELP \
	"      --args              capture arguments and results\n" \
	"      --first-arg on|off  log the first argument of xray_log_args functions\n" \
	"                          (default: on)\n" \
	"      --waits             record when threads block, wait for a CPU or fault\n" \
	"      --uprobes           with -f, also trace functions without sleds, and USDT\n" \
	"                          probes as provider:name, at microseconds a call\n" \
	"      --entry-only        only count their calls (the default)\n" \
	"      --returns           time them too, with return uprobes; these can crash\n" \
	"                          code that switches stacks or reads return addresses\n" \
	"      --force-returns     place them even where exceptions or fibers could\n" \
	"                          crash the process\n" \
	"  -o, --output FILE       where to write (default: " DEFAULT_TRACE ")\n" \
	"      --max-size SIZE     stop at this much output (default: 1G)\n" \
	"      --min-duration TIME\n" \
	"                          store shorter calls only as totals\n" \
	"      --flight            keep recent history in memory; save it on 'xtracectl\n" \
	"                          snapshot', on SIGUSR1 and at the end\n" \
	"      --flight-size SIZE  how much history (default: 64M)\n" \
	"      --trigger 'FUNCTION>TIME'\n" \
	"                          keep history, and save it around slower calls\n" \
	"                          (repeatable)\n" \
	"      --trigger-interval TIME\n" \
	"                          least time between those snapshots (default: 1s)\n" \
	"  -v, --verbose           say how long attaching and detaching took\n"

/* clang-format on */

/* The defaults, with no output. */
void recording_init(struct recording *recording);
/* Take one of the options above, with its optarg. Returns an exit status. */
int recording_option(struct recording *recording, int option);
/* Parse all of them, and check that they agree. Returns an exit status. */
int recording_parse(struct recording *recording, int argc, char **argv,
		    bool stop_at_operand);
void recording_release(struct recording *recording);

/* These report bad usage, and return an exit status. */
int parse_pid(const char *text, pid_t *pid);
/* The one operand that is left. */
int parse_only_pid(int argc, char **argv, pid_t *pid);
int parse_switch(const char *what, const char *text, bool *on);

#endif
