// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/binary/image.h"
#include "selftests/lib/arenas.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "trampolines/arena.h"

struct area {
	unsigned long start;
	unsigned long offset;
	char path[4096];
};

static void peek(pid_t pid, unsigned long address, void *buffer, size_t size)
{
	char *path = strf("/proc/%d/mem", pid);
	int memory = open(path, O_RDONLY | O_CLOEXEC);

	if (pread(memory, buffer, size, address) != (ssize_t)size)
		fail_test("cannot read %s at %#lx: %m", path, address);
	close(memory);
	free(path);
}

/* The last code that starts at or below @address and has @part in its path. */
static bool find_code(pid_t pid, unsigned long address, const char *part,
		      struct area *area)
{
	char *maps = file_read(strf("/proc/%d/maps", pid), NULL), *rest = maps;
	unsigned long start, offset;
	char *line, mode[5];
	bool found = false;

	while ((line = strsep(&rest, "\n"))) {
		const char *path = strchr(line, '/');

		if (sscanf(line, "%lx-%*x %4s %lx", &start, mode, &offset) !=
			    3 ||
		    mode[2] != 'x' || start > address || !path ||
		    !strstr(path, part))
			continue;
		*area = (struct area){ .start = start, .offset = offset };
		snprintf(area->path, sizeof(area->path), "%s", path);
		found = true;
	}
	free(maps);
	return found;
}

unsigned int protocol_in_use(pid_t pid)
{
	struct xtrace_arena_header header;
	struct area arena;

	if (!find_code(pid, -1UL, XTRACE_ARENA_NAME, &arena))
		fail_test("process %d has no arena", pid);
	peek(pid, arena.start, &header, sizeof(header));
	return header.protocol;
}

/* Where the jump at @sled leads, or 0 if the sled is dormant. */
static unsigned long follow(pid_t pid, unsigned long sled)
{
#ifdef __x86_64__
	struct __attribute__((packed)) {
		u8 opcode;
		s32 distance;
	} jump;

	peek(pid, sled, &jump, sizeof(jump));
	return jump.opcode == 0xe9 ? sled + sizeof(jump) + jump.distance : 0;
#else
	u32 branch;

	peek(pid, sled, &branch, sizeof(branch));
#ifdef __aarch64__
	return branch == 0x14000008 ? 0 : sled + ((s32)(branch << 6) >> 4);
#else
	return branch == 0xea000005 ? 0 : sled + 8 + ((s32)(branch << 8) >> 6);
#endif
#endif
}

/* Where the last sled leads, or 0 unless all are open. */
static unsigned long find_stub(pid_t pid, const struct area *text)
{
	unsigned long stub = 0;
	struct image *image;
	u64 bias;

	if (image_open_path(text->path, &image) ||
	    image_load_bias(image, text->start, text->offset, &bias))
		fail_test("cannot find the sleds of %s", text->path);
	for (u32 i = 0; i < image->nr_sleds; i++) {
		stub = follow(pid, bias + image->sleds[i].address);
		if (!stub)
			break;
	}
	image_close(image);
	return stub;
}

bool is_recording(pid_t pid, unsigned long address)
{
	char *program = realpath(strf("/proc/%d/exe", pid), NULL);
	struct xtrace_control control;
	struct area text, arena;

	if (!program ||
	    !find_code(pid, address ?: -1UL, address ? "" : program, &text))
		fail_test("process %d has no such code: has it died?", pid);
	free(program);
	if (!find_code(pid, find_stub(pid, &text), XTRACE_ARENA_NAME, &arena))
		return false;
	peek(pid, arena.start + XTRACE_ARENA_CONTROL, &control,
	     sizeof(control));
	return control.nr_rings;
}
