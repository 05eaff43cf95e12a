// Animates the clips that player.py embeds. Names from the data only ever go into textContent.
(() => {
  "use strict";
  const part = (name) => document.getElementById(`player-${name}`);
  const { width, height, clips } = JSON.parse(part("data").textContent);
  const [stage, chooser, slider] = ["stage", "clip", "frame"].map(part);
  let clip, figures, tracks, timer = null;

  function add(parent, tag, attributes = {}, text = "") {
    const drawn = tag === "svg" || parent instanceof SVGElement;
    const space = drawn ? stage.namespaceURI : document.body.namespaceURI;
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  function addFigure({ name, role }) {
    add(part("key"), "span", { class: role }, name);
    const group = add(stage, "g", { class: role });
    return ["bones", "points", "front"].map((layer) => add(group, "path", { class: layer }));
  }

  function addTrack([name, bouts]) {
    const label = add(part("tracks"), "span", {}, name);
    const viewBox = `0 0 ${clip.frames.length} 1`;
    const bar = add(part("tracks"), "svg", { viewBox, preserveAspectRatio: "none" });
    add(bar, "path", { class: "bouts", d: bouts.map(([from, to]) => `M${from} .5H${to}`).join("") });
    return { label, bouts, cursor: add(bar, "path", { class: "cursor" }) };
  }

  function open(index) {
    chooser.selectedIndex = (index + clips.length) % clips.length;
    clip = clips[chooser.selectedIndex];
    for (const name of ["stage", "key", "tracks"]) part(name).replaceChildren();
    part("caption").textContent = clip.caption;
    figures = clip.animals.map(addFigure);
    tracks = Object.entries(clip.tracks).map(addTrack);
    slider.max = clip.frames.length - 1;
    show(timer === null ? clip.still : 0);
  }

  function show(wanted) {
    const step = (wanted + clip.frames.length) % clip.frames.length;
    slider.value = step;
    clip.points[step].forEach((points, animal) => draw(figures[animal], points));
    for (const { label, bouts, cursor } of tracks) {
      label.classList.toggle("now", bouts.some(([from, to]) => from <= step && step < to));
      cursor.setAttribute("d", `M${step + 0.5} 0v1`);
    }
    const frame = clip.frames[step];
    part("time").textContent = `frame ${frame}, ${(frame / clip.fps).toFixed(1)} s`;
  }

  // A point is [x, y], or null where the tracker lost it.
  function draw([bones, dots, front], points) {
    const dot = (point) => (point ? `M${point}h0` : "");
    const bone = ([a, b]) => (points[a] && points[b] ? `M${points[a]}L${points[b]}` : "");
    bones.setAttribute("d", clip.bones.map(bone).join(""));
    dots.setAttribute("d", points.map(dot).join(""));
    front.setAttribute("d", dot(points[clip.front]));
  }

  const advance = (steps) => show(slider.valueAsNumber + steps);
  const skip = (clipsAhead) => open(chooser.selectedIndex + clipsAhead);
  const toggle = () => setPlaying(timer === null);

  function setPlaying(playing) {
    clearTimeout(timer);
    timer = null;
    part("play").textContent = playing ? "Pause" : "Play";
    if (playing) schedule();
  }

  function schedule() {
    timer = setTimeout(() => {
      schedule();
      advance(1);
    }, (1000 * clip.step_s) / part("speed").value);
  }

  function stepBy(steps) {
    setPlaying(false);
    advance(steps);
  }

  const keys = {
    " ": toggle,
    ArrowLeft: () => stepBy(-1),
    ArrowRight: () => stepBy(1),
    ArrowUp: () => skip(-1),
    ArrowDown: () => skip(1),
  };
  stage.addEventListener("keydown", (event) => {
    if (!(event.key in keys)) return;
    event.preventDefault();
    keys[event.key]();
  });
  stage.addEventListener("click", toggle);
  part("play").addEventListener("click", toggle);
  part("previous").addEventListener("click", () => skip(-1));
  part("next").addEventListener("click", () => skip(1));
  chooser.addEventListener("change", () => skip(0));
  slider.addEventListener("input", () => stepBy(0));

  stage.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const { title } of clips) add(chooser, "option", {}, title);
  open(0);
})();
