# SPDX-License-Identifier: GPL-2.0-only
#
# Reads a program's TAP and, given its exit status in "status", prints
# "PASSED FAILED REASON". Only a plain "ok" under a plan passes.

/^1\.\.[0-9]+/ { plans++; planned = substr($1, 4) + 0 }
/^not ok( |$)/ { failed++ }
/^Bail out!/ { reason = "bailed out" }
/^ok( |$)/ {
	if (toupper($0) ~ /# *(SKIP|TODO|XFAIL|XPASS)/) {
		failed++
		reason = "a skipped test is a failure"
	} else {
		passed++
	}
}

END {
	missing = planned - passed - failed
	if (plans != 1 || !planned)
		fault = "no plan"
	else if (missing)
		fault = "planned " planned ", reported " (passed + failed)
	else if (status && !failed)
		fault = "bad exit"

	if (fault) {
		failed += missing > 0 ? missing : 1
		reason = fault ", status " status
	} else if (reason && !failed) {
		failed = 1
	}
	print passed + 0, failed + 0, reason
}
