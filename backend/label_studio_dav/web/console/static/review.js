// The review form: keys, controls that depend on others, and zoom. It needs console.js, and the form works without it.
"use strict";

const form = document.getElementById("decide");
const polls = all(".poll", form);
const choiceOf = (poll) => poll.querySelector("[name^=poll]:checked");

// A control shows by the same rules as in Label Studio. One that is hidden chooses nothing.
function chosenIn(poll) {
  const choice = choiceOf(poll);
  const inputs = poll.hidden || !choice ? [] : choice.value === "own" ? all(".own :checked", poll) : [choice];
  return inputs.flatMap((input) => JSON.parse(input.dataset.chooses ?? "[]"));
}

function showPolls() {
  for (let round = 0; round < polls.length; round++) {
    for (const poll of polls) {
      poll.hidden = !JSON.parse(poll.dataset.when).every(({ control, values, selected }) => {
        const chosen = polls.filter((each) => each !== poll && [null, each.dataset.name].includes(control)).flatMap(chosenIn);
        return (values.length ? values.some((value) => chosen.includes(value)) : chosen.length > 0) === selected;
      });
    }
  }
}

// A step is a region to keep or drop, or a control's answer. Keys go through the steps that are asked, and then decide.
const steps = all("[data-step]", form);
const passed = new Set();
const isOpen = (step) => !passed.has(step) && step.closest(".poll").matches("[data-asked]:not([hidden])");
const isBlank = (step) => !(step.matches(".region") ? step.querySelector(":checked") : choiceOf(step.closest(".poll")));
let current = null;

function outline(step, { follow = false } = {}) {
  current?.classList.remove("asking");
  current = step;
  current?.classList.add("asking");
  highlight(current?.dataset.region, follow);
  if (!follow || !current) return;
  current.scrollIntoView({ block: "nearest" });
  const field = current.querySelector(".fields:not(.folded) > :is(textarea, [type=number])");
  if (field) field.focus({ preventScroll: true });
  else if (form.contains(document.activeElement)) document.activeElement.blur();
}

function goOn() {
  passed.add(current);
  const next = steps.find(isOpen);
  if (next) outline(next, { follow: true });
  else form.requestSubmit();
}

function chooseOwn(poll) {
  const isMissing = choiceOf(poll)?.value === "none" && poll.querySelector(".region");
  if (!isMissing) poll.querySelector("[value=own][name^=poll]").checked = true;
}

function takeUp(own) {
  own.checked = true;
  own.closest(".poll").querySelector(".fields :is(textarea, input:not([type=hidden]))")?.focus();
}

form.addEventListener("input", ({ target }) => {
  const poll = target.closest(".poll");
  const isPick = target.closest(".region");
  // In an audit, whether anything is missing is a question of its own.
  if (target.closest(".own") && !target.matches("[data-filter]") && (!isPick || choiceOf(poll))) chooseOwn(poll);
  showPolls();
  paintPicks();
});

form.addEventListener("click", (event) => {
  const step = event.target.closest("[data-step], .region");
  const choice = event.target.closest(".candidate")?.querySelector("input");
  if (!event.detail || !step) return;
  outline(step);
  if (step.matches(".region")) highlight(step.dataset.region, true, Boolean(event.target.closest(".close-up")));
  if (!choice || event.target !== choice) return;
  if (choice.value === "own" && step.querySelector(".fields")) return takeUp(choice);
  passed.add(step);
  if (steps.length === 1 && !form.querySelector(".region")) form.requestSubmit();
  else outline(steps.find(isOpen) ?? step);
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing || leaving) return;
  const { target } = event;
  const isTyping = target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  if (isTyping && event.key === "Escape") return target.blur();
  if (event.key === "Enter") {
    if (event.shiftKey || target.matches("a, button, summary") || (isTyping && !form.contains(target))) return;
    event.preventDefault();
    if (target.matches("[data-filter]") || !current) return;
    const isUntouched = isBlank(current);
    if (isUntouched && !current.querySelector(".fields:not(.folded) :is(.ticks, .order)")) return;
    if (isUntouched) chooseOwn(current.closest(".poll"));
    return goOn();
  }
  if (isTyping || !/^[a-z0-9]$/i.test(event.key)) return;
  const input = current?.querySelector(`input[data-key="${event.key.toLowerCase()}"]`);
  if (!input) return;
  event.preventDefault();
  input.click();
  if (input.value === "own" && current.querySelector(".fields")) takeUp(input);
  else if (input.type === "radio") goOn();
});

form.addEventListener("focusin", ({ target }) => outline(target.closest("[data-step], .region") ?? current));

for (const button of all("[data-keep-rest]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    for (const region of all(".region", button.closest(".poll"))) {
      if (isBlank(region)) region.querySelector("[value=keep]").checked = true;
      passed.add(region);
    }
    paintPicks();
    outline(steps.find(isOpen), { follow: true });
  });
}

