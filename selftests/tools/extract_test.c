// SPDX-License-Identifier: GPL-2.0-only
/* "extract", beside llvm-xray, and the object mappings that it reads. */
#include <sys/stat.h>

#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/samples.h"
#include "selftests/tools/views.h"

#define by_llvm(...) must_run("llvm-xray-19", "extract", "-s", __VA_ARGS__)

TEST(equals_llvm_xray)
{
	static const char *const samples[] = {
		"calls-clang14",	"calls-clang22",
		"calls-clang19.so",	"calls-clang19-lld-gc",
		"calls-clang19-static", "calls-gcc",
		"shop-clang19",		"shop-gcc-lld-gc",
		"shop-rustc",
	};
	char *shop = sample_path("shop-clang19");

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		char *path = sample_path(samples[i]);

		EXPECT_STREQ(by_llvm(path), output_of("extract", path));
	}
	EXPECT_STREQ(by_llvm("--no-demangle", shop),
		     output_of("extract", "--no-demangle", shop));
	must_run("strip", "-o", "stripped", shop);
	EXPECT_STREQ(by_llvm("stripped"), output_of("extract", "stripped"));
}

/* llvm-xray refuses any file with a typed event. */
TEST(event_sleds)
{
	char *map = output_of("extract", sample_path("events-clang19"));

	EXPECT_CONTAINS(map, "kind: log-args-enter, always-instrument: true, "
			     "function-name: logged, version: 2 }\n");
	EXPECT_CONTAINS(map, "kind: custom-event, ");
	EXPECT_CONTAINS(map, "kind: typed-event, ");
	EXPECT_CONTAINS(error_of(1, "extract", sample_path("calls-gcc-pad")),
			"has only entry pads");
}

static const char *mapping(const char *text)
{
	static const char path[] = "logs/log.map.yaml";

	if (!mkdir("logs", 0700)) {
		sample_copy("calls-clang19", "logs/calls");
		sample_copy("shop-gcc.so", "logs/my shop.so");
	}
	file_write(path, text, strlen(text));
	return path;
}

#define MAPPING(bits, first_id, second_id)                         \
	"--- !XRayMapping\nnum_object_bits: " #bits "\nobjects:\n" \
	"  - id: " #first_id "\n    path: \"calls\"\n"             \
	"  - id: " #second_id "\n    path: \"my shop.so\"\n...\n"

static long long xray_id_of(const char *name, const char *text)
{
	json_t *map =
		xtracectl_json("extract", "--json", "--mapping", mapping(text));
	json_t *sled;
	size_t i;

	json_array_foreach(json_object_get(map, "sleds"), i, sled)
		if (!strcmp(json_string_at(sled, "name"), name))
			return json_int_at(sled, "id");
	fail_test("%s is not in the map", name);
}

/* Of llvm-xray's map, the rows alone, with @base added to each id. */
static char *rows_from(long base, const char *path)
{
	char *rest = by_llvm(path), *rows = strf("%s", "");

	while ((rest = strstr(rest, "- { id: "))) {
		long id = strtol(rest + strlen("- { id: "), &rest, 10);

		rows = strf("%s- { id: %ld%s\n", rows, base + id,
			    strsep(&rest, "\n"));
	}
	return rows;
}

TEST(one_map_for_all_objects)
{
	char *map =
		output_of("extract", "--mapping", mapping(MAPPING(8, 0, 3)));

	EXPECT_STREQ(strf("---\n%s%s...\n", rows_from(0, "logs/calls"),
			  rows_from(3 << 24, "logs/my shop.so")),
		     map);
}

TEST(ids_are_packed_masked_and_signed)
{
	EXPECT_EQ(0x01000002, xray_id_of("twice", MAPPING(8, 1, 0)));
	EXPECT_EQ(0x00010002, xray_id_of("twice", MAPPING(16, 1, 0)));
	EXPECT_EQ(0x01000002, xray_id_of("twice", MAPPING(8, 257, 0)));
	EXPECT_EQ(-0x01000000 + 2, xray_id_of("twice", MAPPING(8, 255, 0)));
	/* The third function, in one bit. */
	EXPECT_EQ(5 << 1 | 1, xray_id_of("direct", MAPPING(31, 5, 0)));
	EXPECT_EQ(2, xray_id_of("twice", "{num_object_bits: 0, "
					 "objects: [{id: 7, path: calls}]}"));
}

