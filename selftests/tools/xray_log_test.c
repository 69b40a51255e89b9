// SPDX-License-Identifier: GPL-2.0-only
/* Reading the basic-mode logs that XRay's own runtime writes. */
#include <glob.h>
#include <sys/stat.h>

#include "ctl/util/base.h"
#include "ctl/xray/format.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/exports.h"

#define STORE  target_path("store-xray")
#define SHARED target_path("store-xray-shared")

/* Leaves the log as "log". */
static void run_under_xray(const char *program)
{
	glob_t found;

	setenv("XRAY_OPTIONS",
	       "patch_premain=true xray_mode=xray-basic xray_logfile_base=new.",
	       1);
	setenv("XRAY_BASIC_OPTIONS", "func_duration_threshold_us=0", 1);
	checked_output(run_command(program));
	if (glob("new.*", 0, NULL, &found) || rename(found.gl_pathv[0], "log"))
		fail_test("XRay wrote no log");
}

static char *calls_in(const char *log, const char *map)
{
	return reported(xtracectl_json("report", "--json", log, "-m", map),
			"calls");
}

TEST(report_agrees_with_llvm_xray)
{
	json_t *report, *rows, *row;
	size_t i;

	run_under_xray(STORE);
	report = xtracectl_json("report", "--json", "log", "-m", STORE);
	EXPECT_STREQ(STORE_CALLS, reported(report, "calls"));

	/* "account" stumbles if the earlier thread wrote its buffer last. */
	llvm_xray("convert", "log", "--sort", "-f", "raw", "-o", "sorted");
	rows = find_all(llvm_xray("account", "sorted", "-m", STORE, "-f",
				  "csv"),
			"^[0-9]+,([0-9]+),.*,([^,]+),\".*\",\"(.*)\"$");
	EXPECT_EQ(6U, json_array_size(rows));
	json_array_foreach(rows, i, row) {
		json_t *ours = report_function(report, group_text(row, 3));
		long long ns = (long long)(strtod(group_text(row, 2), NULL) *
					   NSEC_PER_SEC);

		/* Each call is rounded to nanoseconds, and the sum to 7 digits. */
		EXPECT_GE(group_number(row, 1) + ns / 1000000,
			  llabs(json_int_at(ours, "total_ns") - ns));
	}
}

static void expect_every_reader_works(struct __test_metadata *_metadata,
				      const char *map)
{
	json_t *events =
		xtracectl_json_lines("dump", "--json", "log", "-m", map);
	json_t *slow =
		xtracectl_json("slow", "order", "log", "--json", "-m", map);
	json_t *diff =
		xtracectl_json("diff", "log", "log", "--json", "-m", map);
	char *tree = output_of("tree", "log", "-m", map);

	EXPECT_STREQ(STORE_CALLS, calls_in("log", map));
	EXPECT_EQ(4404U, json_array_size(events));
	EXPECT_STREQ("clerk",
		     json_string_at(json_array_get(events, 0), "function"));
	EXPECT_EQ(200, json_int_at(slow, "calls"));
	EXPECT_EQ(6U, json_array_size(json_object_get(diff, "functions")));
	EXPECT_CONTAINS(tree, "order(number=4195)");
	EXPECT_CONTAINS(tree, "[tail call]");
	EXPECT_CONTAINS(export_as("folded", "-", "log", "-m", map),
			"clerk;order;cart_total;cart_add ");
}

TEST(every_reader_takes_the_binary)
{
	run_under_xray(STORE);
	expect_every_reader_works(_metadata, STORE);
	EXPECT_CONTAINS(output_of("report", "log", "-m", STORE),
			"store-xray (pid ");
}

/* XRay numbers the libraries as their constructors run: the last one first. */
static void write_mapping(const char *path, const char *tax)
{
	char *text = strf("\xef\xbb\xbf--- !XRayMapping\r\n"
			  "num_object_bits: 8 # as the runtime has it\r\n"
			  "objects:\r\n"
			  "  - { id: 0, path: \"%s\" }\r\n"
			  "  - { id: 1, path: %s }\r\n"
			  "  - { id: 2, path: '%s' }\r\n",
			  SHARED, tax, target_path("libstore_cart-xray.so"));

	file_write(path, text, strlen(text));
}

