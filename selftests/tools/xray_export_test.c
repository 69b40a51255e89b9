// SPDX-License-Identifier: GPL-2.0-only
/* XRay logs that xtracectl writes, as the real llvm-xray reads them. */
#include <math.h>

#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/exports.h"

/* llvm-xray prints seconds to seven digits, so longer times are rounded. */
static void sum_seconds(json_t *sums, const json_t *report, const char *name,
			const char *key, const char *seconds)
{
	long long exact = json_int_at(report_function(report, name), key);
	long long seen = llround(strtod(seconds, NULL) * NSEC_PER_SEC);

	sum_add(sums, name,
		llabs(seen - exact) <= exact / 1000000 ? exact : seen);
}

static json_t *export_store(void)
{
	json_t *report = record_store(target_path("store"));

	export_as("xray", "log");
	return report;
}

TEST(account_agrees_with_report)
{
	static const char *const keys[] = { [2] = "min_ns",
					    "max_ns",
					    "total_ns" };
	json_t *report = export_store(), *calls = json_object(), *row;
	json_t *rows = find_all(
		llvm_xray("account", "log", "-m", "log.elf", "-f", "csv"),
		"^[0-9]+,([0-9]+),([^,]+),[^,]+,[^,]+,[^,]+,([^,]+),([^,]+),.*,\"(.*)\"$");
	size_t i;

	json_array_foreach(rows, i, row)
		sum_add(calls, group_text(row, 5), group_number(row, 1));
	EXPECT_SUMS(report, "calls", calls);
	for (size_t group = 2; group < ARRAY_SIZE(keys); group++) {
		json_t *times = json_object();

		json_array_foreach(rows, i, row)
			sum_seconds(times, report, group_text(row, 5),
				    keys[group], group_text(row, group));
		EXPECT_SUMS(report, keys[group], times);
	}
}

TEST(stack_agrees_with_report)
{
	json_t *report = export_store(), *totals = json_object(), *line;
	char *text = llvm_xray("stack", "log", "-m", "log.elf", "--all-stacks",
			       "--stack-format=flame",
			       "--aggregation-type=time");
	json_t *lines = find_all(text, ";([a-z_]+); ([0-9]+)$");
	size_t i;

	json_array_foreach(lines, i, line)
		sum_add(totals, group_text(line, 1), group_number(line, 2));
	EXPECT_SUMS(report, "total_ns", totals);
	EXPECT_CONTAINS(text, ";clerk;order;cart_total;tax_of;tax_round; ");
}

TEST(graph_agrees_with_report)
{
	json_t *report = export_store(), *names = json_object(), *match;
	json_t *totals = json_object(), *edges = json_object();
	char *dot = llvm_xray("graph", "log", "-m", "log.elf", "-v", "sum",
			      "-e", "count");
	json_t *matches =
		find_all(dot, "^(F[0-9]+) .label=\"\\{(.*)\\|(.*)\\}");
	size_t i;

	json_object_set_new(names, "F0", json_string("root"));
	json_array_foreach(matches, i, match) {
		json_object_set(names, group_text(match, 1),
				json_array_get(match, 2));
		sum_seconds(totals, report, group_text(match, 2), "total_ns",
			    group_text(match, 3));
	}
	EXPECT_SUMS(report, "total_ns", totals);

	matches = find_all(dot, "^(F[0-9]+) -> (F[0-9]+) .label=\"([0-9]+)");
	json_array_foreach(matches, i, match)
		sum_add(edges,
			strf("%s>%s",
			     json_string_at(names, group_text(match, 1)),
			     json_string_at(names, group_text(match, 2))),
			group_number(match, 3));
	EXPECT_STREQ("cart_total>cart_add=600 cart_total>tax_of=600 "
		     "clerk>order=200 order>cart_total=200 root>clerk=2 "
		     "tax_of>tax_round=600",
		     sums_text(edges));
}

/* With @names, which go by id, llvm-xray's own are not used. */
static struct replay replay_yaml(const char *yaml, const json_t *names)
{
	json_t *records = find_all(
		yaml,
		"func-id: ([-0-9]+), function: ([^,]*),.* thread: ([0-9]+),.* kind: ([-a-z]+), tsc: ([0-9]+)");
	struct replay replay = replay_new();
	json_t *record;
	size_t i;

	json_array_foreach(records, i, record) {
		const char *name =
			names ? json_string_at(names, group_text(record, 1)) :
				group_text(record, 2);
		bool enters = strstr(group_text(record, 4), "enter");

		(enters ? replay_begin :
			  replay_end)(&replay, group_number(record, 3),
				      group_number(record, 5), name);
	}
	return replay;
}

