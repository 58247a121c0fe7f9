// One image with zoom and pan. `x` and `y` are the image's point at the middle of the canvas.
const viewer = {
  canvas: $("canvas"), image: null, pictures: {}, defects: [], chosen: -1, layer: "outline", scale: 1, x: 0, y: 0,

  frame([x0, y0, x1, y1], margin) {
    const { clientWidth, clientHeight } = this.canvas;
    this.scale = Math.min(clientWidth / (x1 - x0 + margin), clientHeight / (y1 - y0 + margin));
    [this.x, this.y] = [(x0 + x1) / 2, (y0 + y1) / 2];
    this.draw();
  },

  fit() {
    this.frame([0, 0, this.image?.width ?? 1, this.image?.height ?? 1], 0);
  },

  pointAt(left, top) {
    const { clientWidth, clientHeight } = this.canvas;
    return [this.x + (left - clientWidth / 2) / this.scale, this.y + (top - clientHeight / 2) / this.scale];
  },

  zoom(factor, left, top) {
    const [x, y] = this.pointAt(left, top), scale = clamp(this.scale * factor, 0.01, 64);
    this.pan(0, 0, x + ((this.x - x) * this.scale) / scale, y + ((this.y - y) * this.scale) / scale, scale);
  },

  pan(right, down, x = this.x, y = this.y, scale = this.scale) {
    this.scale = scale;
    this.x = clamp(x - right / scale, 0, this.image?.width ?? 0);
    this.y = clamp(y - down / scale, 0, this.image?.height ?? 0);
    this.draw();
  },

  draw() {
    const { context, width, height } = surface(this.canvas);
    const picture = this.pictures[this.layer === "heat" ? "heat" : "view"];
    $("fit").textContent = picture ? `${number(100 * this.scale)}%` : "Fit";
    if (!picture) {
      Object.assign(context, { fillStyle: "#9aa7b5", textAlign: "center", font: "14px system-ui, sans-serif" });
      context.fillText(this.image?.pictures ? "" : "No picture", width / 2, height / 2);
      return;
    }
    context.translate(width / 2 - this.x * this.scale, height / 2 - this.y * this.scale);
    context.scale(this.scale, this.scale);
    context.imageSmoothingEnabled = this.scale < 3;
    context.drawImage(picture, 0, 0, this.image.width, this.image.height);
    if (this.layer === "outline") this.defects.forEach((defect, index) => this.outline(context, defect, index === this.chosen));
  },

  outline(context, defect, chosen) {
    const [x0, y0, x1, y1] = defect[6], points = defect[7], size = Math.max(x1 - x0, y1 - y0);
    context.beginPath();
    for (let at = 0; at < points.length; at += 2) context.lineTo(points[at] + 0.5, points[at + 1] + 0.5);
    context.closePath();
    // A speck would be lost at this zoom, so it gets a ring.
    if (size * this.scale < 16) {
      context.moveTo((x0 + x1) / 2 + 14 / this.scale, (y0 + y1) / 2);
      context.arc((x0 + x1) / 2, (y0 + y1) / 2, 14 / this.scale, 0, 2 * Math.PI);
    }
    Object.assign(context, { strokeStyle: chosen ? "#ffe14d" : defect[8]?.harmless ? "#35d0a0" : "#ff5a2d", lineWidth: 1.6 / this.scale, lineJoin: "round" });
    context.stroke();
  },
};