TEST(every_reader_takes_a_mapping)
{
	run_under_xray(SHARED);
	ASSERT_EQ(0, mkdir("maps", 0700));
	ASSERT_EQ(0,
		  symlink(target_path("libstore_tax-xray.so"), "maps/tax.so"));
	write_mapping("maps/store.yaml", "tax.so");
	expect_every_reader_works(_metadata, "maps/store.yaml");
}

static const char *save(const char *path, const char *text)
{
	file_write(path, text, strlen(text));
	return path;
}

TEST(a_map_in_yaml_names_the_functions)
{
	struct process *report;

	run_under_xray(STORE);
	save("named", llvm_xray("extract", "--symbolize", STORE));
	EXPECT_STREQ(STORE_CALLS, calls_in("log", "named"));

	report = xtracectl("report", "log", "-m",
			   save("bare", llvm_xray("extract", STORE)));
	EXPECT_CONTAINS(report->out, " bare+0x");
	EXPECT_CONTAINS(report->err, "make it with 'llvm-xray extract --symb");

	EXPECT_CONTAINS(error_of(1, "report", "log", "-m",
				 save("bad", "- { id: 1 }\n- { id: one }\n")),
			"bad:2: expected a number; give the map as");
	EXPECT_CONTAINS(error_of(1, "report", "log", "-m",
				 save("bad", "- { kind: tail-exit }\n")),
			"bad:1: expected a sled with an 'id'");
	EXPECT_CONTAINS(error_of(1, "report", "log", "-m",
				 save("bad", "- { id: 1")),
			"not valid YAML");
}

TEST(a_map_in_yaml_may_have_packed_ids)
{
	run_under_xray(SHARED);
	write_mapping("mapping", target_path("libstore_tax-xray.so"));
	save("map", output_of("extract", "--mapping", "mapping"));
	EXPECT_STREQ(STORE_CALLS, calls_in("log", "map"));
}

TEST(a_path_that_is_not_utf8_survives_an_export)
{
	ASSERT_EQ(0, mkdir("caf\xe9", 0700));
	checked_output(run_command("cp", STORE, "caf\xe9/store"));
	run_under_xray(STORE);
	output_of("export", "log", "-m", "caf\xe9/store", "--format", "xray",
		  "--packed-ids", "-o", "again");
	EXPECT_STREQ(STORE_CALLS, calls_in("again", "again.map.yaml"));
}

TEST(unknown_functions_get_numbers_and_a_warning)
{
	struct process *report;

	run_under_xray(SHARED);
	report = xtracectl("report", "--json", "log", "-m", SHARED);
	EXPECT_CONTAINS(report->err, "does not know 4 of the log's functions");
	EXPECT_STREQ("#16777217=600 #16777218=600 #33554433=200 #33554434=600 "
		     "clerk=2 order=200",
		     reported(output_json(report), "calls"));

	write_mapping("map", "''");
	EXPECT_STREQ("#16777217=600 #16777218=600 cart_add=600 cart_total=200 "
		     "clerk=2 order=200",
		     calls_in("log", "map"));
}

static void expect_every_reader_fails(struct __test_metadata *_metadata,
				      const char *message)
{
	EXPECT_CONTAINS(error_of(1, "report", "log"), message);
	EXPECT_CONTAINS(error_of(1, "dump", "log"), message);
	EXPECT_CONTAINS(error_of(1, "tree", "log"), message);
	EXPECT_CONTAINS(error_of(1, "slow", "order", "log"), message);
	EXPECT_CONTAINS(error_of(1, "diff", "log", "log"), message);
	EXPECT_CONTAINS(error_of(1, "export", "log", "--format", "folded", "-o",
				 "-"),
			message);
}

TEST(a_log_alone_has_no_names)
{
	run_under_xray(STORE);
	expect_every_reader_fails(_metadata,
				  "give its binary or object mapping with -m");
	EXPECT_CONTAINS(error_of(1, "report", "log", "-m", "gone"),
			"cannot open gone: No such file");
	EXPECT_CONTAINS(error_of(1, "report", "log", "-m", "/bin/true"),
			"true has no sleds");
}

TEST(a_missing_or_rebuilt_object_is_named)
{
	char *library = scratch_path("libstore_tax.so");

	checked_output(run_command("cp", target_path("store"),
				   target_path("libstore_cart.so"),
				   target_path("libstore_tax.so"), "."));
	record_store("./store");
	export_as("xray", "log", "--packed-ids");

	checked_output(run_command("cp", target_path("libstore_tax-xray.so"),
				   library));
	expect_every_reader_fails(_metadata,
				  strf("%s, has been rebuilt", library));
	EXPECT_CONTAINS(xtracectl("extract", "--mapping", "log.map.yaml")->err,
			strf("%s, has been rebuilt", library));

	ASSERT_EQ(0, unlink(library));
	expect_every_reader_fails(_metadata, library);
}

