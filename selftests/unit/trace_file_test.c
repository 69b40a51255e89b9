// SPDX-License-Identifier: GPL-2.0-only
/* The writer's promises, and what the reader makes of files that break them. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "ctl/analysis/open.h"
#include "ctl/trace/format.h"
#include "ctl/trace/writer.h"
#include "ctl/util/log.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/history.h"

#define PATH "xtrace.data"
/* A size limit this low makes for many small chunks. */
#define SMALL_CHUNKS 8192

static char message[512];

static void keep_message(enum log_level level, const char *text)
{
	snprintf(message, sizeof(message), "%s", text);
}

struct sample {
	struct history history;
	u8 *bytes;
	size_t size;
};

static struct sample *make_sample(size_t steps, u64 max_size)
{
	static struct sample sample;

	log_set_printer(keep_message);
	history_make(&sample.history, 3, steps, WITH_UNWINDS);
	history_save(&sample.history, PATH, max_size);
	sample.bytes = (u8 *)file_read(PATH, &sample.size);
	return &sample;
}

static struct sample *make_lanes(size_t steps, u64 max_size, size_t most,
				 unsigned int features)
{
	struct sample *sample = make_sample(0, 0);

	history_make(&sample->history, 3, steps, features);
	history_save_in_lanes(&sample->history, PATH, max_size, most);
	sample->bytes = (u8 *)file_read(PATH, &sample->size);
	return sample;
}

struct reading {
	int error;
	size_t events;
	/* Those before the first gap. */
	size_t unbroken;
	enum trace_end end;
};

/* Every event must be the history's, and a gap must stand for any omission. */
static struct reading read_back(const struct sample *sample)
{
	const struct batch *all = &sample->history.events;
	struct reading reading = {};
	struct trace_reader *reader;
	bool in_gap = false;
	struct batch batch;
	size_t next = 0;

	message[0] = 0;
	reading.error = error_report(trace_open(PATH, NULL, &reader));
	while (!reading.error && trace_next(reader, &batch) > 0) {
		for (size_t i = 0; i < batch.count; i++) {
			const struct event *event = &batch.events[i];

			while (in_gap && next < all->count &&
			       all->events[next].time < event->time)
				next++;
			in_gap = event->kind == EVENT_GAP;
			if (in_gap)
				continue;
			if (next == all->count ||
			    !events_equal(&batch, event, all,
					  &all->events[next]))
				fail_test("event %zu is misread", next);
			reading.unbroken += reading.events++ == next++;
		}
	}
	if (reading.error)
		return reading;
	reading.end = reader->end;
	if (next < all->count && !in_gap && reading.end == TRACE_END_COMPLETE)
		fail_test("the last events are missing without a gap");
	trace_close(reader);
	return reading;
}

/* Truncating a file to nothing makes ext4 flush it, so do not. */
static void replace_file(const void *bytes, size_t size)
{
	unlink(PATH);
	file_write(PATH, bytes, size);
}

static void cut_everywhere(struct __test_metadata *_metadata,
			   const struct sample *sample)
{
	size_t before = 0, nr_steps = 0;

	for (size_t size = 0; size < sample->size; size++) {
		struct reading reading;

		replace_file(sample->bytes, size);
		reading = read_back(sample);
		ASSERT_CONTAINS(message, size ? "is cut short" : "is empty");
		ASSERT_EQ(size < sizeof(struct file_header), reading.error < 0);
		ASSERT_EQ(reading.events, reading.unbroken);
		ASSERT_GE(reading.events, before);
		nr_steps += reading.events > before;
		before = reading.events;
	}
	EXPECT_EQ(sample->history.events.count, before);
	EXPECT_GE(nr_steps, 3);
}

TEST(a_cut_at_any_byte_leaves_the_whole_chunks)
{
	cut_everywhere(_metadata, make_sample(600, SMALL_CHUNKS));
}

TEST(a_cut_among_lanes_leaves_no_hole)
{
	cut_everywhere(_metadata, make_lanes(400, SMALL_CHUNKS, 100, 0));
}

static void flip_everywhere(struct __test_metadata *_metadata,
			    struct sample *sample)
{
	size_t nr_recovered = 0;

	for (size_t i = 0; i < sample->size; i++) {
		struct reading reading;

		sample->bytes[i] ^= BIT(i % 8);
		replace_file(sample->bytes, sample->size);
		sample->bytes[i] ^= BIT(i % 8);
		reading = read_back(sample);
		ASSERT_STRNE("", message);
		ASSERT_EQ(i < sizeof(struct file_header), reading.error < 0);
		nr_recovered += reading.events > reading.unbroken;
	}
	EXPECT_GT(nr_recovered, sample->size / 2);
}

