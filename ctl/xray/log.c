// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/util/log.h"
#include "ctl/xray/runs.h"
#include "ctl/xray/xray.h"

#define MAX_THREADS   (1U << 20)
#define MAX_FUNCTIONS (1U << 22)
/* So that a second's worth of ticks times NSEC_PER_SEC does not overflow. */
#define MAX_FREQUENCY  (UINT64_MAX / NSEC_PER_SEC)
#define NEWEST_VERSION 5
#define BATCH_EVENTS   4096
/* How many frames an exit may unwind. */
#define MAX_UNWOUND 16384

/*
 * The log has no stack pointers, by which calls are paired, so they are made
 * up: each thread has a range, and each depth an even number in it.
 */
#define STACK_BITS 16
#define FRAME_SIZE 2

struct thread {
	u32 process;
	u32 stack_base;
	/* Its highest counter so far, in the scan and in reading. */
	u64 place;
	u64 counter;
	/* The functions that it is in. */
	VEC(u32) frames;
};

struct xray_log {
	struct trace_reader reader;
	char *path;
	u64 frequency;
	struct xray_runs runs;
	/* Only while the log is being opened. */
	struct xray_map *map;
	/* By pid and tid; by pid and by id, giving a catalog index. */
	struct map threads;
	struct map processes;
	struct map functions;
	VEC(struct event) events;
	VEC(u64) data;
};

bool xray_log_recognize(const void *start, size_t size)
{
	struct xray_header header;

	if (size < offsetof(struct xray_header, flags))
		return false;
	memcpy(&header, start, offsetof(struct xray_header, flags));
	return header.version && le16toh(header.version) <= NEWEST_VERSION &&
	       le16toh(header.type) <= XRAY_LOG_FDR;
}

static u64 to_ns(const struct xray_log *log, u64 counter)
{
	return counter / log->frequency * NSEC_PER_SEC +
	       counter % log->frequency * NSEC_PER_SEC / log->frequency;
}

static struct thread *add_thread(struct xray_log *log,
				 const struct xray_event *event)
{
	struct thread *thread = xcalloc(1, sizeof(*thread));

	if (!map_get(&log->processes, event->pid))
		map_put_index(&log->processes, event->pid,
			      catalog_add_process(&log->reader.catalog,
						  event->pid, NULL));
	thread->process = map_get_index(&log->processes, event->pid);
	map_put(&log->threads, map_key(event->pid, event->tid), thread);
	thread->stack_base = (log->threads.count << STACK_BITS) - FRAME_SIZE;
	return thread;
}

static int add_function(struct xray_log *log, u32 id)
{
	int index;

	if (log->functions.count == MAX_FUNCTIONS)
		return fail(-EFBIG, "%s has more than %u functions", log->path,
			    MAX_FUNCTIONS);
	index = xray_map_add(log->map, id);
	if (index < 0)
		return index;
	map_put_index(&log->functions, id, index);
	return 0;
}

static int on_scanned(void *context, const struct xray_event *event, u64 *place)
{
	struct xray_log *log = context;
	struct thread *thread =
		map_get(&log->threads, map_key(event->pid, event->tid));

	if (event->counter / log->frequency >= TIME_MAX / NSEC_PER_SEC)
		return fail(-EBADMSG,
			    "%s is damaged: its counter reads %" PRIu64
			    ", which at %" PRIu64 " Hz is centuries",
			    log->path, event->counter, log->frequency);
	if (!thread && log->threads.count == MAX_THREADS)
		return fail(-EFBIG, "%s has more than %u threads", log->path,
			    MAX_THREADS);
	if (!thread)
		thread = add_thread(log, event);
	*place = thread->place = max(thread->place, event->counter);
	return map_get(&log->functions, event->id) ?
		       0 :
		       add_function(log, event->id);
}

static u32 stack_at(const struct thread *thread, size_t depth)
{
	return thread->stack_base - depth * FRAME_SIZE;
}

/* An exit without an entry gets an odd number, which pairs with none. */
static u32 leave_function(struct thread *thread, u32 function)
{
	size_t count = thread->frames.count;

	for (size_t depth = count; depth-- && count - depth <= MAX_UNWOUND;) {
		if (thread->frames.items[depth] == function) {
			thread->frames.count = depth;
			return stack_at(thread, depth);
		}
	}
	return stack_at(thread, count) + 1;
}