/* Writes "changed": @size bytes of the log, with one byte set. */
static void change_log(size_t size, size_t offset, char value)
{
	char *log = file_read("log", NULL);

	log[offset] = value;
	file_write("changed", log, size);
}

/* Writes "made". */
static void write_log(u64 frequency, const struct xray_record *records,
		      size_t count)
{
	struct xray_header header = { XRAY_VERSION, XRAY_LOG_BASIC,
				      .frequency = frequency };
	struct bytes log = {};

	bytes_put(&log, &header, sizeof(header));
	bytes_put(&log, records, count * sizeof(*records));
	file_write("made", log.items, log.count);
}

TEST(damage_is_reported)
{
	const size_t unit = sizeof(struct xray_record);
	struct process *dump;

	run_under_xray(STORE);
	change_log(2 * unit + 5, 0, XRAY_VERSION);
	dump = xtracectl("dump", "--json", "changed", "-m", STORE);
	EXPECT_CONTAINS(dump->err, "is cut short");
	EXPECT_EQ(1U, json_array_size(output_json_lines(dump)));

	change_log(unit - 1, 0, XRAY_VERSION);
	EXPECT_CONTAINS(error_of(1, "report", "changed", "-m", STORE),
			"cut short inside its header");
	change_log(9 * unit, 5 * unit, 7);
	EXPECT_CONTAINS(error_of(1, "report", "changed", "-m", STORE),
			"damaged at byte 160");
	write_log(1, &(struct xray_record){ .event.counter = UINT64_MAX }, 1);
	EXPECT_CONTAINS(error_of(1, "report", "made", "-m", STORE),
			"at 1 Hz is centuries");
	change_log(9 * unit, 0, XRAY_VERSION + 1);
	EXPECT_CONTAINS(error_of(1, "report", "changed", "-m", STORE),
			"version 4, and only versions up to 3");
	change_log(9 * unit, offsetof(struct xray_header, type), XRAY_LOG_FDR);
	EXPECT_CONTAINS(error_of(1, "report", "changed", "-m", STORE),
			"record with xray_mode=xray-basic");
}

static struct xray_record record_of(u32 tid, u64 counter, u8 kind, u32 id)
{
	return (struct xray_record){ .kind = kind,
				     .id = id,
				     .event = { counter, tid, 1 } };
}

/* A log of a 2.5 GHz counter. Functions 1 and 2 are clerk() and order(). */
static json_t *report_of(const struct xray_record *records, size_t count)
{
	write_log(2500000000, records, count);
	return xtracectl_json("report", "--json", "made", "-m", STORE);
}

TEST(a_skipped_exit_is_an_unwind)
{
	const struct xray_record records[] = {
		record_of(2, 500, XRAY_ENTER, 2),
		record_of(2, 1500, XRAY_EXIT, 2),
		record_of(1, 250, XRAY_ENTER, 1),
		record_of(1, 750, XRAY_ENTER, 2),
		record_of(1, 2750, XRAY_EXIT, 1),
		record_of(1, 3000, XRAY_EXIT, 1),
	};
	json_t *report = report_of(records, ARRAY_SIZE(records));

	EXPECT_STREQ("clerk=1 order=2", reported(report, "calls"));
	EXPECT_STREQ("order=1", reported(report, "unwound"));
	EXPECT_STREQ("clerk=1000 order=400", reported(report, "total_ns"));
}

TEST(a_counter_that_goes_back_gives_no_duration)
{
	const struct xray_record records[] = {
		record_of(1, 500, XRAY_ENTER, 2),
		record_of(1, 1500, XRAY_EXIT, 2),
		record_of(1, 5000, XRAY_ENTER, 2),
		record_of(1, 4000, XRAY_EXIT, 2),
	};
	json_t *report = report_of(records, ARRAY_SIZE(records));

	EXPECT_STREQ("order=2", reported(report, "calls"));
	EXPECT_STREQ("order=1", reported(report, "complete"));
	EXPECT_STREQ("order=400", reported(report, "total_ns"));
}

TEST_HARNESS_MAIN
