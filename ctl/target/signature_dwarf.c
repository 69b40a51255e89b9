// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/target/image.h"

char *image_function_signature(struct image *image, u32 function)
{
	return NULL;
}
