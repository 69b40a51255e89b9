/* SPDX-License-Identifier: GPL-2.0-only */
/* A static step(), and a function called @name that calls it @times times. */
#ifndef XTRACE_SELFTESTS_TARGETS_TWINS_TWIN_H
#define XTRACE_SELFTESTS_TARGETS_TWINS_TWIN_H

#define TWIN(name, times)                                \
	static volatile int steps;                       \
	__attribute__((noinline)) static void step(void) \
	{                                                \
		steps += (times);                        \
	}                                                \
	void name(void)                                  \
	{                                                \
		for (int i = 0; i < (times); i++)        \
			step();                          \
		steps = 0;                               \
	}

void first_part(void);
void second_part(void);
void library_part(void);

#endif