TEST(convert_agrees_with_report)
{
	json_t *report = export_store();
	char *yaml = llvm_xray("convert", "log", "-m", "log.elf", "--symbolize",
			       "-f", "yaml");
	struct replay replay = replay_yaml(yaml, NULL);

	EXPECT_SUMS(report, "calls", replay.calls);
	EXPECT_REPLAYED_TIMES(report, &replay);
	EXPECT_CONTAINS(yaml, "function: order, args: [ 4195 ]");
	EXPECT_EQ(600U, json_array_size(find_all(yaml, "tax_of.*tail-exit")));
}

TEST(packed_ids_resolve_through_the_mapping)
{
	json_t *report = record_store(target_path("store"));
	json_t *names = json_object(), *objects = json_object(), *sleds, *sled;
	struct replay replay;
	size_t i;

	export_as("xray", "log", "--packed-ids");
	sleds = find_all(output_of("extract", "--mapping", "log.map.yaml"),
			 "id: ([0-9]+),.* function-name: ([a-z_]+)");
	json_array_foreach(sleds, i, sled) {
		json_object_set(names, group_text(sled, 1),
				json_array_get(sled, 2));
		json_object_set_new(objects, group_text(sled, 2),
				    json_integer(group_number(sled, 1) >> 24));
	}
	EXPECT_EQ(0, json_int_at(objects, "order"));
	EXPECT_EQ(2, json_int_at(objects, "cart_add") *
			     json_int_at(objects, "tax_of"));

	replay = replay_yaml(llvm_xray("convert", "log", "-f", "yaml"), names);
	EXPECT_SUMS(report, "calls", replay.calls);
	EXPECT_REPLAYED_TIMES(report, &replay);
}

TEST(exports_read_back_with_the_file_beside_them)
{
	static const char *const keys[] = { "calls", "total_ns", "self_ns" };
	json_t *report = export_store(), *plain, *packed;

	export_as("xray", "packed", "--packed-ids");
	plain = xtracectl_json("report", "--json", "log");
	packed = xtracectl_json("report", "--json", "packed");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		EXPECT_STREQ(reported(report, keys[i]),
			     reported(plain, keys[i]));
		EXPECT_STREQ(reported(report, keys[i]),
			     reported(packed, keys[i]));
	}
}

TEST(an_awkward_trace_is_balanced)
{
	struct process *export;
	char *text;

	save_awkward();
	export = xtracectl("export", "--format", "xray", "-o", "log");
	EXPECT_CONTAINS(export->err, "left out 1 call without a duration");
	text = llvm_xray("account", "log", "-m", "log.elf");
	EXPECT_CONTAINS(text, "Functions with latencies: 9\n");
	EXPECT_CONTAINS(text, ": " HOSTILE_TEXT "\n");
	EXPECT_CONTAINS(text, ": store::Cart<int>::add(int)\n");
	EXPECT_CONTAINS(llvm_xray("stack", "log", "-m", "log.elf"), " raise ");
	EXPECT_CONTAINS(llvm_xray("graph", "log", "-m", "log.elf"), "\"late\"");
}

TEST(threads_of_two_containers_stay_apart)
{
	struct synth *synth = synth_new();
	struct replay replay;

	synth_call(synth, 0, 20, "first");
	synth->process = catalog_add_process(&synth->catalog, 200, "other");
	synth_call(synth, 10, 35, "second");
	synth_save(synth, "xtrace.data");
	export_as("xray", "log");
	replay = replay_yaml(llvm_xray("convert", "log", "-m", "log.elf",
				       "--symbolize", "-f", "yaml"),
			     NULL);
	EXPECT_STREQ("first=20 second=25", sums_text(replay.self_ns));
}

static void save_objects(u32 count)
{
	struct synth *synth = synth_new();

	for (u32 i = 0; i < count; i++) {
		if (i)
			synth->object = catalog_add_object(
				&synth->catalog, strf("/lib/%u.so", i), "",
				false);
		synth_call(synth, 10ULL * i, 10ULL * i + 5, strf("in_%u", i));
	}
	synth_save(synth, "xtrace.data");
}

TEST(only_packed_ids_limit_the_objects)
{
	save_objects(255);
	export_as("xray", "log", "--packed-ids");
	EXPECT_CONTAINS(file_read("log.map.yaml", NULL),
			"- id: 254\n    path: \"/lib/254.so\"\n");
	EXPECT_CONTAINS(llvm_xray("convert", "log", "-f", "yaml"),
			"func-id: -33554431,");

	save_objects(256);
	EXPECT_CONTAINS(error_of(1, "export", "--format", "xray", "-o", "more",
				 "--packed-ids"),
			"256 objects, and packed ids allow 255");
	EXPECT_NE(0, access("more", F_OK));
	EXPECT_NE(0, access("more.map.yaml", F_OK));

	export_as("xray", "more");
	EXPECT_CONTAINS(llvm_xray("account", "more", "-m", "more.elf"),
			"Functions with latencies: 256\n");
	EXPECT_CONTAINS(export_as("folded", "-"), "\nin_255 5\n");
	EXPECT_EQ(1,
		  report_calls(xtracectl_json("report", "--json"), "in_255"));
}

TEST_HARNESS_MAIN
