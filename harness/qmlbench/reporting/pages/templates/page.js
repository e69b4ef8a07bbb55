// Sorting, filtering and saving. The page reads the same without this script.
"use strict";

// The first number in a cell, as the report writes it: with commas, a true minus sign or a power of ten.
function numberIn(text) {
  const plain = text.replace("×10", "e").normalize("NFKC").replaceAll("−", "-").replace(/[,<>]/g, "");
  return parseFloat(plain.replace("∞", "Infinity")) * (plain.endsWith(" ms") ? 1e-3 : 1);
}

function sortBy(table, heading) {
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const numeric = heading.classList.contains("n");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    const key = numeric ? numberIn(text) : text;
    return { row, key, empty: text === "" || Number.isNaN(key) };
  });
  const compare = numeric ? (a, b) => (a > b) - (a < b) : new Intl.Collator("en", { numeric: true }).compare;
  keyed.sort((a, b) => a.empty - b.empty || (ascending ? 1 : -1) * compare(a.key, b.key));
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

function filterBy(table, query) {
  const words = query.toLowerCase().split(/\s+/);
  for (const row of table.tBodies[0].rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

for (const block of document.querySelectorAll("details.table")) {
  const table = block.querySelector("table");
  for (const heading of table.tHead.rows[0].cells) {
    heading.replaceChildren(element("button", { textContent: heading.textContent, title: "Sort" }));
    heading.addEventListener("click", () => sortBy(table, heading));
  }
  const filter = element("input", { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
  filter.addEventListener("input", () => filterBy(table, filter.value));
  block.querySelector(".tools").prepend(filter);
}

// Made here, so that the page need not hold each figure twice.
for (const figure of document.querySelectorAll("figure")) {
  const link = { href: figure.querySelector("img").src, download: `${figure.dataset.name}.svg` };
  figure.querySelector("figcaption").append(" ", element("a", { ...link, textContent: "Save as SVG" }));
}

// Mark the section in view.
const links = [...document.querySelectorAll("nav a:not(.failed)")];
function markSection() {
  const begun = links.filter((link) => document.querySelector(link.hash).getBoundingClientRect().top < 120);
  for (const link of links) link.ariaCurrent = link === (begun.at(-1) ?? links[0]) ? "true" : null;
}
addEventListener("scroll", markSection, { passive: true });
markSection();

// Not every browser lets a style sheet print what is folded.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const details of unfolded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of unfolded) details.open = false;
});
