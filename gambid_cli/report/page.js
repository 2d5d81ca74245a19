const FEWEST_PIXELS = 16;

function animate(viewer) {
  const all = (selector) => viewer.querySelectorAll(selector);
  const chosen = (name) => viewer.querySelector(`select[name=${name}]`).value;
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const width = Number(viewer.dataset.width), height = Number(viewer.dataset.height);
  const longest = Math.max(width, height);
  const view = { x: width / 2, y: height / 2, zoom: 1 };

  function draw() {
    const across = width / view.zoom, down = height / view.zoom;
    view.x = clamp(view.x, across / 2, width - across / 2);
    view.y = clamp(view.y, down / 2, height - down / 2);
    const box = [view.x - across / 2, view.y - down / 2, across, down].join(" ");
    for (const sheet of all(".stage svg")) sheet.setAttribute("viewBox", box);
    for (const mark of all("circle")) mark.setAttribute("r", longest / view.zoom / 70);
    viewer.classList.toggle("zoomed", view.zoom > 1);
  }

  // The point `about` stays where it is on the screen.
  function zoom(factor, about = view) {
    const next = clamp(view.zoom * factor, 1, Math.max(longest / FEWEST_PIXELS, 1));
    const shrink = view.zoom / next;
    view.x = about.x + (view.x - about.x) * shrink;
    view.y = about.y + (view.y - about.y) * shrink;
    view.zoom = next;
    draw();
  }

  for (const stage of all(".stage")) {
    const under = (event) =>
      new DOMPoint(event.clientX, event.clientY).matrixTransform(stage.firstChild.getScreenCTM().inverse());
    let held = null;
    stage.onpointerdown = (event) => {
      if (event.target.type === "range" || event.button) return;
      held = under(event);
      stage.setPointerCapture(event.pointerId);
    };
    stage.onpointermove = (event) => {
      if (!held) return;
      const now = under(event);
      view.x += held.x - now.x;
      view.y += held.y - now.y;
      draw();
    };
    stage.onlostpointercapture = () => (held = null);
    stage.ondblclick = (event) => zoom(2, under(event));
    // A plain wheel keeps scrolling the page. A pinch on a touchpad comes as a wheel with Ctrl.
    stage.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(2 ** (-clamp(event.deltaY, -25, 25) / 50), under(event));
    };
  }

  for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom));
  for (const button of all(".to-detail")) {
    button.onclick = () => {
      const box = viewer.querySelector(".detail").getBBox();
      view.x = box.x + box.width / 2;
      view.y = box.y + box.height / 2;
      view.zoom = longest / Math.max(box.width, box.height);
      draw();
    };
  }

  viewer.oninput = ({ target }) => {
    if (target.type === "range") return target.parentElement.style.setProperty("--split", `${target.value}%`);
    const shown = { left: chosen("left"), right: chosen("right"), layer: chosen("right") + chosen("layer") };
    for (const use of all("[data-shows]")) use.setAttribute("href", `#${shown[use.dataset.shows]}`);
    for (const caption of all("[data-layer]")) caption.hidden = caption.dataset.layer !== chosen("layer");
  };
  draw();
}

document.querySelectorAll(".viewer").forEach(animate);
