// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph: callers above their callees, the widest first.
/* global trace, functions, byId, formatTime, formatCount, counted, percent, Chart */
/* exported FlameGraph */

function flameBoxes() {
	const top = { label: "all", depth: 0, start: 0, total: 0, children: [] };
	const boxes = trace.flame.map(([parent, frame, calls, total, self]) => {
		const fn = functions.get(frame);

		return { parent, fn, label: fn?.name ?? frame, calls, total, self, children: [] };
	});

	for (const box of boxes) {
		(boxes[box.parent] ?? top).children.push(box);
		if (box.parent < 0)
			top.total += box.total;
	}
	// A single root needs no other above it.
	if (top.children.length === 1)
		top.depth = -1;
	for (const box of [top, ...boxes]) {
		let start = box.start;

		box.end = start + box.total;
		for (const child of box.children.sort((a, b) => b.total - a.total)) {
			child.start = start;
			child.depth = box.depth + 1;
			start += child.total;
		}
	}
	return { boxes: top.depth ? boxes : [top, ...boxes], total: top.total };
}

class FlameGraph {
	constructor(select) {
		Object.assign(this, flameBoxes());
		this.chart = new Chart(byId("flame"), byId("flame-reset"), {
			describe: box => this.describe(box),
			choose: box => box.fn && select(box.fn),
		});
		this.chart.show(this.boxes, this.total);
		this.search(null);
	}

	describe(box) {
		return [
			box.label,
			`total ${formatTime(box.total)}, ${percent(box.total, this.total)} (${formatCount(box.total)} ns)`,
			box.fn && `self ${formatTime(box.self)}, ${counted(box.calls, "call")}`,
		];
	}

	// A match inside another one is not counted twice.
	timeIn(matches) {
		const inside = new Set();
		let time = 0;

		for (const box of this.boxes) {
			if (!inside.has(box) && !matches(box))
				continue;
			if (!inside.has(box))
				time += box.total;
			box.children.forEach(child => inside.add(child));
		}
		return time;
	}

	search(matches) {
		let status = `${formatTime(this.total)} in traced calls. Click to zoom, drag to pan, Ctrl and wheel to scale.`;

		if (matches) {
			const time = this.timeIn(matches);

			status = `Matches take ${formatTime(time)}, ${percent(time, this.total)}.`;
		}
		byId("flame-status").textContent = status;
		this.chart.highlight(matches);
	}
}
