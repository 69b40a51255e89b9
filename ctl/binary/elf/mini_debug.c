// SPDX-License-Identifier: GPL-2.0-or-later
/* MiniDebugInfo: an ELF file of function symbols, compressed with xz. */
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ctl/binary/elf/debug_file.h"

/* Of the unpacked file, and of the decoder's own memory. */
#define SIZE_LIMIT (256U << 20)

static bool unpack(const u8 *packed, size_t size, int fd)
{
	lzma_stream stream = { .next_in = packed, .avail_in = size };
	lzma_ret status = lzma_stream_decoder(&stream, SIZE_LIMIT, 0);
	u8 block[16384];

	while (status == LZMA_OK && stream.total_out <= SIZE_LIMIT) {
		ssize_t count;

		stream.next_out = block;
		stream.avail_out = sizeof(block);
		status = lzma_code(&stream, LZMA_FINISH);
		count = stream.next_out - block;
		if (write(fd, block, count) != count)
			status = LZMA_BUF_ERROR;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

int mini_debug_open(const struct elf_file *object, struct elf_file *file)
{
	GElf_Shdr header;
	u8 *packed;
	int fd;

	if (!elf_file_section(object, ".gnu_debugdata", &header))
		return -ENOENT;
	packed = elf_file_load(object, &header);
	if (!packed)
		return -EBADMSG;
	fd = memfd_create("gnu_debugdata", MFD_CLOEXEC);
	if (fd >= 0 && !unpack(packed, header.sh_size, fd)) {
		close(fd);
		fd = -EBADMSG;
	}
	free(packed);
	return elf_file_open(fd, file);
}
