// SPDX-License-Identifier: GPL-2.0-or-later
// The selected function: its latencies, and a timeline of each slowest call.
/* global trace, functions, byId, element, formatTime, formatCount, counted,
   figureOf, formatLatency, baseName, threadName, drawHistogram, Chart */
/* exported Detail */

// As enum piece_kind.
const [PIECE_LEFT, PIECE_SHORT_CALLS, PIECE_EVENT] = [1, 2, 3];
const [PIECE_BLOCKED, PIECE_RUNNABLE, PIECE_FAULTS, PIECE_TIMELESS] = [4, 5, 6, 7];
const WAIT_COLORS = { [PIECE_BLOCKED]: "#9fb4d9", [PIECE_RUNNABLE]: "#7fd6a8" };

function pieceBox([kind, id, depth, start, end, calls, busy, detail]) {
	const fn = functions.get(id);
	const box = { kind, fn, depth, start, end, busy, detail, leastWidth: 1 };

	if (kind === PIECE_EVENT)
		return { ...box, label: "event", color: "#8b5cf6", leastWidth: 4 };
	if (kind === PIECE_FAULTS)
		return { ...box, label: counted(calls, "page fault"), detail: "", color: "#d8b4fe", leastWidth: 2 };
	if (kind in WAIT_COLORS)
		return { ...box, label: detail, detail: "", note: formatTime(busy), color: WAIT_COLORS[kind] };
	if (kind === PIECE_SHORT_CALLS && calls > 1)
		return { ...box, label: `${formatCount(calls)} × ${fn?.name ?? "short calls"}` };
	return {
		...box,
		label: fn.name,
		note: kind === PIECE_TIMELESS ? "no duration" : formatTime(busy) + (kind === PIECE_LEFT ? ", no return" : ""),
	};
}

function describePiece(box) {
	return [
		box.label,
		box.detail,
		box.kind !== PIECE_EVENT && box.kind !== PIECE_FAULTS && box.kind !== PIECE_TIMELESS &&
			`${formatTime(box.busy)} (${formatCount(box.busy)} ns)`,
		`${formatCount(box.start)} ns into the call`,
		box.kind === PIECE_LEFT && "It did not return here: it was unwound, or its fiber yielded.",
	];
}

function placeOf(fn) {
	const object = baseName(trace.objects[fn.object]);

	return fn.file ? `${baseName(fn.file)}:${fn.line} in ${object}` : object;
}

function splitOf(waits) {
	return waits && [
		`${formatTime(waits.on_cpu_ns)} on CPU`,
		waits.runnable_ns && `${formatTime(waits.runnable_ns)} runnable`,
		waits.blocked_ns && `${formatTime(waits.blocked_ns)} blocked`,
		waits.page_faults && counted(waits.page_faults, "page fault"),
	].filter(Boolean).join(", ");
}

function notesOn(fn) {
	return [
		counted(fn.calls, "call"),
		fn.coverage && `traced ${fn.coverage} of the time`,
		fn.min_ns !== null && `min ${formatTime(fn.min_ns)}`,
		figureOf(fn, "p999_ns") !== null && `p99.9 ${formatLatency(fn, "p999_ns")}`,
		fn.unwound && `${formatCount(fn.unwound)} unwound`,
		fn.unfinished && `${formatCount(fn.unfinished)} unfinished`,
		fn.spans_gap && `${formatCount(fn.spans_gap)} across a gap`,
		fn.counted && `${formatCount(fn.counted)} counted`,
		fn.tail_untraced && `${formatCount(fn.tail_untraced)} left by a tail call`,
		splitOf(fn.waits),
	].filter(Boolean).join(" · ");
}

class Detail {
	constructor() {
		this.chart = new Chart(byId("timeline"), byId("timeline-reset"),
			{ describe: describePiece, hasAxis: true });
		new ResizeObserver(() => this.fn && drawHistogram(byId("histogram"), this.fn))
			.observe(byId("latency-section"));
	}

	show(fn) {
		const exemplars = trace.exemplars.filter(exemplar => exemplar.function === fn.id)
			.sort((a, b) => b.duration_ns - a.duration_ns);

		this.fn = fn;
		byId("function-name").textContent = byId("function-name").title = fn.name;
		byId("function-place").textContent = placeOf(fn);
		byId("function-place").title = `${fn.file}\n${trace.objects[fn.object]}`;
		byId("function-notes").textContent = notesOn(fn);
		drawHistogram(byId("histogram"), fn);

		this.buttons = new Map(exemplars.map(exemplar => [exemplar,
			element("button", { click: () => this.showCall(exemplar) },
				(exemplar.is_median ? "median " : "") + formatTime(exemplar.duration_ns))]));
		byId("exemplars").replaceChildren(...this.buttons.values());
		if (exemplars.length)
			this.showCall(exemplars[0]);
		else
			this.showNoCall();
	}

	showCall(exemplar) {
		for (const [other, button] of this.buttons)
			button.setAttribute("aria-pressed", other === exemplar);
		byId("timeline-status").textContent =
			`on ${threadName(exemplar.thread)}, ${formatTime(exemplar.start_ns)} into the trace` +
			(exemplar.waits ? `: ${splitOf(exemplar.waits)}` : "") +
			(exemplar.captured ? ` · ${exemplar.captured}` : "");
		this.chart.show(exemplar.pieces.map(pieceBox), exemplar.duration_ns);
	}

	showNoCall() {
		byId("timeline-status").textContent = this.fn.histogram.length ?
			`Only the ${trace.summary.timed_functions} functions with the longest calls have timelines, and only for recorded calls.` :
			"No call of this function has a duration.";
		this.chart.show([], 1);
	}
}