TEST(mappings_as_people_save_them)
{
	const char *const texts[] = {
		"\xef\xbb\xbf" MAPPING(8, 0, 1),
		"--- !XRayMapping\r\nnum_object_bits: 8\r\nobjects:\r\n"
		"  - id: 0\r\n    path: calls\r\n"
		"  - id: 1\r\n    path: my shop.so\r\n",
		"# From the shop\n\nobjects: # two\n"
		"- path: ./calls  \n  id: '0'\n\n"
		"- {ID: 0x1, Path: '../logs/my shop.so', size: 4}\n"
		"num_object_bits: 8",
		strf("num_object_bits: 8\nobjects:\n- id: 0\n  path: %s\n"
		     "- id: 1\n  path: my shop.so\n",
		     scratch_path("logs/calls")),
	};
	char *clean =
		output_of("extract", "--mapping", mapping(MAPPING(8, 0, 1)));

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		EXPECT_STREQ(clean, output_of("extract", "--mapping",
					      mapping(texts[i])));
}

TEST(a_path_is_never_taken_for_a_build_id)
{
	const char *path =
		mapping("num_object_bits: 8\nobjects:\n"
			"- {id: 0, path: '# build-id of object 0: ab'}\n");

	ASSERT_EQ(0, rename("logs/calls", "logs/# build-id of object 0: ab"));
	EXPECT_STREQ(by_llvm("logs/# build-id of object 0: ab"),
		     output_of("extract", "--mapping", path));
}

TEST(an_unknown_path_is_skipped)
{
	struct process *extract = xtracectl(
		"extract", "--mapping",
		mapping("num_object_bits: 8\nobjects:\n- {id: 1, path: \"\"}\n"
			"- {id: 0, path: calls}\n"));

	EXPECT_EQ(0, extract->status);
	EXPECT_CONTAINS(extract->err, "no path for object 1");
	EXPECT_STREQ(by_llvm("logs/calls"), extract->out);
}

#define refusal(text) error_of(1, "extract", "--mapping", mapping(text))

TEST(missing_and_rebuilt_objects_are_named)
{
	char *error;

	EXPECT_CONTAINS(
		refusal(MAPPING(8, 0, 1) "# build-id of object 1: ab\n"),
		"object 1, logs/my shop.so, has been rebuilt");
	unlink("logs/calls");
	unlink("logs/my shop.so");
	error = refusal(MAPPING(8, 0, 1));
	EXPECT_CONTAINS(error, "object 0, logs/calls, is missing");
	EXPECT_CONTAINS(error, "object 1, logs/my shop.so, is missing");
}

TEST(bad_mappings_name_their_line)
{
	EXPECT_CONTAINS(refusal(""), "is empty");
	EXPECT_CONTAINS(
		refusal(MAPPING(32, 0, 1)),
		"yaml:2: 'num_object_bits' must be a whole number from 0 to 31");
	EXPECT_CONTAINS(refusal(MAPPING(8, 0, one)), "yaml:6: 'id' must be");
	EXPECT_CONTAINS(refusal(MAPPING(8, 1, 257)),
			"yaml:6: two objects have id 1");
	EXPECT_CONTAINS(refusal("num_object_bits: 8\n"),
			"'objects' is missing");
	EXPECT_CONTAINS(refusal("num_object_bits: 8\nobjects:\n\t- id: 0\n"),
			"yaml:3: not valid YAML: it is indented with a tab");
	EXPECT_CONTAINS(refusal("```yaml\n" MAPPING(8, 0, 1)),
			"Markdown fence");
	EXPECT_CONTAINS(refusal("num_object_bits:\u00a08\nobjects: []\n"),
			"no-break space");
	EXPECT_CONTAINS(refusal(MAPPING(8, 0, 1) MAPPING(8, 2, 3)),
			"yaml:9: a second mapping");
	EXPECT_CONTAINS(refusal(memset(calloc(1, 100000), '[', 99999)),
			"nests too deeply");
	EXPECT_CONTAINS(error_of(1, "extract", "--mapping", "logs/calls"),
			"is not text");
	EXPECT_CONTAINS(error_of(1, "extract", "--mapping", "/dev/zero"),
			"too large");
	EXPECT_CONTAINS(error_of(2, "extract", "--mapping", "a", "b"),
			"either");
}

TEST_HARNESS_MAIN
