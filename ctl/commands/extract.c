// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/command.h"
#include "ctl/xray/xray.h"

static int run_extract(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mapping", required_argument, NULL, 'm' },
		{ "no-demangle", no_argument, NULL, 'n' },
		{ "symbolize", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	struct xray_extract_options request = {};
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'm')
			request.path = optarg;
		request.mangled |= option == 'n';
		request.json |= option == 'j';
	}
	request.is_mapping = request.path;
	if (argc - optind != !request.is_mapping)
		return usage_error(
			"give either one ELF file or --mapping FILE");

	request.path = request.path ?: argv[optind];
	return xray_extract(&request, stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command extract_command = {
	.name = "extract",
	.summary = "Print XRay's instrumentation map",
	.help = "Usage: xtracectl extract [OPTION...] ELF\n"
		"       xtracectl extract [OPTION...] --mapping FILE\n"
		"\n"
		"Print a file's sleds as 'llvm-xray extract --symbolize' does, in YAML.\n"
		"\n"
		"      --mapping FILE  print one map, with packed ids, for all the objects\n"
		"                      in an object mapping (LOG.map.yaml)\n"
		"      --no-demangle   keep the symbols' raw names\n"
		"      --symbolize     accepted for llvm-xray's sake; names are always given\n"
		"      --json          print JSON\n",
	.run = run_extract,
};
