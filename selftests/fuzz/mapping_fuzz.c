// SPDX-License-Identifier: GPL-2.0-only
/* An object mapping that can be read is the same once written and read again. */
#include "ctl/xray/xray.h"
#include "selftests/fuzz/fuzz.h"

void fuzz_set_up(void)
{
	static const char *const seeds[] = {
		"--- !XRayMapping\nnum_object_bits: 8\nobjects:\n"
		"  - id: 0\n    path: \"/bin/\\u00e9\\n\"\n"
		"  - id: 1\n    path: lib.so\n# build-id of object 1: 12ab\n...\n",
		"\xef\xbb\xbf{num_object_bits: 31,\r\n"
		" objects: [&a {id: 0x7, path: ~}, {id: -1, path: 'a''b'}]}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_add_seed(seeds[i], strlen(seeds[i]));
}

static void check_copy(const struct xray_mapping *mapping)
{
	struct xray_mapping copy;
	char *text;
	size_t size;
	FILE *out = must_alloc(open_memstream(&text, &size));

	xray_mapping_write(mapping, out);
	fclose(out);
	if (xray_mapping_read(fuzz_file(text, size), &copy))
		abort();
	assert(copy.object_bits == mapping->object_bits);
	assert(copy.objects.count == mapping->objects.count);
	for (size_t i = 0; i < copy.objects.count; i++) {
		const struct xray_object *a = &mapping->objects.items[i];
		const struct xray_object *b = &copy.objects.items[i];

		assert(a->id == b->id && !(a->id >> mapping->object_bits));
		assert(!strcmp(a->path, b->path));
		assert(!strcmp(a->build_id, b->build_id));
	}
	xray_mapping_release(&copy);
	free(text);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct xray_mapping mapping;

	if (!xray_mapping_read(fuzz_file(data, size), &mapping)) {
		check_copy(&mapping);
		xray_mapping_release(&mapping);
	}
	return 0;
}
