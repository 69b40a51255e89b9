// SPDX-License-Identifier: GPL-2.0-or-later
// Rows of boxes on a canvas that zooms: the flame graph and the timelines.
/* global fill, formatTime, colorOf, showTooltip, hideTooltip */
/* exported Chart */

const ROW_HEIGHT = 18;
const AXIS_HEIGHT = 20;
const LEAST_WIDTH = 0.5;

// A box has start, end, depth, label and fn, and perhaps note, color and leastWidth.
class Chart {
	constructor(container, resetButton, { describe, choose, hasAxis }) {
		Object.assign(this, { resetButton, describe, choose });
		this.top = hasAxis ? AXIS_HEIGHT : 0;
		this.canvas = fill(document.createElement("canvas"), {
			pointerdown: event => this.press(event),
			pointermove: event => this.move(event),
			pointerup: event => this.release(event),
			pointercancel: () => { this.drag = null; },
			pointerleave: hideTooltip,
			wheel: event => this.wheel(event),
		});
		container.append(this.canvas);
		resetButton.addEventListener("click", () => this.reset());
		new ResizeObserver(() => this.redraw()).observe(container);
		matchMedia("(prefers-color-scheme: dark)")
			.addEventListener("change", () => this.redraw());
		this.show([], 1);
	}

	show(boxes, length) {
		this.boxes = boxes;
		this.length = Math.max(length, 1);
		this.drawn = [];
		this.reset();
	}

	reset() {
		this.rows = 0;
		this.zoom(0, this.length);
	}

	// Boxes for which @matches is false are dimmed; null dims none.
	highlight(matches) {
		this.matches = matches;
		this.redraw();
	}

	zoom(start, span) {
		this.span = Math.min(Math.max(span, 1), this.length);
		this.start = Math.min(Math.max(start, 0), this.length - this.span);
		this.resetButton.hidden = this.span === this.length;
		this.redraw();
	}

	press(event) {
		if (event.button)
			return;
		this.drag = { x: event.clientX, start: this.start, moved: false };
		this.canvas.setPointerCapture(event.pointerId);
	}

	move(event) {
		const distance = this.drag ? event.clientX - this.drag.x : 0;
		const box = this.boxAt(event);

		if (this.drag?.moved || Math.abs(distance) > 3) {
			this.drag.moved = true;
			this.zoom(this.drag.start - distance * this.span / this.width, this.span);
		}
		this.canvas.style.cursor = box ? "pointer" : "";
		if (box && !this.drag?.moved)
			showTooltip(event, this.describe(box));
		else
			hideTooltip();
	}

	release(event) {
		const box = this.drag && !this.drag.moved && this.boxAt(event);

		this.drag = null;
		if (!box || box.end === box.start)
			return;
		this.zoom(box.start, box.end - box.start);
		this.choose?.(box);
	}

	// A pinch arrives as the wheel with Ctrl. The plain wheel scrolls.
	wheel(event) {
		if (!event.ctrlKey && !event.metaKey)
			return;
		event.preventDefault();

		const at = event.offsetX / this.width;
		const span = this.span * Math.exp(event.deltaY / 200);

		this.zoom(this.start + at * (this.span - span), span);
	}

	boxAt({ offsetX, offsetY }) {
		const depth = Math.floor((offsetY - this.top) / ROW_HEIGHT);

		return this.drawn.findLast(({ box, x, width }) => box.depth === depth &&
			offsetX >= x && offsetX <= x + width)?.box;
	}

	redraw() {
		this.frame ||= requestAnimationFrame(() => {
			this.frame = 0;
			this.draw();
		});
	}

	// The canvas only grows while zoomed, so that the page does not jump.
	place() {
		const scale = this.width / this.span;

		this.drawn = [];
		for (const box of this.boxes) {
			const left = (box.start - this.start) * scale;
			const right = (box.end - this.start) * scale;
			const x = Math.max(left, 0);
			const width = Math.max(Math.min(right, this.width) - x, box.leastWidth ?? 0);

			if (width < LEAST_WIDTH || right < 0 || left > this.width)
				continue;
			this.drawn.push({ box, x, width });
			this.rows = Math.max(this.rows, box.depth + 1);
		}
	}

	draw() {
		const context = this.canvas.getContext("2d");
		const style = getComputedStyle(this.canvas);

		this.width = this.canvas.clientWidth;
		this.place();

		const height = this.top + this.rows * ROW_HEIGHT;
		// Browsers draw nothing on a canvas that is too tall.
		const ratio = Math.min(devicePixelRatio, 16384 / height);

		this.canvas.width = this.width * ratio;
		this.canvas.height = height * ratio;
		this.canvas.style.height = `${height}px`;
		context.scale(ratio, ratio);
		context.font = `11px ${style.getPropertyValue("--code")}`;
		context.textBaseline = "middle";
		this.letterWidth = context.measureText("m").width;
		if (this.top && this.boxes.length)
			this.drawAxis(context, style, height);
		for (const placed of this.drawn)
			this.drawBox(context, placed);
	}

	drawAxis(context, style, height) {
		const least = Math.max(this.span * 110 / this.width, 1);
		const power = 10 ** Math.floor(Math.log10(least));
		const step = power * [1, 2, 5, 10].find(factor => factor * power >= least);
		const first = Math.ceil(this.start / step) * step;

		for (let time = first; time < this.start + this.span; time += step) {
			const x = Math.round((time - this.start) * this.width / this.span);
			const label = first && time > first ?
				`+${formatTime(time - first)}` : formatTime(time);

			context.fillStyle = style.getPropertyValue("--line");
			context.fillRect(x, 0, 1, height);
			context.fillStyle = style.getPropertyValue("--faint");
			if (x + 4 + label.length * this.letterWidth <= this.width)
				context.fillText(label, x + 4, 8);
		}
	}

	drawBox(context, { box, x, width }) {
		const y = this.top + box.depth * ROW_HEIGHT;
		const room = Math.floor((width - 8) / this.letterWidth);
		let text = box.note ? `${box.label}  ${box.note}` : box.label;

		context.globalAlpha = !this.matches || this.matches(box) ? 1 : 0.25;
		context.fillStyle = box.color ?? colorOf(box.fn);
		context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
		if (room < 3)
			return;
		if (text.length > room)
			text = box.label.length > room ? `${box.label.slice(0, room - 1)}…` : box.label;
		context.fillStyle = "#1c2230";
		context.fillText(text, x + 4, y + ROW_HEIGHT / 2);
	}
}
