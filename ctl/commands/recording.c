// SPDX-License-Identifier: GPL-2.0-or-later
#include <limits.h>

#include "ctl/commands/recording.h"
#include "ctl/record/drain/ring_size.h"
#include "ctl/record/policy/trigger.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define MIN_FLIGHT_SIZE (UINT64_C(1) << 20)

int parse_pid(const char *text, pid_t *pid)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value <= 0 || value > INT_MAX)
		return usage_error(
			"'%s' is not a process id; find one with 'pidof NAME'",
			text);
	*pid = (pid_t)value;
	return 0;
}

int parse_only_pid(int argc, char **argv, pid_t *pid)
{
	if (argc - optind != 1)
		return usage_error("give one process id");
	return parse_pid(argv[optind], pid);
}

int parse_switch(const char *what, const char *text, bool *on)
{
	*on = !strcmp(text, "on");
	if (*on || !strcmp(text, "off"))
		return 0;
	return usage_error("%s takes on or off, not '%s'", what, text);
}

void recording_init(struct recording *recording)
{
	*recording = (struct recording){
		.options.max_size = DEFAULT_MAX_SIZE,
		.options.trigger_interval_ns = DEFAULT_TRIGGER_INTERVAL_NS,
	};
}

void recording_release(struct recording *recording)
{
	record_options_release(&recording->options);
}

static int take_duration(struct recording *recording)
{
	if (parse_time("--duration", optarg, &recording->duration_ns))
		return -EINVAL;
	return recording->duration_ns ?
		       0 :
		       usage_error("--duration must be more than 0");
}

static int take_budget(struct record_options *options)
{
	if (parse_percent("--max-overhead", optarg, &options->max_overhead))
		return -EINVAL;
	return options->max_overhead > 0 ?
		       0 :
		       usage_error("--max-overhead must be more than 0%%");
}

static int take_flight_size(struct record_options *options)
{
	if (parse_size("--flight-size", optarg, &options->flight_size))
		return -EINVAL;
	if (options->flight_size < MIN_FLIGHT_SIZE)
		return usage_error("--flight-size must be at least 1M");
	return 0;
}

static int take_trigger(struct record_options *options)
{
	struct trigger trigger;

	if (trigger_parse("--trigger", optarg, &trigger))
		return -EINVAL;
	vec_push(&options->triggers, trigger);
	return 0;
}

static int take_first_arg(struct record_options *options)
{
	bool on;
	int err = parse_switch("--first-arg", optarg, &on);

	options->no_first_arg = !on;
	return err;
}

static int take_option(struct recording *recording, int option)
{
	struct record_options *options = &recording->options;

	switch (option) {
	case 'f':
		vec_push(&options->filter.functions.patterns, optarg);
		return 0;
	case 'x':
		vec_push(&options->filter.excluded.patterns, optarg);
		return 0;
	case OPTION_OBJECT:
		vec_push(&options->filter.objects.patterns, optarg);
		return 0;
	case 'o':
		options->output = optarg;
		return 0;
	case 'v':
		recording->verbose = true;
		return 0;
	case OPTION_BACKGROUND:
		recording->background = true;
		return 0;
	case OPTION_FOLLOW:
		options->follow = true;
		return 0;
	case OPTION_DOTNET:
		options->dotnet = true;
		return 0;
	case OPTION_ARGS:
		options->args = true;
		return 0;
	case OPTION_WAITS:
		options->waits = true;
		return 0;
	case OPTION_UPROBES:
		options->uprobes = true;
		return 0;
	case OPTION_ENTRY_ONLY:
		options->entry_only = true;
		return 0;
	case OPTION_FORCE_RETURNS:
		options->force_returns = true;
		options->returns = true;
		return 0;
	case OPTION_RETURNS:
		options->returns = true;
		return 0;
	case OPTION_FORCE_SLEDS:
		options->force_sleds = true;
		return 0;
	case OPTION_FLIGHT:
		options->final_snapshot = true;
		return 0;
	case 'd':
		return take_duration(recording);
	case OPTION_BACKEND:
		return parse_backend(optarg, &recording->backend);
	case OPTION_BUFFER_SIZE:
		return parse_ring_size("--buffer-size", optarg,
				       &options->ring_size);
	case OPTION_MAX_OVERHEAD:
		return take_budget(options);
	case OPTION_FIRST_ARG:
		return take_first_arg(options);
	case OPTION_MAX_SIZE:
		return parse_size("--max-size", optarg, &options->max_size);
	case OPTION_MIN_DURATION:
		return parse_time("--min-duration", optarg,
				  &options->min_duration_ns);
	case OPTION_FLIGHT_SIZE:
		return take_flight_size(options);
	case OPTION_TRIGGER:
		return take_trigger(options);
	case OPTION_TRIGGER_INTERVAL:
		return parse_time("--trigger-interval", optarg,
				  &options->trigger_interval_ns);
	default:
		return -EINVAL;
	}
}

int recording_option(struct recording *recording, int option)
{
	return take_option(recording, option) ? EXIT_USAGE : 0;
}

static int check_uprobes(const struct record_options *options)
{
	if (!options->uprobes && (options->entry_only || options->returns))
		return usage_error(
			"--entry-only, --returns and --force-returns go with --uprobes");
	if (options->entry_only && options->returns)
		return usage_error(
			"--entry-only goes with neither --returns nor --force-returns");
	if (options->uprobes && !options->filter.functions.patterns.count)
		return usage_error(
			"--uprobes costs microseconds a call, so choose functions with -f");
	if (options->uprobes && options->max_overhead)
		return usage_error(
			"--max-overhead knows only the cost of sleds, and cannot go with --uprobes");
	return 0;
}

int recording_parse(struct recording *recording, int argc, char **argv,
		    bool stop_at_operand)
{
	static const struct option table[] = { TRACING_OPTIONS,
					       STORING_OPTIONS,
					       { "background", no_argument,
						 NULL, OPTION_BACKGROUND },
					       {} };
	static const char letters[] = "+" TRACING_LETTERS STORING_LETTERS;
	struct record_options *options = &recording->options;
	int option;

	recording_init(recording);
	options->output = DEFAULT_TRACE;
	while ((option = next_option(argc, argv, &letters[!stop_at_operand],
				     table)) != -1)
		if (recording_option(recording, option))
			return EXIT_USAGE;

	if (options->flight_size && !options->triggers.count)
		options->final_snapshot = true;
	if (options->final_snapshot || options->triggers.count)
		options->flight_size = options->flight_size ?:
							      DEFAULT_FLIGHT_SIZE;
	return check_uprobes(options);
}
