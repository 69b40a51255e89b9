/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where uprobes can go in an ELF file. */
#ifndef XTRACE_BINARY_PROBE_POINTS_H
#define XTRACE_BINARY_PROBE_POINTS_H

#include "ctl/binary/elf/elf_file.h"
#include "ctl/binary/image.h"

/* Drop @image's sleds, and make its functions its USDT probes, as "provider:name". */
void image_turn_to_usdt(struct image *image);

struct elf_file *image_file(struct image *image);

#endif
