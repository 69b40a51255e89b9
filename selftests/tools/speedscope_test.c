// SPDX-License-Identifier: GPL-2.0-only
/* The real speedscope reads exports, and saves what it understood. */
#include <math.h>

#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/browser.h"
#include "selftests/tools/exports.h"

/* As speedscope's own command hands a file over. */
#define WRITE_LOADER \
	"echo \"speedscope.loadFileFromBase64('out', '$(base64 -w0 out)')\" > load.js"

/* Keeps what Ctrl-S would download. */
#define CATCH_DOWNLOAD                                                       \
	"URL.createObjectURL = blob => { window.saved = blob; return ''; }," \
	"addEventListener('click', event => event.preventDefault(), true)"

static json_t *through_speedscope(const char *format, const char *screenshot)
{
	json_t *saved;

	export_as(format, "out");
	checked_output(run_command("sh", "-c", WRITE_LOADER));
	browser_open(
		strf("file://%s#localProfilePath=%s",
		     build_path("selftests/consumers/speedscope/index.html"),
		     scratch_path("load.js")));
	WAIT_UNTIL(strstr(browser_text("body"), "Left Heavy"));
	browser_screenshot(screenshot);
	browser_eval(CATCH_DOWNLOAD);
	browser_press("s", BROWSER_CTRL);
	saved = browser_eval("saved.text().then(JSON.parse)");
	browser_close();
	return saved;
}

/* speedscope puts a slice's arguments after its name. */
static char *frame_name(const json_t *saved, const json_t *index)
{
	json_t *frames =
		json_object_get(json_object_get(saved, "shared"), "frames");
	const char *name = json_string_at(
		json_array_get(frames, json_integer_value(index)), "name");
	const char *arguments = strstr(name, " {");

	return strndup(name, arguments ? (size_t)(arguments - name) : SIZE_MAX);
}

static struct replay replay_saved(const json_t *saved, double ns_per_unit)
{
	struct replay replay = replay_new();
	json_t *profile, *event;
	size_t track, i;

	json_array_foreach(json_object_get(saved, "profiles"), track, profile) {
		json_array_foreach(json_object_get(profile, "events"), i,
				   event) {
			double at =
				json_number_value(json_object_get(event, "at"));
			bool opens = *json_string_at(event, "type") == 'O';

			(opens ? replay_begin : replay_end)(
				&replay, track, llround(at * ns_per_unit),
				frame_name(saved,
					   json_object_get(event, "frame")));
		}
	}
	return replay;
}

TEST(chrome_agrees_with_report_recorded)
{
	json_t *report = record_store(target_path("store"));
	struct replay replay = replay_saved(
		through_speedscope("chrome", "speedscope-recorded"), 1000);

	EXPECT_REPLAYED_TIMES(report, &replay);
}

TEST(chrome_agrees_with_report_awkward)
{
	json_t *report = save_awkward();
	struct replay replay = replay_saved(
		through_speedscope("chrome", "speedscope-awkward"), 1000);

	EXPECT_REPLAYED_TIMES(report, &replay);
}

TEST(folded_agrees_with_report)
{
	json_t *report = record_store(target_path("store"));
	struct replay replay = replay_saved(
		through_speedscope("folded", "speedscope-folded"), 1);

	EXPECT_REPLAYED_TIMES(report, &replay);
}

TEST_HARNESS_MAIN
