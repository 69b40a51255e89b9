# SPDX-License-Identifier: GPL-2.0-only
#
# Tracing under a security policy. A kernel runs only one of the two at a time,
# and Debian's has AppArmor by default.

$(eval $(call suite,policy,$(O)))

POLICY_OUT	:= $(TEST_OUT)/policy
POLICIES	:= apparmor selinux
POLICY_GUEST	:= O=$(O) selftests/vm/run --memory 1G

$(POLICY_OUT)/tools:
	$(Q)mkdir -p $(@D) && root=$$(scripts/fetch-policy-tools) && ln -sfn "$$root" $@

## test-policy    trace confined programs, under AppArmor and under SELinux
.PHONY: test-policy
test-policy: $(POLICIES:%=$(POLICY_OUT)/%_test) $(POLICY_OUT)/tools $(O)/xtracectl \
		$(addprefix $(TEST_OUT)/targets/,confined plain/confined)
	$(Q)$(POLICY_GUEST) --append security=selinux -- $(POLICY_OUT)/selinux_test
	$(Q)$(POLICY_GUEST) -- $(POLICY_OUT)/apparmor_test
