// SPDX-License-Identifier: GPL-2.0-or-later
// A function's latencies. Both axes are logarithmic, so that one slow call shows.
/* global fill, formatTime, counted, showTooltip, hideTooltip */
/* exported drawHistogram */

const MARGIN = { left: 38, right: 26, top: 20, bottom: 20 };
const QUANTILES = { max_ns: "max", p50_ns: "p50", p99_ns: "p99", p999_ns: "p99.9" };

function addShape(svg, tag, attributes, ...children) {
	svg.append(fill(document.createElementNS(svg.namespaceURI, tag), attributes, ...children));
}

// The width of the bin that holds @ns: there are 8 to a power of two.
function binWidth(ns) {
	return 2 ** Math.max(Math.floor(Math.log2(ns || 1)) - 3, 3);
}

function histogramScales(svg, fn) {
	const bottom = svg.clientHeight - MARGIN.bottom;
	const right = svg.clientWidth - MARGIN.right;
	const low = Math.max(fn.histogram[0][0], 1) / 1.5, high = (fn.histogram.at(-1)[1] + 8) * 1.5;
	const tallest = Math.max(...fn.histogram.map(bin => bin[2]));

	return {
		low, high, tallest, bottom, right,
		x: ns => MARGIN.left + (right - MARGIN.left) *
			Math.log(Math.max(ns, low) / low) / Math.log(high / low),
		y: count => bottom - (bottom - MARGIN.top) *
			Math.log(2 * count) / Math.log(2 * tallest),
	};
}

function drawGrid(svg, { low, high, tallest, bottom, right, x, y }) {
	const compact = new Intl.NumberFormat("en", { notation: "compact" });
	const factors = high / low > 300 ? [1] : [1, 2, 5];

	for (let count = 1; count <= tallest; count *= 10) {
		addShape(svg, "line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(count), y2: y(count) });
		addShape(svg, "text", { x: MARGIN.left - 5, y: y(count) + 4, "text-anchor": "end" },
			compact.format(count));
	}
	for (let power = 1; power <= high; power *= 10) {
		for (const ns of factors.map(factor => factor * power)) {
			if (ns < low || ns > high)
				continue;
			addShape(svg, "line", { class: "grid", x1: x(ns), x2: x(ns), y1: MARGIN.top, y2: bottom + 4 });
			addShape(svg, "text", { x: x(ns), y: bottom + 15, "text-anchor": "middle" }, formatTime(ns));
		}
	}
}

function drawBins(svg, fn, { bottom, x, y }) {
	for (const [low, high, count] of fn.histogram) {
		const step = binWidth(low), start = low - low % step;

		addShape(svg, "rect", {
			class: low > (fn.p99_ns ?? Infinity) ? "bin tail" : "bin",
			x: x(start),
			y: y(count),
			width: Math.max(x(start + step) - x(start) - 0.5, 1.5),
			height: bottom - y(count),
			pointermove: event => showTooltip(event,
				[counted(count, "call"), `${formatTime(low)} to ${formatTime(high)}`]),
			pointerleave: hideTooltip,
		});
	}
}

// One that is not known, or would overlap an earlier one, is left out.
function drawQuantiles(svg, fn, { bottom, x }) {
	const taken = [];

	for (const [key, title] of Object.entries(QUANTILES)) {
		const at = x(fn[key]);

		if (fn[key] === null || taken.some(other => Math.abs(other - at) < 36))
			continue;
		taken.push(at);
		addShape(svg, "line", { class: "quantile", x1: at, x2: at, y1: MARGIN.top - 5, y2: bottom });
		addShape(svg, "text", { x: at, y: MARGIN.top - 9, "text-anchor": "middle" }, title);
	}
}

function drawHistogram(svg, fn) {
	svg.replaceChildren();
	if (!fn.histogram.length) {
		addShape(svg, "text", { x: "50%", y: "50%", "text-anchor": "middle" },
			"No call of this function has a duration.");
		return;
	}

	const scales = histogramScales(svg, fn);

	drawGrid(svg, scales);
	drawBins(svg, fn, scales);
	drawQuantiles(svg, fn, scales);
}
