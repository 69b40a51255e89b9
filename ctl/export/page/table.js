// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, which sorts and filters.
/* global trace, byId, element, formatTime, formatCount, figureOf, counted */
/* exported FunctionTable */

const MAX_ROWS = 300;
const COLUMNS = {
	name: "function",
	calls: "calls",
	total_ns: "total",
	self_ns: "self",
	p50_ns: "p50",
	p99_ns: "p99",
	max_ns: "max",
};

// For what can be clicked but is no button.
function activated(action) {
	return {
		tabindex: 0,
		click: action,
		keydown: event => event.key === "Enter" && action(),
	};
}

function tableCell(fn, key) {
	const value = figureOf(fn, key);

	if (key === "name")
		return element("td", { class: "code", title: value }, value,
			fn.coverage ? element("span", { class: "faint" }, ` [${fn.coverage} of the time]`) : "");
	if (key === "calls")
		return element("td", { title: formatCount(value) }, formatCount(value));
	if (value === null)
		return element("td", { title: "Too few calls have a duration" }, "–");
	if (fn[key] === null || (key === "total_ns" && fn.timeless) || (key === "self_ns" && (fn.timeless || fn.unsure_ns)))
		return element("td", { title: `At least ${formatCount(value)} ns` }, `>${formatTime(value)}`);
	return element("td", { title: `${formatCount(value)} ns` }, formatTime(value));
}

class FunctionTable {
	constructor(select) {
		this.select = select;
		this.shown = trace.functions;
		this.headings = new Map(Object.entries(COLUMNS).map(([key, title]) =>
			[key, element("th", activated(() => this.sortBy(key)), title)]));
		byId("functions").tHead.append(element("tr", {}, ...this.headings.values()));
		this.sortBy("total_ns");
	}

	sortBy(key) {
		const ascending = key === this.key ? !this.ascending : key === "name";

		this.headings.get(this.key)?.removeAttribute("aria-sort");
		this.headings.get(key).setAttribute("aria-sort", ascending ? "ascending" : "descending");
		Object.assign(this, { key, ascending });
		this.render();
	}

	filter(shown) {
		this.shown = shown;
		this.render();
	}

	render() {
		const { key, shown } = this;
		const sign = this.ascending ? 1 : -1;
		const compare = (a, b) => (a > b) - (a < b);
		const sorted = [...shown].sort((a, b) => sign * compare(figureOf(a, key), figureOf(b, key)));

		this.rows = new Map(sorted.slice(0, MAX_ROWS).map(fn => [fn,
			element("tr", activated(() => this.select(fn)),
				...Object.keys(COLUMNS).map(column => tableCell(fn, column)))]));
		byId("functions").tBodies[0].replaceChildren(...this.rows.values());
		byId("table-status").textContent = shown.length > MAX_ROWS ?
			`The first ${MAX_ROWS} of ${formatCount(shown.length)}; sort or search for others` :
			counted(shown.length, "function");
		this.rows.get(this.selected)?.setAttribute("aria-selected", true);
	}

	mark(fn) {
		const row = this.rows.get(fn), box = byId("table-box");

		this.rows.get(this.selected)?.removeAttribute("aria-selected");
		this.selected = fn;
		if (!row)
			return;
		row.setAttribute("aria-selected", true);
		if (row.offsetTop < box.scrollTop + row.offsetHeight ||
		    row.offsetTop + row.offsetHeight > box.scrollTop + box.clientHeight)
			box.scrollTop = row.offsetTop - 3 * row.offsetHeight;
	}
}
