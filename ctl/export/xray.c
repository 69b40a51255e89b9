// SPDX-License-Identifier: GPL-2.0-or-later
/* XRay's basic-mode log, with an exit for every entry, as llvm-xray needs. */
#include <endian.h>

#include "ctl/export/timeline.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"
#include "ctl/xray/format.h"
#include "ctl/xray/xray.h"

/* Above every thread id that Linux gives out. */
#define SPARE_TIDS (1U << 22)

struct xray {
	struct output *out;
	/* By function. */
	u32 *ids;
	/* The tracks that are open, by the thread id that they have here. */
	struct map tids;
	u32 spare_tid;
	u64 nr_calls;
	u64 nr_left_out;
	u64 nr_resumed;
};

/* llvm-xray tells threads apart by tid alone, which containers may share. */
static void on_track_start(void *context, struct track *track)
{
	struct xray *xray = context;

	track->id = track->tid;
	while (map_get(&xray->tids, track->id))
		track->id = xray->spare_tid++;
	map_put(&xray->tids, track->id, track);
}

static void on_track_end(void *context, struct track *track)
{
	struct xray *xray = context;

	map_remove(&xray->tids, track->id);
}

static void put_event(struct xray *xray, const struct track *track, u32 id,
		      enum xray_event_kind kind, u64 time)
{
	struct xray_record record = {
		.type = htole16(XRAY_RECORD_EVENT),
		.cpu = track->cpu,
		.kind = kind,
		.id = htole32(id),
		.event = { htole64(time), htole32(track->id),
			   htole32(track->pid) },
	};

	output_write(xray->out, &record, sizeof(record));
}

static void put_argument(struct xray *xray, const struct track *track, u32 id,
			 u64 value)
{
	struct xray_record record = {
		.type = htole16(XRAY_RECORD_ARGUMENT),
		.id = htole32(id),
		.argument = { htole32(track->id), htole32(track->pid),
			      htole64(value) },
	};

	output_write(xray->out, &record, sizeof(record));
}

static void on_begin(void *context, struct track *track, struct slice *slice,
		     u64 time, const struct event_data *args)
{
	struct xray *xray = context;
	size_t nr_args = args ? args->size / sizeof(u64) : 0;
	u32 id = xray->ids[slice->function];

	if (!id) {
		xray->nr_left_out++;
		return;
	}
	xray->nr_calls++;
	xray->nr_resumed += slice->resumed;
	put_event(xray, track, id,
		  nr_args ? XRAY_ENTER_WITH_ARGUMENTS : XRAY_ENTER, time);
	for (size_t i = 0; i < nr_args; i++)
		put_argument(xray, track, id, ((const u64 *)args->bytes)[i]);
}

static void on_end(void *context, struct track *track, struct slice *slice,
		   u64 time, const struct event_data *result)
{
	struct xray *xray = context;
	u32 id = xray->ids[slice->function];

	if (id)
		put_event(xray, track, id,
			  slice->outcome == CALL_TAIL ? XRAY_TAIL : XRAY_EXIT,
			  time);
}

static void on_mark(void *context, const struct mark *mark)
{
	struct xray *xray = context;

	xray->nr_left_out += mark->kind == MARK_CALL;
}

static int write_log(struct export_job *job, struct xray *xray)
{
	static const struct timeline_ops ops = {
		.track_start = on_track_start,
		.track_end = on_track_end,
		.begin = on_begin,
		.end = on_end,
		.mark = on_mark,
	};
	struct xray_header header = {
		.version = htole16(XRAY_VERSION),
		.type = htole16(XRAY_LOG_BASIC),
		.flags = htole32(XRAY_CONSTANT_TSC | XRAY_NONSTOP_TSC),
		.frequency = htole64(NSEC_PER_SEC),
	};
	int err;

	output_write(xray->out, &header, sizeof(header));
	err = timeline_read(job, &ops, xray);
	if (err)
		return err;
	if (!xray->nr_calls)
		return fail(
			-ENODATA,
			"the trace has no call with a duration, and llvm-xray rejects an empty log; see 'xtracectl report'");
	if (xray->nr_left_out)
		pr_warn("left out %" PRIu64
			" call%s without a duration or an XRay id, such as those across a gap",
			xray->nr_left_out, plural(xray->nr_left_out));
	if (xray->nr_resumed)
		pr_warn("llvm-xray will count a call again each time its fiber resumed (%" PRIu64
			" in all)",
			xray->nr_resumed);
	return 0;
}

/* Choose the functions' ids, and write the file beside the log that names them. */
static int write_names(struct export_job *job, u32 *ids)
{
	struct xray_mapping mapping = {};
	int err;

	if (job->options->packed_ids) {
		err = xray_pack_ids(job->catalog, ids, &mapping) ?:
			      job_open_companion(job, XRAY_MAPPING_SUFFIX);
		if (!err)
			xray_mapping_write(&mapping, job->companion.file);
		xray_mapping_release(&mapping);
		return err;
	}
	for (size_t i = 0; i < job->catalog->functions.count; i++)
		ids[i] = i + 1;
	err = job_open_companion(job, ".elf");
	if (!err)
		xray_write_symbols(job->catalog, job->companion.file);
	return err;
}

int export_xray(struct export_job *job)
{
	struct xray xray = {
		.out = &job->output,
		.spare_tid = SPARE_TIDS,
		.ids = xcalloc(job->catalog->functions.count, sizeof(u32)),
	};
	int err = write_names(job, xray.ids) ?: write_log(job, &xray);

	map_release(&xray.tids, NULL);
	free(xray.ids);
	return err;
}
