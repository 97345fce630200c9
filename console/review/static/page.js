// The page works without this. It adds keys, lights the graph, and keeps a long search going.

let isLeaving = false; // a second key before the next post shows would answer for this one again
addEventListener("pageshow", () => (isLeaving = false));
addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, select, textarea");
  if (isLeaving || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = CSS.escape(event.key.toLowerCase());
  const control = document.querySelector(`[aria-keyshortcuts="${key}"]`);
  isLeaving = Boolean(control);
  control?.click();
});

for (const node of document.querySelectorAll(".graph a")) {
  const light = (isLit) => {
    for (const line of document.querySelectorAll(".graph line")) {
      line.classList.toggle("lit", isLit && [line.dataset.a, line.dataset.b].includes(node.dataset.value));
    }
  };
  for (const name of ["pointerenter", "focus"]) node.addEventListener(name, () => light(true));
  for (const name of ["pointerleave", "blur"]) node.addEventListener(name, () => light(false));
}

const onward = document.querySelector("a[data-follow]");
if (onward) location.replace(onward.href);
