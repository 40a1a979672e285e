// Every page works without this. It adds the theme switch, "select all" and refreshing.
"use strict";

const REFRESH_MS = 5000;
const GIVE_UP_MS = 15000;
const CONTROLS = "a, button, input, summary";
const root = document.documentElement;

// Before the first paint, so that the wrong theme never flashes.
root.dataset.theme = localStorage.getItem("motir-theme") ?? "";

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("motir-theme", root.dataset.theme);
}

// A refresh must not lose what is typed, ticked or selected, nor move a button from under the pointer.
function inUse(main) {
  const edited = (input) =>
    input.type === "checkbox" ? input.checked : input === document.activeElement || input.value !== input.defaultValue;
  return (
    [...main.querySelectorAll("input")].some(edited) ||
    !getSelection().isCollapsed ||
    (matchMedia("(hover: hover)").matches && main.querySelector("button:hover") !== null)
  );
}

// What a control does, so that focus returns to the same job or schedule even if its row has moved.
function purpose(control) {
  const form = control.form;
  if (form) return form.getAttribute("action") + new URLSearchParams(new FormData(form));
  return control.href ?? control.parentElement.id;
}

function replaceContent(main, fresh) {
  const focused = main.querySelector(`:is(${CONTROLS}):focus`);
  const twins = (wanted) =>
    [...main.querySelectorAll(CONTROLS)].filter((one) => one.tagName === focused.tagName && purpose(one) === wanted);
  const wanted = focused && purpose(focused);
  const place = focused && twins(wanted).indexOf(focused);
  for (const details of main.querySelectorAll("details")) {
    fresh.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
  }
  main.replaceChildren(...fresh.childNodes);
  if (focused) twins(wanted)[place]?.focus({ preventScroll: true });
}

function keepFresh(main, button) {
  let paused = false;
  const show = (state) => (button.textContent = button.dataset.state = paused ? "Paused" : state);

  async function refresh() {
    if (inUse(main)) return show("Held");
    try {
      // Built from its parts: fetch refuses an address that holds a password.
      const address = location.origin + location.pathname + location.search;
      const response = await fetch(address, { redirect: "error", signal: AbortSignal.timeout(GIVE_UP_MS) });
      if (!response.ok) return show("Stale");
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (paused || inUse(main)) return show("Held");
      replaceContent(main, page.querySelector("main"));
      show("Live");
    } catch {
      show("Stale");
    }
  }

  async function loop() {
    if (!paused && !document.hidden) await refresh();
    setTimeout(loop, REFRESH_MS);
  }

  button.hidden = false;
  button.addEventListener("click", () => {
    paused = !paused;
    show("Live");
  });
  show("Live");
  setTimeout(loop, REFRESH_MS);
}

document.addEventListener("change", ({ target }) => {
  if (target.id !== "all") return;
  for (const box of document.querySelectorAll("input[form=selected]")) box.checked = target.checked;
});

document.addEventListener("DOMContentLoaded", () => {
  const [theme, live, main] = ["theme", "live", "main"].map((id) => document.getElementById(id));
  theme.hidden = false;
  theme.addEventListener("click", switchTheme);
  if (live) keepFresh(main, live);
});
