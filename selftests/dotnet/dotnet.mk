# SPDX-License-Identifier: GPL-2.0-only
#
# The .NET program to trace. The compiler is run directly, which needs no network.

DOTNET_CACHE	:= $(XTRACE_CACHE)/dotnet
SHOP_OUT	:= $(TEST_OUT)/targets/dotnet
SHOP		:= $(addprefix $(SHOP_OUT)/,Shop.dll Shop.runtimeconfig.json \
			libbridge.so)
DOTNET_TESTS	:= behaviour/dotnet_test tools/dotnet_methods_test

$(DOTNET_CACHE)/.done:
	$(Q)scripts/fetch-dotnet

$(SHOP_OUT)/Shop.dll: $(wildcard selftests/dotnet/*.cs) $(DOTNET_CACHE)/.done
	$(call step,CSC)
	$(Q)ln -sfn $(DOTNET_CACHE)/root $(@D)/root
	$(Q)newest() { printf '%s\n' "$$@" | sort -V | tail -n 1; }; \
	root=$(DOTNET_CACHE)/root; \
	pack=$$(newest $$root/packs/Microsoft.NETCore.App.Ref/*/ref/*); \
	DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 $$root/dotnet \
		$$(newest $$root/sdk/*/Roslyn/bincore/csc.dll) -nologo -optimize \
		-unsafe -warnaserror $$(printf ' -r:%s' $$pack/*.dll) -out:$@ \
		$(filter %.cs,$^)

$(SHOP_OUT)/%.json: selftests/dotnet/%.json
	$(Q)install -D -m 644 $< $@
$(SHOP_OUT)/libbridge.so: $(TEST_OUT)/targets/libbridge.so
	$(Q)install -D $< $@

$(DOTNET_TESTS:%=$(TEST_OUT)/%): | $(SHOP)

# With REQUIRE_DOTNET=1, as in CI, the lack of an SDK fails the build instead.
ifeq ($(FOREIGN)$(REQUIRE_DOTNET)$(wildcard $(DOTNET_CACHE)/.done),)
ifneq ($(filter run-tests bench,$(MAKECMDGOALS)),)
LACKS_DOTNET	:= $(shell scripts/fetch-dotnet --check || echo yes)
endif
endif

ifdef LACKS_DOTNET
TESTS		:= $(filter-out $(DOTNET_TESTS),$(TESTS))
$(info The .NET tests and benchmarks are skipped: install a .NET 10 SDK or micromamba)
else
bench-needs.dotnet = $(SHOP) $(PROGRAMS)/tiny-floor
endif