TEST(no_flipped_bit_goes_unnoticed)
{
	flip_everywhere(_metadata, make_sample(600, SMALL_CHUNKS));
}

TEST(damage_to_one_lane_is_a_gap_in_all)
{
	flip_everywhere(_metadata, make_lanes(400, SMALL_CHUNKS, 100, 0));
}

/* Each lane has several chunks in a group. */
TEST(lanes_are_read_in_order)
{
	struct sample *sample =
		make_lanes(200000, 4 << 20, 150000, WITH_UNWINDS | WITH_DATA);

	EXPECT_EQ(sample->history.events.count, read_back(sample).unbroken);
	EXPECT_STREQ("", message);
}

static struct chunk_header header_at(const struct sample *sample, size_t offset)
{
	struct chunk_header header;

	memcpy(&header, sample->bytes + offset, sizeof(header));
	return header;
}

static size_t chunk_offset(const struct sample *sample, u32 sequence)
{
	size_t offset = sizeof(struct file_header);

	while (sequence--)
		offset += sizeof(struct chunk_header) +
			  header_at(sample, offset).stored_size;
	return offset;
}

TEST(a_missing_chunk_is_a_gap)
{
	struct sample *sample = make_sample(600, SMALL_CHUNKS);
	size_t start = chunk_offset(sample, 2), end = chunk_offset(sample, 3);
	struct reading reading;

	memmove(sample->bytes + start, sample->bytes + end, sample->size - end);
	replace_file(sample->bytes, sample->size - (end - start));
	reading = read_back(sample);
	EXPECT_CONTAINS(message, "is damaged");
	EXPECT_GT(reading.events, reading.unbroken);
	EXPECT_LT(reading.events, sample->history.events.count);
}

TEST(a_newer_version_is_refused)
{
	struct sample *sample = make_sample(10, 0);
	struct file_header *header = (struct file_header *)sample->bytes;

	header->version++;
	header->checksum = header_checksum(header);
	replace_file(sample->bytes, sample->size);
	EXPECT_EQ(-ENOTSUP, read_back(sample).error);
	EXPECT_STREQ(
		PATH
		" has format version 3, and this xtracectl reads up to 2; use a newer one",
		message);
}

/* Put a chunk of an unknown type in place of the third, which ends the file. */
static void add_unknown_chunk(const struct sample *sample, u16 flags)
{
	size_t offset = chunk_offset(sample, 2);
	struct chunk_header end = header_at(sample, offset), unknown = end;
	struct bytes file = {};

	unknown.type = 99;
	unknown.flags = flags;
	unknown.size = unknown.stored_size = unknown.payload_checksum = 0;
	unknown.checksum = header_checksum(&unknown);
	end.sequence++;
	end.checksum = header_checksum(&end);
	bytes_put(&file, sample->bytes, offset);
	bytes_put(&file, &unknown, sizeof(unknown));
	bytes_put(&file, &end, sizeof(end));
	bytes_put(&file, sample->bytes + sample->size - 1, 1);
	replace_file(file.items, file.count);
}

TEST(unknown_chunks_are_skipped_unless_essential)
{
	struct sample *sample = make_sample(10, 0);

	add_unknown_chunk(sample, 0);
	EXPECT_EQ(sample->history.events.count, read_back(sample).events);
	EXPECT_STREQ("", message);
	add_unknown_chunk(sample, CHUNK_ESSENTIAL);
	EXPECT_EQ(-ENOTSUP, read_back(sample).error);
	EXPECT_CONTAINS(message, "type 99");
}

TEST(unknown_events_are_skipped)
{
	struct synth *synth = synth_new();
	struct stats stats;

	synth_enter(synth, 0, "work");
	synth_event(synth, 1, NR_EVENT_KINDS + 50, NULL);
	synth_data(synth, "future", 6);
	synth_exit(synth, 7);
	synth_save(synth, PATH);
	stats_of_file(&stats, PATH);
	EXPECT_EQ(0, stats.gaps.count);
	EXPECT_EQ(7, stats_function(&stats, 0)->durations.sum);
}

