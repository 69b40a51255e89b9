// SPDX-License-Identifier: GPL-2.0-or-later
// The header and the notices, and what ties the parts together.
/* global trace, functions, byId, element, formatTime, formatCount, counted,
   figureOf, baseName, threadName, FlameGraph, FunctionTable, Detail */

function showHeader() {
	const { summary, processes, objects } = trace;
	const [first] = processes;
	const name = first?.name || baseName(objects[0] ?? "") || "trace";

	byId("title").textContent = name;
	document.title = `${name} – xtrace`;
	byId("summary").textContent = [
		processes.length > 1 ? `${processes.length} processes` : first && `pid ${first.pid}`,
		summary.wall_ms && `${new Date(summary.wall_ms).toISOString().slice(0, 19).replace("T", " ")} UTC`,
		formatTime(summary.duration_ns),
		counted(summary.events, "event"),
		`${formatCount(summary.lost)} lost`,
		summary.shed && `${formatCount(summary.shed)} shed`,
	].filter(Boolean).join(" · ");
}

function addNotice(text, lines = []) {
	byId("notices").append(lines.length ?
		element("details", {}, element("summary", {}, text),
			element("ul", {}, ...lines.map(line => element("li", {}, line)))) :
		element("div", {}, text));
}

function describeGap({ title, start_ns, end_ns, lost }) {
	return `${formatTime(start_ns)} into the trace, for ${formatTime(end_ns - start_ns)}: ` +
		title + (lost ? ` (${formatCount(lost)})` : "");
}

function showNotices() {
	const { summary, gaps, unfinished } = trace;

	if (!functions.size)
		addNotice("The trace has no calls.");
	if (gaps.length)
		addNotice(summary.gaps ?
			`The trace has ${counted(summary.gaps, "gap")}. A call that spans one is counted, and has no time.` :
			"Some code ran before it was traced.", gaps.map(describeGap));
	if (unfinished.length)
		addNotice(`${counted(unfinished.length, "thread")} had not returned when the trace ended.`,
			unfinished.map(call => `${functions.get(call.function).name} on ` +
				`${threadName(call.thread)}, for ${formatTime(call.age_ns)}`));
	if (summary.min_duration_ns)
		addNotice(`Calls shorter than ${formatTime(summary.min_duration_ns)} are counted in the ` +
			"table and histograms. The flame graph has them as [short calls], and timelines leave them out.");
	if (summary.dropped)
		addNotice(`Tracing of ${counted(summary.dropped, "function")} stopped for part of the time, which the ` +
			"table gives. Meanwhile their time counts as their callers'.");
}

// The one in the address, or else the one whose tail costs most.
function firstFunction() {
	const name = new URLSearchParams(location.hash.slice(1)).get("function");
	const tail = fn => fn.calls >= 100 ? figureOf(fn, "max_ns") - figureOf(fn, "p50_ns") : 0;

	return trace.functions.find(fn => fn.name === name) ??
		[...trace.functions].sort((a, b) => tail(b) - tail(a) || b.total_ns - a.total_ns)[0];
}

function start() {
	const detail = new Detail();
	const table = new FunctionTable(select);
	const flame = new FlameGraph(select);

	function show(fn) {
		table.mark(fn);
		detail.show(fn);
	}

	function select(fn) {
		history.replaceState(null, "", `#${new URLSearchParams({ function: fn.name })}`);
		show(fn);
	}

	function search(text) {
		const found = trace.functions.filter(fn => fn.name.toLowerCase().includes(text));
		const set = new Set(found);
		const matches = text ? box => set.has(box.fn) : null;

		table.filter(found);
		flame.search(matches);
		detail.chart.highlight(matches);
	}

	byId("search").addEventListener("input", event => search(event.target.value.toLowerCase()));
	addEventListener("hashchange", () => show(firstFunction()));
	addEventListener("keydown", event => {
		if (event.key === "Escape")
			[flame, detail].forEach(part => part.chart.reset());
	});
	show(firstFunction());
}

showHeader();
showNotices();
if (functions.size)
	start();
else
	document.querySelectorAll("section").forEach(section => section.remove());
