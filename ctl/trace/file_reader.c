// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/trace/overlap.h"
#include "ctl/trace/reader.h"
#include "ctl/util/log.h"

/*
 * Opening reads the whole catalog and skips the events. Reading then decodes one
 * chunk of events after another. Where a chunk is damaged or missing, the reader
 * owes a gap, which it makes once the next sound chunk says when the gap ends. The
 * rest of a group is lost with any of its chunks.
 */
struct file_reader {
	struct trace_reader base;
	char *path;
	struct scanner scanner;
	struct overlap overlap;
	bool warned;
	bool at_end;

	/* Events are missing since the watermark, and no gap has said so. */
	bool owes_gap;
	struct event gap_event;
	struct gap_data gap_data;
};

static struct file_reader *file_of(struct trace_reader *reader)
{
	return container_of(reader, struct file_reader, base);
}

static void warn_of_damage(struct file_reader *file)
{
	if (!file->warned)
		pr_warn("%s is damaged; reading the parts that are whole",
			file->path);
	file->warned = true;
}

static void note_damage(struct file_reader *file)
{
	warn_of_damage(file);
	file->owes_gap = true;
	overlap_close_all(&file->overlap);
}

static void make_gap(struct file_reader *file, u64 end, struct batch *batch)
{
	file->gap_event = (struct event){
		.time = file->base.watermark,
		.function = NO_FUNCTION,
		.cpu = NO_CPU,
		.kind = EVENT_GAP,
		.flags = EVENT_HAS_DATA | EVENT_ALL_PROCESSES,
	};
	file->gap_data.size = sizeof(struct gap);
	file->gap_data.gap = (struct gap){
		.end = end,
		.cause = GAP_DAMAGE,
		.object = UINT32_MAX,
	};
	*batch = (struct batch){ &file->gap_event, 1, (u8 *)&file->gap_data };
	file->base.watermark = end;
	file->owes_gap = false;
}

/* Start decoding the next sound chunk of events, if there is one. */
static bool next_chunk(struct file_reader *file)
{
	struct scanner *scanner = &file->scanner;
	const struct chunk_header *header = &scanner->header;

	while (scanner_next(scanner)) {
		file->base.bytes_read = scanner->offset;
		if (scanner->after_damage)
			note_damage(file);
		if (header->type == CHUNK_END)
			return false;
		if (header->type != CHUNK_EVENTS)
			continue;
		if (header->start >= file->base.watermark &&
		    header->start <= TIME_MAX &&
		    (file->overlap.nr_open ||
		     !(header->flags & CHUNK_WITH_PREVIOUS)) &&
		    overlap_open(&file->overlap, scanner))
			return true;
		note_damage(file);
	}
	file->owes_gap = true;
	return false;
}

static int file_next(struct trace_reader *reader, struct batch *batch)
{
	struct file_reader *file = file_of(reader);

	while (!file->at_end) {
		if (!overlap_needs_chunk(&file->overlap)) {
			if (!overlap_next(&file->overlap, batch,
					  &reader->watermark))
				note_damage(file);
			if (batch->count)
				return 1;
			continue;
		}
		file->at_end = !next_chunk(file);
		if (file->owes_gap) {
			make_gap(file,
				 file->at_end ? reader->watermark :
						file->scanner.header.start,
				 batch);
			return 1;
		}
	}
	return 0;
}

static int file_rewind(struct trace_reader *reader)
{
	struct file_reader *file = file_of(reader);

	scanner_rewind(&file->scanner);
	overlap_close_all(&file->overlap);
	file->at_end = file->owes_gap = false;
	reader->watermark = reader->catalog.start_ns;
	reader->bytes_read = 0;
	return 0;
}

static void file_free(struct file_reader *file)
{
	overlap_release(&file->overlap);
	scanner_release(&file->scanner);
	catalog_release(&file->base.catalog);
	free(file->path);
	free(file);
}

static void file_close(struct trace_reader *reader)
{
	close(file_of(reader)->scanner.fd);
	file_free(file_of(reader));
}

static const struct trace_reader_ops file_ops = {
	.next = file_next,
	.rewind = file_rewind,
	.close = file_close,
};

/* Returns the format's version. */
static int check_header(int fd, const char *path)
{
	struct file_header header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return fail(
			-EBADMSG,
			"%s is cut short within its header; record it again",
			path);
	if (header.checksum != header_checksum(&header) || !header.version)
		return fail(-EBADMSG,
			    "%s has a damaged header; record it again", path);
	if (header.version > TRACE_VERSION)
		return fail(
			-ENOTSUP,
			"%s has format version %u, and this xtracectl reads up to %u; use a newer one",
			path, header.version, TRACE_VERSION);
	return (int)header.version;
}

static enum trace_end read_end(struct file_reader *file)
{
	struct bytes payload __free = {};

	if (!scanner_load(&file->scanner, &payload) || !payload.count)
		return TRACE_END_CUT;
	return min(payload.items[0], TRACE_END_CUT);
}

/* Read all but the events, and note where the first of those begin. */
static int survey(struct file_reader *file, u64 *start)
{
	struct scanner *scanner = &file->scanner;
	const struct chunk_header *header = &scanner->header;
	struct bytes payload __free = {};

	file->base.end = TRACE_END_CUT;
	while (scanner_next(scanner)) {
		if (header->type == CHUNK_EVENTS) {
			*start = min(*start, header->start);
		} else if (header->type == CHUNK_CATALOG) {
			if (!scanner_load(scanner, &payload) ||
			    catalog_load(&file->base.catalog, payload.items,
					 payload.count))
				warn_of_damage(file);
		} else if (header->type == CHUNK_END) {
			file->base.end = read_end(file);
			break;
		} else if (header->flags & CHUNK_ESSENTIAL) {
			return fail(
				-ENOTSUP,
				"%s holds data of type %u, which this xtracectl cannot read; use a newer one",
				file->path, header->type);
		}
	}
	return 0;
}

static int load_catalog(struct file_reader *file)
{
	struct catalog *catalog = &file->base.catalog;
	u64 start = TIME_MAX;
	int ret = survey(file, &start);

	if (ret)
		return ret;
	if (!catalog->start_ns || catalog->start_ns > start)
		catalog->start_ns = start < TIME_MAX ? start : 0;
	/* A gap has to name a process. */
	if (!catalog->processes.count)
		catalog_add_process(catalog, 0, NULL);

	if (file->base.end == TRACE_END_CUT)
		pr_warn("%s is cut short, or still being written; reading the parts that are whole",
			file->path);
	else if (file->base.end == TRACE_END_WRITE_FAILED)
		pr_warn("%s is cut short: the recorder could not write the rest",
			file->path);
	return 0;
}

int file_reader_open(int fd, const char *path, u64 size,
		     struct trace_reader **reader)
{
	struct file_reader *file;
	int ret, version = check_header(fd, path);

	if (version < 0)
		return version;
	file = xcalloc(1, sizeof(*file));
	file->base.ops = &file_ops;
	file->base.bytes_total = size;
	file->path = xstrdup(path);
	file->overlap.catalog = &file->base.catalog;
	file->overlap.version = version;
	scanner_init(&file->scanner, fd, size);

	ret = load_catalog(file);
	if (ret) {
		file_free(file);
		return ret;
	}
	*reader = &file->base;
	return file_rewind(*reader);
}
