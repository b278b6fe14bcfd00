// Browsers run no modules in a page that is opened as a file, so this alone is a classic script.

if (location.protocol === "file:") {
  const advice = document.createElement("p");
  advice.className = "unhosted";
  advice.textContent =
    "This site works only from a web host. Copy its folder to one, or look at the atlas " +
    "on this computer with “atlaspress serve”.";
  document.body.append(advice);
}
