// SPDX-License-Identifier: GPL-2.0-or-later
// The trace's data, and helpers. Names only ever enter the page as text nodes.
/* exported trace, functions, byId, element, fill, formatTime, formatCount,
   figureOf, formatLatency, counted, percent, baseName, threadName, colorOf, showTooltip, hideTooltip */

const byId = id => document.getElementById(id);
const trace = JSON.parse(byId("data").textContent);
const functions = new Map(trace.functions.map(fn => [fn.id, fn]));

function fill(node, attributes, ...children) {
	for (const [key, value] of Object.entries(attributes)) {
		if (typeof value === "function")
			node.addEventListener(key, value);
		else
			node.setAttribute(key, value);
	}
	node.append(...children);
	return node;
}

function element(tag, attributes, ...children) {
	return fill(document.createElement(tag), attributes, ...children);
}

function formatTime(ns) {
	for (const [unit, size] of [["s", 1e9], ["ms", 1e6], ["µs", 1e3]]) {
		const value = ns / size;

		if (value >= 100)
			return `${Math.round(value)} ${unit}`;
		if (value >= 0.9995)
			return `${Number(value.toPrecision(3))} ${unit}`;
	}
	return `${Math.round(ns)} ns`;
}

// A function's figure, or its lower bound; null if it has neither.
const figureOf = (fn, key) => fn[key] ?? fn.at_least?.[key] ?? null;
const formatLatency = (fn, key) => (fn[key] === null ? ">" : "") + formatTime(figureOf(fn, key));

const countFormat = new Intl.NumberFormat("en");
const formatCount = count => countFormat.format(count);
const counted = (count, noun) =>
	`${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(1)}%`;
const baseName = path => path.slice(path.lastIndexOf("/") + 1);

function threadName(thread) {
	const name = `${thread.name || "thread"} ${thread.tid}`;

	if (trace.processes.length === 1)
		return name;
	return `${name} of process ${trace.processes[thread.process].pid}`;
}

// Each object has a hue, and each function a shade of it.
function colorOf(fn) {
	if (!fn)
		return "#c9ced8";
	if (!fn.color) {
		const base = [28, 200, 135, 275, 335, 170][fn.object % 6];
		let hash = 0;

		for (const letter of fn.name)
			hash = Math.imul(hash ^ letter.charCodeAt(0), 0x01000193) >>> 0;
		fn.color = `hsl(${base - 18 + hash % 37} 82% ${68 + (hash >>> 8) % 12}%)`;
	}
	return fn.color;
}

function showTooltip(event, [title, ...lines]) {
	const tooltip = byId("tooltip");

	tooltip.replaceChildren(element("b", { class: "code" }, title),
		...lines.filter(Boolean).map(line => element("div", {}, line)));
	tooltip.hidden = false;
	tooltip.style.left = "0";

	const { width, height } = tooltip.getBoundingClientRect();
	const below = event.clientY + 18;

	tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 20))}px`;
	tooltip.style.top = `${below + height > innerHeight ? event.clientY - height - 8 : below}px`;
}

function hideTooltip() {
	byId("tooltip").hidden = true;
}