static void add_data(struct xray_log *log, struct event *event,
		     const void *bytes, size_t size)
{
	event->flags |= EVENT_HAS_DATA;
	event->aux = log->data.count * sizeof(u64);
	vec_push(&log->data, size);
	vec_reserve(&log->data, log->data.count + size / sizeof(u64));
	memcpy(log->data.items + log->data.count, bytes, size);
	log->data.count += size / sizeof(u64);
}

/* The thread moved to a CPU whose counter lags: its times here are wrong. */
static void add_clock_gap(struct xray_log *log, const struct event *at)
{
	struct gap gap = { at->time, 0, GAP_CLOCK, UINT32_MAX, 0 };
	struct event event = {
		.time = at->time,
		.function = NO_FUNCTION,
		.process = at->process,
		.cpu = NO_CPU,
		.kind = EVENT_GAP,
	};

	add_data(log, &event, &gap, sizeof(gap));
	vec_push(&log->events, event);
}

static int add_event(struct xray_log *log, const struct xray_event *from)
{
	struct thread *thread =
		map_get(&log->threads, map_key(from->pid, from->tid));
	struct event event = {
		.time = max(to_ns(log, from->counter), log->reader.watermark),
		.function = map_get_index(&log->functions, from->id),
		.tid = from->tid,
		.aux = NO_FUNCTION,
		.cpu = from->cpu,
	};

	if (!thread || event.function == NO_FUNCTION || event.time > TIME_MAX)
		return fail(-EIO, "%s changed while it was being read",
			    log->path);
	event.process = thread->process;
	if (from->counter < thread->counter)
		add_clock_gap(log, &event);
	thread->counter = max(thread->counter, from->counter);

	if (from->kind == XRAY_EXIT || from->kind == XRAY_TAIL) {
		event.kind = from->kind == XRAY_TAIL ? EVENT_TAIL : EVENT_EXIT;
		event.stack = leave_function(thread, event.function);
		if (event.kind == EVENT_TAIL)
			event.aux = ENDS_AT_JUMP;
	} else {
		event.kind = EVENT_ENTER;
		event.stack = stack_at(thread, thread->frames.count);
		vec_push(&thread->frames, event.function);
	}
	if (from->nr_arguments)
		add_data(log, &event, from->arguments,
			 from->nr_arguments * sizeof(u64));
	vec_push(&log->events, event);
	log->reader.watermark = event.time;
	return 0;
}

static int next_batch(struct trace_reader *reader, struct batch *batch)
{
	struct xray_log *log = container_of(reader, struct xray_log, reader);
	struct xray_event event;
	int ret;

	log->events.count = log->data.count = 0;
	while (log->events.count < BATCH_EVENTS &&
	       (ret = xray_runs_next(&log->runs, &event))) {
		if (ret < 0 || (ret = add_event(log, &event)))
			return ret;
	}
	reader->bytes_read = log->runs.nr_taken * sizeof(struct xray_record);
	*batch = (struct batch){ log->events.items, log->events.count,
				 (const u8 *)log->data.items };
	return batch->count > 0;
}

static int rewind_log(struct trace_reader *reader)
{
	struct xray_log *log = container_of(reader, struct xray_log, reader);

	map_for_each(slot, &log->threads) {
		struct thread *thread = slot->value;

		thread->frames.count = 0;
		thread->counter = 0;
	}
	xray_runs_rewind(&log->runs);
	reader->watermark = reader->catalog.start_ns;
	reader->bytes_read = 0;
	return 0;
}

static void free_thread(void *value)
{
	struct thread *thread = value;

	vec_free(&thread->frames);
	free(thread);
}

static void close_log(struct trace_reader *reader)
{
	struct xray_log *log = container_of(reader, struct xray_log, reader);

	close_variable(&log->runs.fd);
	xray_runs_release(&log->runs);
	map_release(&log->threads, free_thread);
	map_release(&log->processes, NULL);
	map_release(&log->functions, NULL);
	vec_free(&log->events);
	vec_free(&log->data);
	catalog_release(&reader->catalog);
	free(log->path);
	free(log);
}

