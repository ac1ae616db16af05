const viewer = document.querySelector("#viewer");
const photos = document.querySelector("#photos");
const [back, next] = viewer.querySelectorAll("[data-step]");
let current;

function show(photo) {
  current = photo;
  const shown = viewer.querySelector(".photo");
  shown.replaceChildren(...photo.cloneNode(true).children);
  const [figure, image] = shown.querySelectorAll("figure, img");
  for (const name of ["tabindex", "role"]) figure.removeAttribute(name);
  image.alt = shown.querySelector("h3").textContent;
  const file = figure.dataset[viewer.querySelector("input").checked ? "outlined" : "plain"];
  if (file) {
    // The thumbnail stays if the page has been moved away from its folder.
    const large = Object.assign(new Image(), { src: file });
    large.onload = () => (image.src = file);
  }
  const all = [...photos.children];
  viewer.querySelector("output").value = `${all.indexOf(photo) + 1} of ${all.length}`;
  back.disabled = !photo.previousElementSibling;
  next.disabled = !photo.nextElementSibling;
  if (!viewer.open) viewer.showModal();
}

function enlarge(event) {
  if (event.target.closest("figure") && (!event.key || ["Enter", " "].includes(event.key))) {
    event.preventDefault();
    show(event.target.closest("article"));
  }
}

photos.addEventListener("click", enlarge);
photos.addEventListener("keydown", enlarge);
back.addEventListener("click", () => show(current.previousElementSibling));
next.addEventListener("click", () => show(current.nextElementSibling));
viewer.addEventListener("close", () => current.scrollIntoView({ block: "nearest" }));
document.addEventListener("keydown", (event) => {
  if (viewer.open) ({ ArrowLeft: back, ArrowRight: next })[event.key]?.click();
});

const switches = document.querySelectorAll(".show-outlines");
for (const changed of switches) {
  changed.addEventListener("change", () => {
    for (const other of switches) other.checked = changed.checked;
    document.body.classList.toggle("plain-photos", !changed.checked);
    if (viewer.open) show(current);
  });
}

// The photos follow the order of the summary.
document.querySelector("#summary").addEventListener("sorted", ({ target }) => {
  const links = target.querySelectorAll("a[href^='#photo-']");
  photos.append(...[...links].map((link) => document.getElementById(link.hash.slice(1))));
});
