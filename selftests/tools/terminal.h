/* SPDX-License-Identifier: GPL-2.0-only */
/* A real terminal: bash in a tmux server that ends with the test. */
#ifndef XTRACE_SELFTESTS_TOOLS_TERMINAL_H
#define XTRACE_SELFTESTS_TOOLS_TERMINAL_H

#include "selftests/tools/views.h"

#define TMUX	  "tmux", "-S", ".tmux", "-f", "/dev/null"
#define tmux(...) checked_output(run_command(TMUX, __VA_ARGS__))
/* Text, or tmux's names for keys. */
#define press(...) tmux("send-keys", __VA_ARGS__)

/* 80 by 24, at a prompt, with the xtracectl under test on PATH. */
void terminal_start(void);
char *terminal_text(void);
void terminal_await(const char *text);

#endif