static int check_header(struct xray_log *log, const struct xray_header *header)
{
	log->runs.version = le16toh(header->version);
	log->frequency = le64toh(header->frequency);
	if (le16toh(header->type) != XRAY_LOG_BASIC)
		return fail(
			-ENOTSUP,
			"%s is an XRay log in FDR mode, and only basic mode can be read; record with xray_mode=xray-basic",
			log->path);
	if (log->runs.version > XRAY_VERSION)
		return fail(
			-ENOTSUP,
			"%s is an XRay log of version %u, and only versions up to %u can be read",
			log->path, log->runs.version, XRAY_VERSION);
	if (!log->frequency || log->frequency > MAX_FREQUENCY)
		return fail(-EBADMSG,
			    "%s says that its counter runs at %" PRIu64
			    " Hz, so its times mean nothing",
			    log->path, log->frequency);
	return 0;
}

static int read_header(struct xray_log *log)
{
	struct xray_header header;
	struct stat status;
	ssize_t size = -1;
	u64 body;

	log->runs.fd = open(log->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (log->runs.fd >= 0 && !fstat(log->runs.fd, &status))
		size = pread(log->runs.fd, &header, sizeof(header), 0);
	if (size < 0)
		return fail_errno("cannot read %s", log->path);
	if (!xray_log_recognize(&header, size))
		return fail(-EBADMSG, "%s is not an XRay log", log->path);
	if (size < (ssize_t)sizeof(header) || status.st_size < size)
		return fail(-EBADMSG, "%s is cut short inside its header",
			    log->path);

	body = status.st_size - sizeof(header);
	log->runs.nr_records = body / sizeof(struct xray_record);
	log->reader.bytes_total = body;
	return check_header(log, &header);
}

static int open_map(struct xray_log *log, const char *instr_map)
{
	static const char *const suffixes[] = { XRAY_MAPPING_SUFFIX, ".elf" };
	char *found = NULL;
	size_t nr_found = 0;
	int err;

	for (size_t i = 0; !instr_map && i < ARRAY_SIZE(suffixes); i++) {
		char *path = format("%s%s", log->path, suffixes[i]);

		if (!access(path, F_OK) && !nr_found++)
			found = path;
		else
			free(path);
	}
	/* Of two, one is left from an earlier export and has other ids. */
	if (instr_map || nr_found == 1)
		err = xray_map_open(instr_map ?: found, &log->reader.catalog,
				    &log->map);
	else
		err = fail(
			-EINVAL,
			"%s is an XRay log, which holds no names; give its binary or object mapping with -m",
			log->path);
	free(found);
	return err;
}

/* A log does not name its processes, but they all run one program. */
static void name_processes(struct catalog *catalog)
{
	vec_for_each(object, &catalog->objects) {
		if (!object->is_executable)
			continue;
		vec_for_each(process, &catalog->processes) {
			free(process->comm);
			process->comm = xstrdup(basename(object->path));
		}
	}
}

static int scan_log(struct xray_log *log)
{
	struct catalog *catalog = &log->reader.catalog;
	int err = xray_runs_scan(&log->runs, on_scanned, log);

	xray_map_close(log->map);
	if (err)
		return err;
	if (log->reader.bytes_total % sizeof(struct xray_record))
		pr_warn("%s is cut short; its last record is left out",
			log->path);
	name_processes(catalog);
	catalog->backend = xstrdup("xray");
	catalog->machine = xstrdup("");
	catalog->hostname = xstrdup("");
	if (log->runs.runs.count)
		catalog->start_ns = to_ns(log, log->runs.runs.items[0].counter);
	return rewind_log(&log->reader);
}

int xray_log_open(const char *path, const char *instr_map,
		  struct trace_reader **reader)
{
	static const struct trace_reader_ops ops = { next_batch, rewind_log,
						     close_log };
	struct xray_log *log = xcalloc(1, sizeof(*log));
	int err;

	log->reader.ops = &ops;
	log->runs.path = log->path = xstrdup(path);
	err = read_header(log) ?: open_map(log, instr_map);
	if (!err)
		err = scan_log(log);
	if (err) {
		close_log(&log->reader);
		return err;
	}
	*reader = &log->reader;
	return 0;
}
