// SPDX-License-Identifier: GPL-2.0-or-later
/* What there is to trace in a .NET process. */
#include "ctl/record/attachment.h"
#include "ctl/util/log.h"

bool maps_have_dotnet(const struct maps *maps)
{
	vec_for_each(mapping, &maps->mappings)
		if (!strcmp(basename(mapping->path), "libcoreclr.so"))
			return true;
	return false;
}

u64 profiler_mailbox(struct image *image)
{
	u64 address;

	if (image->nr_sleds != 1 ||
	    image_find_symbol(image, XTRACE_MAILBOX_SYMBOL, &address))
		return 0;
	return address;
}

int dotnet_check_machine(void)
{
	if (isa_native()->has_dotnet)
		return 0;
	return fail(
		-EOPNOTSUPP,
		".NET methods can be traced only on x86-64, and this is %s; native code with sleds can be traced in any process",
		isa_native()->name);
}

int dotnet_fail_no_profiler(pid_t pid)
{
	int err = dotnet_check_machine();

	if (err)
		return err;
	return fail(
		-ENODATA,
		"process %d runs .NET without xtrace's profiler; restart it with CORECLR_ENABLE_PROFILING, CORECLR_PROFILER and CORECLR_PROFILER_PATH as 'xtracectl flags dotnet' prints them, and without DOTNET_EnableDiagnostics=0",
		pid);
}

/* Only whoever has claimed the process may ask its profiler. */
int dotnet_list(pid_t pid, const struct filter *filter,
		struct binaries *binaries)
{
	struct record_options options = { .filter = *filter };
	struct loop loop;
	struct attachment_context context = { .options = &options,
					      .loop = &loop };
	struct family family = { .pid = pid };
	struct attachment *attachment;
	struct process process;
	int err = loop_open(&loop);

	if (err)
		return err;
	selection_init(&family.selection, &options);
	err = process_open(pid, &process) ?:
		      attachment_open(&context, &family, &process, &attachment);
	if (!err) {
		err = attachment_scan(attachment);
		attachment_close(attachment);
	}
	*binaries = context.binaries;
	selection_release(&family.selection);
	catalog_release(&context.catalog);
	loop_close(&loop);
	return err;
}
