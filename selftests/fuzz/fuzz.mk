# SPDX-License-Identifier: GPL-2.0-only
#
# Each selftests/fuzz/NAME_fuzz.c is a libFuzzer target. They are built, with
# their own copy of the library, in $(O)/fuzz.

FUZZERS		?= $(patsubst selftests/fuzz/%_fuzz.c,%, \
			$(wildcard selftests/fuzz/*_fuzz.c))
FUZZ_SECONDS	?= 600
FUZZ_CFLAGS	:= -g $(SANITIZE) -fsanitize=fuzzer-no-link
FUZZ_HELPERS	:= $(filter-out %_fuzz.c,$(wildcard selftests/fuzz/*.c))

$(O)/%_fuzz: $(O)/obj/selftests/fuzz/%_fuzz.c.o \
		$(call objects,$(O),$(FUZZ_HELPERS)) \
		$(O)/obj/selftests/unit.a $(O)/libxtrace.a
	$(call link,-fsanitize=fuzzer)

.PHONY: fuzz build-fuzzers

build-fuzzers:
	$(call need,build fuzz)
	$(Q)$(MAKE) O=$(O)/fuzz CC=$(CLANG) CFLAGS='$(FUZZ_CFLAGS)' WERROR= \
		$(FUZZERS:%=$(O)/fuzz/%_fuzz)

## fuzz           fuzz each parser; FUZZERS=name and FUZZ_SECONDS narrow it
fuzz: build-fuzzers
	$(Q)selftests/fuzz/run $(O)/fuzz $(FUZZ_SECONDS) $(FUZZERS)