for (const filter of all("[data-filter]")) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const tick of all(".tick", filter.parentElement)) tick.hidden = !tick.textContent.toLowerCase().includes(wanted);
  });
}

for (const button of all("[data-move]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const row = button.closest("li");
    if (button.dataset.move < 0) row.previousElementSibling?.before(row);
    else row.nextElementSibling?.after(row);
    all("[type=number]", row.parentElement).forEach((place, n) => (place.value = n + 1));
    chooseOwn(row.closest(".poll"));
    button.focus();
  });
}

// Regions in the content follow their rows.
const marksOf = (region) => all(`.content [data-regions~="${region}"]`);
const rowOf = (region) => form.querySelector(`[data-region="${region}"]`);
const regionsOf = (mark) => mark.dataset.regions.trim().split(" ");

function paintPicks() {
  for (const mark of all(".content [data-regions]")) {
    mark.classList.toggle("dropped", regionsOf(mark).every((region) => rowOf(region).querySelector("[value=drop]:checked")));
  }
}

function highlight(region, follow, enlarge = false) {
  all(".content .current").forEach((mark) => mark.classList.remove("current"));
  const marks = region ? marksOf(region) : [];
  marks.forEach((mark) => mark.classList.add("current"));
  if (!follow || !marks.length) return;
  const view = marks[0].closest(".window");
  if (view && enlarge) {
    const box = marks[0].getBoundingClientRect();
    zoom(view, 0.3 * Math.min(view.clientWidth / box.width, view.clientHeight / box.height));
  }
  if (view) centre(view, marks[0]);
  centre(document.querySelector(".content"), view ?? marks[0]);
}

function centre(scroller, element) {
  const [inner, outer] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  scroller.scrollBy((inner.left + inner.right - outer.left - outer.right) / 2, (inner.top + inner.bottom - outer.top - outer.bottom) / 2);
}

for (const mark of all(".content [data-regions]")) {
  mark.addEventListener("click", () => {
    const row = rowOf(regionsOf(mark).at(-1));
    if (row.closest("details")) row.closest("details").open = true;
    outline(row);
    row.scrollIntoView({ block: "nearest" });
  });
}

// Zooming keeps the point under the pointer, or else the middle, where it is. A factor of 0 fits the image.
function zoom(view, factor, point) {
  const drawing = view.firstElementChild;
  const [frame, before] = [view.getBoundingClientRect(), drawing.getBoundingClientRect()];
  const { x, y } = point ?? { x: frame.left + frame.width / 2, y: frame.top + frame.height / 2 };
  const scale = Math.min(Math.max((view.dataset.scale ?? 1) * factor, 1), 64);
  view.dataset.scale = scale;
  drawing.style.width = drawing.style.maxWidth = view.style.height = "";
  const image = drawing.querySelector("img");
  if (!image.naturalWidth) return;
  const fitted = Math.min(view.clientWidth, (0.72 * innerHeight * image.naturalWidth) / image.naturalHeight);
  if (scale > 1) view.style.height = `${Math.max(frame.height, 0.5 * innerHeight)}px`;
  drawing.style.width = `${Math.floor(fitted * scale)}px`;
  const after = drawing.getBoundingClientRect();
  view.scrollBy(after.left + ((x - before.left) * after.width) / before.width - x, after.top + ((y - before.top) * after.height) / before.height - y);
}

for (const viewer of all(".viewer")) {
  const view = viewer.querySelector(".window");
  viewer.querySelector(".tools").hidden = false;
  for (const button of all("[data-zoom]", viewer)) {
    button.addEventListener("click", (event) => {
      zoom(view, button.dataset.zoom);
      if (event.detail) button.blur(); // or Enter would zoom again
    });
  }
  view.addEventListener("dblclick", (event) => zoom(view, 2, event));
  view.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(view, Math.exp(-event.deltaY / 200), event);
  }, { passive: false });
  view.addEventListener("mousemove", (event) => event.buttons === 1 && view.scrollBy(-event.movementX, -event.movementY));
  view.querySelector("img").addEventListener("load", () => zoom(view, 0));
  addEventListener("resize", () => zoom(view, 1));
  zoom(view, 0);
}

for (const media of all("[data-fallback]")) {
  const explain = () => {
    (media.closest(".viewer") ?? media).hidden = true;
    media.closest(".part").querySelector(".notice").hidden = false;
  };
  media.addEventListener("error", explain);
  if (media.error || (media.complete && !media.naturalWidth)) explain();
}

showPolls();
paintPicks();
outline(steps.find(isOpen));
current?.querySelector(".fields:not(.folded) > :is(textarea, [type=number])")?.focus({ preventScroll: true });
highlight(current?.dataset.region, true);
