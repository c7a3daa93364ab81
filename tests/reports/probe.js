// Uses a page as a reader would, and then replaces it with what was seen, as JSON.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const rows = () => all("#table tbody tr").map((row) => [...row.cells].map((cell) => cell.textContent));
  const seen = {
    text: document.title + "\n" + all("header, main > :not(script)").map((part) => part.innerText).join("\n"),
    tags: [...new Set(all("*").map((element) => element.localName))],
    scripts: all("script").length,
    plots: all("svg").map((plot) => plot.getAttribute("aria-label")),
    links: all("[href], [src]").map((link) => link.getAttribute("href") ?? link.getAttribute("src")),
    is_too_wide: document.documentElement.scrollWidth > innerWidth,
    headings: all("#table th").map((heading) => heading.textContent),
    opened: rows(),
    // For each column, the rows after one click on its heading and after another.
    sorted: all("#table th button").map((button) => [0, 1].map(() => (button.click(), rows()))),
  };
  for (const filter of all("#filter")) {
    filter.value = decodeURIComponent(location.hash.slice(1));
    filter.dispatchEvent(new Event("input"));
    seen.filtered = rows();
  }
  const escaped = (letter) => "\\u" + letter.charCodeAt(0).toString(16).padStart(4, "0");
  document.documentElement.textContent = JSON.stringify(seen).replace(/[<>&\u00a0]/g, escaped);
}
