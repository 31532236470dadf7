// Keys for links and buttons, and figures that refresh in place. Every page also works without this file.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
let leaving = false;

// A second press must not answer the task that is on its way out.
addEventListener("submit", (event) => {
  if (leaving) event.preventDefault();
  leaving = true;
  setTimeout(() => (leaving = false), 5000);
});
addEventListener("pageshow", () => (leaving = false));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || leaving) return;
  if (!/^[a-z]$/i.test(event.key) || event.target.matches("input:not([type=radio], [type=checkbox]), select, textarea")) return;
  const target = document.querySelector(`[data-key="${event.key.toLowerCase()}"]:not(input)`);
  if (!target) return;
  event.preventDefault();
  target.click();
});

// An invitation's code comes after the # of its link, which a browser sends to no server.
for (const code of all("[data-code]")) {
  code.value = location.hash.slice(1) || code.value;
  code.closest("label").hidden = Boolean(location.hash);
  history.replaceState(null, "", location.pathname);
}
for (const link of all("[data-link]")) {
  const { pathname, hash } = new URL(link.value);
  link.value = location.origin + pathname + hash; // behind a proxy, the server may not know its own address
  link.select();
}

async function load(address) {
  const reply = await fetch(address, { headers: { "X-Refresh": "1" } });
  return { reply, page: new DOMParser().parseFromString(await reply.text(), "text/html") };
}

// Tokens differ on every load, so they are left out of the comparison.
const signature = (region) => region.innerHTML.replace(/name="csrf_token" value="[^"]*"/g, "");
const shown = new Map(all("[data-live]").map((region) => [region.id, signature(region)]));
const focusable = (region) => all("a, button, summary, [tabindex]", region);

function replace(region, fresh) {
  const focused = focusable(region).indexOf(document.activeElement);
  const open = all("details", region).map((details) => details.open);
  region.replaceChildren(...fresh.childNodes);
  all("details", region).forEach((details, n) => (details.open = open[n] ?? false));
  focusable(region)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const { reply, page } = await load(document.querySelector("[data-from]")?.dataset.from ?? location.href);
  if (reply.status >= 500) throw new Error(page.querySelector("main [role=alert]:not(#offline)")?.textContent ?? "");
  if (leaving) return;
  if (reply.redirected || all("[data-live]").some((region) => !page.getElementById(region.id))) return location.reload();
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    const editing = region.contains(document.activeElement) && document.activeElement.matches("input, select");
    if (editing || signature(fresh) === shown.get(region.id)) continue;
    shown.set(region.id, signature(fresh));
    replace(region, fresh);
  }
}

async function follow() {
  for (;;) {
    const offline = document.getElementById("offline");
    await new Promise((wake) => setTimeout(wake, document.querySelector("[data-busy]") ? 1000 : 5000));
    if (document.hidden || leaving) continue;
    try {
      await refresh();
      offline.hidden = true;
    } catch (error) {
      offline.querySelector("[data-cause]").textContent = (error.name === "Error" && error.message) || "The server may be down.";
      offline.hidden = leaving;
    }
  }
}
if (shown.size) follow();

// The doctor waits for Label Studio and makes it write, so it is not asked on every refresh. It is asked when the troubles
// above it change, when the lead comes back to the page, and now and then for as long as it finds an error.
async function consult(doctor) {
  const troubles = (page) => page.getElementById("troubles").dataset.troubles;
  const link = () => doctor.querySelector("a.button");
  let checkedFor = doctor.querySelector("[data-unchecked]") ? null : troubles(document);
  let checkedAt = performance.now();
  document.addEventListener("visibilitychange", () => (checkedFor = null));
  for (;;) {
    const isDue = doctor.querySelector(".notice.error, [data-unchecked]") && performance.now() - checkedAt > 15000;
    if (!document.hidden && !leaving && (isDue || checkedFor !== troubles(document))) {
      checkedFor = troubles(document);
      all(".notice, .muted", doctor).forEach((finding) => isDue || finding.remove());
      link().textContent = "Checking…";
      try {
        replace(doctor, (await load(link().href)).page.getElementById("doctor"));
      } catch {
        link().textContent = "Run the checks";
        link().toggleAttribute("data-unchecked", true);
      }
      checkedAt = performance.now();
    }
    await new Promise((wake) => setTimeout(wake, 250));
  }
}
all("#doctor").forEach(consult);
