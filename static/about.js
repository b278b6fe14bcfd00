// The copy buttons of an atlas's page.

import { copyFrom } from "./viewer/dom.js";

for (const button of document.querySelectorAll("button")) {
  const { copies, volume } = button.dataset;
  button.addEventListener("click", () => {
    const address = volume && `precomputed://${new URL(volume, location.href)}`;
    copyFrom(button, address ?? document.getElementById(copies ?? "")?.textContent ?? "");
  });
}
