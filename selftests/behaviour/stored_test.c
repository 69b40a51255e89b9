// SPDX-License-Identifier: GPL-2.0-only
/*
 * A trace reads the same on every architecture. stored/MACHINE.data is a real
 * recording from each, and the files beside it are what the commands print.
 */
#include <fcntl.h>

#include "ctl/trace/format.h"
#include "ctl/util/units.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/synth.h"

static char *stored(const char *machine, const char *ending)
{
	return source_path(
		strf("selftests/behaviour/stored/%s.%s", machine, ending));
}

static char *output_of(const char *command, const char *path)
{
	struct process *process = xtracectl(command, path);

	if (process->status)
		process_fail(process, "failed");
	return strf("%s%s", process->out, process->err);
}

static void expect_as_stored(struct __test_metadata *_metadata,
			     const char *machine)
{
	for (const char *const *command = ARGV("dump", "tree", "report");
	     *command; command++)
		EXPECT_STREQ(file_read(stored(machine, *command), NULL),
			     output_of(*command, stored(machine, "data")));
}

TEST(from_x86_64)
{
	expect_as_stored(_metadata, "x86_64");
}

TEST(from_aarch64)
{
	expect_as_stored(_metadata, "aarch64");
}

TEST(from_arm)
{
	expect_as_stored(_metadata, "arm");
}

/*
 * Release 76715ff recorded this, with --args, --waits and --min-duration, and
 * printed the files beside it. It has every kind of event that release knew.
 * Never record it again.
 */
TEST(with_every_kind_of_event)
{
	json_t *report = xtracectl_json("report", "--json",
					stored("every-kind", "data"));

	expect_as_stored(_metadata, "every-kind");
	EXPECT_STREQ("complete", json_string_at(report, "end"));
	EXPECT_TRUE(json_is_false(json_object_get(report, "damaged")));
	/* The program made 5,000 calls of flood() while the recorder was stopped. */
	EXPECT_EQ(2 * 5000, 2 * report_calls(report, "flood") +
				    json_int_at(report, "lost"));
}

static void put_chunk(int fd, struct chunk_header header, u32 sequence)
{
	header.sequence = sequence;
	header.checksum = header_checksum(&header);
	if (write(fd, &header, sizeof(header)) != sizeof(header))
		fail_test("cannot write: %m");
}

/* Chunks of a type that readers skip, with holes for payloads, come first. */
TEST(a_file_of_over_4_gib)
{
	const struct chunk_header filler = { .magic = CHUNK_MAGIC,
					     .type = 999,
					     .stored_size = CHUNK_MAX_SIZE,
					     .size = CHUNK_MAX_SIZE };
	int fd = open("large", O_WRONLY | O_CREAT, 0600);
	size_t size, at = sizeof(struct file_header);
	char *trace = file_read(stored("x86_64", "data"), &size);
	struct chunk_header header;
	u32 sequence = 0;

	ASSERT_EQ(at, write(fd, trace, at));
	do
		put_chunk(fd, filler, sequence++);
	while (lseek(fd, CHUNK_MAX_SIZE, SEEK_CUR) <= UINT32_MAX);
	for (; at < size; at += header.stored_size) {
		memcpy(&header, trace + at, sizeof(header));
		at += sizeof(header);
		put_chunk(fd, header, sequence++);
		ASSERT_EQ(header.stored_size,
			  write(fd, trace + at, header.stored_size));
	}
	EXPECT_STREQ(file_read(stored("x86_64", "dump"), NULL),
		     output_of("dump", "large"));
}

TEST(figures_that_need_64_bits)
{
	struct synth *synth = synth_new();
	json_t *report;

	synth_call(synth, 0, 5000000000000, "wait");
	synth_gap(synth, 5000000000001, 5000000000002, GAP_LOST, 6000000000);
	synth_save(synth, "xtrace.data");
	report = xtracectl_json("report", "--json");
	EXPECT_EQ(6000000000, json_int_at(report, "lost"));
	EXPECT_EQ(5000000000000,
		  json_int_at(report_function(report, "wait"), "total_ns"));
	EXPECT_EQ(5000000000000,
		  json_int_at(report_function(report, "wait"), "max_ns"));
}

TEST(dates_past_2038)
{
	struct synth *synth = synth_new();
	char *dump;

	synth->catalog.clocks.items->realtime_ns = 2208988800 * NSEC_PER_SEC;
	synth_call(synth, 0, 2 * NSEC_PER_SEC, "wait");
	synth_save(synth, "xtrace.data");
	setenv("TZ", "UTC", 1);
	dump = xtracectl("dump", "-w", "--from", "2040-01-01 00:00:01")->out;
	EXPECT_CONTAINS(dump, "\n2040-01-01 00:00:02.000000");
	EXPECT_EQ(NULL, strstr(dump, "enter"));
}

TEST_HARNESS_MAIN
