// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/trace/format.h"

#define SEARCH_STEP 4096

void scanner_init(struct scanner *scanner, int fd, u64 size)
{
	*scanner = (struct scanner){
		.fd = fd,
		.size = size,
		.zstd = must_alloc(ZSTD_createDCtx()),
	};
	scanner_rewind(scanner);
}

void scanner_rewind(struct scanner *scanner)
{
	scanner->offset = sizeof(struct file_header);
	scanner->sequence = 0;
}

static bool read_at(const struct scanner *scanner, void *data, size_t size,
		    u64 offset)
{
	return pread(scanner->fd, data, size, offset) == (ssize_t)size;
}

static bool read_header(struct scanner *scanner)
{
	struct chunk_header *header = &scanner->header;

	return read_at(scanner, header, sizeof(*header), scanner->offset) &&
	       !memcmp(header->magic, CHUNK_MAGIC, sizeof(header->magic)) &&
	       header->checksum == header_checksum(header) &&
	       header->sequence >= scanner->sequence &&
	       header->size <= CHUNK_MAX_SIZE &&
	       header->stored_size <= CHUNK_MAX_SIZE &&
	       header->stored_size <=
		       scanner->size - scanner->offset - sizeof(*header);
}

/* Move on to where a chunk might begin. */
static void search(struct scanner *scanner)
{
	const size_t magic_size = sizeof(scanner->header.magic);
	u8 window[SEARCH_STEP], *found = NULL;
	size_t size = min(sizeof(window), scanner->size - scanner->offset - 1);

	scanner->offset++;
	if (read_at(scanner, window, size, scanner->offset))
		found = memmem(window, size, CHUNK_MAGIC, magic_size);
	scanner->offset += found ? (size_t)(found - window) : size - magic_size;
}

bool scanner_next(struct scanner *scanner)
{
	const struct chunk_header *header = &scanner->header;

	scanner->after_damage = false;
	while (scanner->offset + sizeof(*header) <= scanner->size) {
		if (read_header(scanner)) {
			scanner->after_damage |= header->sequence !=
						 scanner->sequence;
			scanner->sequence = header->sequence + 1;
			scanner->offset +=
				sizeof(*header) + header->stored_size;
			return true;
		}
		scanner->after_damage = true;
		search(scanner);
	}
	return false;
}

bool scanner_load(struct scanner *scanner, struct bytes *payload)
{
	const struct chunk_header *header = &scanner->header;
	bool compressed = header->flags & CHUNK_COMPRESSED;
	struct bytes *stored = compressed ? &scanner->stored : payload;
	size_t size = header->stored_size;

	vec_reserve(payload, header->size + 1);
	vec_reserve(stored, size + 1);
	if (!read_at(scanner, stored->items, size, scanner->offset - size) ||
	    checksum(stored->items, size) != header->payload_checksum)
		return false;
	if (compressed)
		size = ZSTD_decompressDCtx(scanner->zstd, payload->items,
					   header->size, stored->items, size);
	payload->count = header->size;
	return size == header->size;
}

void scanner_release(struct scanner *scanner)
{
	ZSTD_freeDCtx(scanner->zstd);
	vec_free(&scanner->stored);
}