TEST(the_file_stops_cleanly_at_its_limit)
{
	const size_t limit = 64 << 10;
	struct sample *sample = make_sample(100000, limit);
	struct reading reading = read_back(sample);

	EXPECT_LE(sample->size, limit);
	EXPECT_GE(sample->size, limit * 3 / 4);
	EXPECT_EQ(TRACE_END_MAX_SIZE, reading.end);
	EXPECT_GT(reading.unbroken, 5000);
	EXPECT_EQ(reading.events, reading.unbroken);
	EXPECT_STREQ("", message);
}

static void put_regardless(void *writer, const struct round *round)
{
	trace_writer_put(writer, round);
}

TEST(a_file_that_cannot_grow_stays_readable)
{
	struct sample *sample = make_sample(100000, 0);
	struct rlimit limit, before;
	struct trace_writer *writer;
	struct reading reading;

	getrlimit(RLIMIT_FSIZE, &before);
	limit = (struct rlimit){ sample->size / 2, before.rlim_max };
	setrlimit(RLIMIT_FSIZE, &limit);
	ASSERT_EQ(0,
		  trace_writer_open(PATH, 1 << 20,
				    &sample->history.synth->catalog, &writer));
	history_play(&sample->history, 1000, put_regardless, writer);
	reading.error = error_report(trace_writer_close(writer));
	setrlimit(RLIMIT_FSIZE, &before);
	EXPECT_EQ(-ENOSPC, reading.error);
	EXPECT_CONTAINS(message, "can be read. Make room");

	reading = read_back(sample);
	EXPECT_EQ(TRACE_END_WRITE_FAILED, reading.end);
	EXPECT_GT(reading.unbroken, 5000);
}

TEST(the_file_is_private_and_the_old_one_is_kept)
{
	struct stat status;

	file_write(PATH, "precious", 8);
	umask(0);
	make_sample(10, 0);
	EXPECT_STREQ("precious", file_read(PATH ".old", NULL));
	ASSERT_EQ(0, stat(PATH, &status));
	EXPECT_EQ(0600, status.st_mode & 07777);
}

TEST(links_and_folders_are_not_replaced)
{
	struct catalog catalog = {};
	struct trace_writer *writer;

	file_write("file", "precious", 8);
	ASSERT_EQ(0, symlink("file", "link"));
	EXPECT_EQ(-ELOOP, trace_writer_open("link", 0, &catalog, &writer));
	EXPECT_EQ(-EINVAL, trace_writer_open(".", 0, &catalog, &writer));
	EXPECT_STREQ("precious", file_read("link", NULL));
}

TEST(the_largest_payloads_survive)
{
	static u8 payload[EVENT_DATA_MAX];
	struct sample sample = { .history.synth = synth_new() };
	struct history *history = &sample.history;

	for (u64 time = 0; time < 2 * CHUNK_MAX_SIZE / sizeof(payload);
	     time++) {
		payload[time] = time;
		synth_event(history->synth, time, EVENT_CUSTOM, NULL);
		synth_data(history->synth, payload, sizeof(payload));
	}
	history->events = synth_batch(history->synth);
	history_save(history, PATH, 0);
	EXPECT_EQ(history->events.count, read_back(&sample).unbroken);
}

TEST(the_catalog_comes_back)
{
	struct synth *synth = synth_new();
	const struct catalog_function *last;
	const struct catalog *catalog;
	struct trace_reader *reader;
	const u32 count = 100000;

	for (u32 i = 0; i < count; i++)
		catalog_add_function(&synth->catalog, 0, i + 1, i,
				     "_ZN2db3getEi");
	catalog_describe_function(&synth->catalog, count - 1, "db.cc", 12,
				  "sig");
	synth_thread(synth, 7, "old");
	synth_thread(synth, 7, "new");
	synth->catalog.event_cost_ps = 12500;
	synth_save(synth, PATH);

	ASSERT_EQ(0, trace_open(PATH, NULL, &reader));
	catalog = &reader->catalog;
	ASSERT_EQ(count, catalog->functions.count);
	last = &catalog->functions.items[count - 1];
	EXPECT_STREQ("db::get(int)@0x1869f", last->name);
	EXPECT_STREQ("db.cc", last->file);
	EXPECT_EQ(12, last->line);
	EXPECT_STREQ("sig", last->signature);
	EXPECT_EQ(count, last->xray_id);
	EXPECT_STREQ("0123abcd", catalog->objects.items->build_id);
	EXPECT_STREQ("new", catalog_thread_name(catalog, 0, 7));
	EXPECT_EQ(12500, catalog->event_cost_ps);
	EXPECT_EQ(SYNTH_WALL_START + 5,
		  catalog_wall_time(catalog, SYNTH_START + 5));
}

TEST_HARNESS_MAIN
