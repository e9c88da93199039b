// Selects the model and the family on the first screen, and switches the example's display.
(() => {
  const firstScreen = document.getElementById("first-screen");
  const overviews = firstScreen.querySelectorAll(".overview");

  /** Make each of `controls` show the one of `panels` at its own index. */
  function connectSelection(controls, panels, stateAttribute) {
    controls.forEach((control, selectedIndex) => {
      control.addEventListener("click", () => {
        controls.forEach((other, index) => {
          other.setAttribute(stateAttribute, index === selectedIndex);
          panels[index].hidden = index !== selectedIndex;
        });
      });
    });
  }

  connectSelection(firstScreen.querySelectorAll("nav button"), overviews, "aria-pressed");
  for (const overview of overviews) {
    const rows = overview.querySelectorAll("tbody tr");
    const viewer = overview.querySelector(".viewer");
    connectSelection(rows, overview.querySelectorAll(".example"), "aria-selected");
    for (const row of rows) row.addEventListener("focus", () => row.click());
    for (const button of viewer.querySelectorAll("[data-toggle]")) {
      button.addEventListener("click", () => {
        button.setAttribute("aria-pressed", viewer.classList.toggle(button.dataset.toggle));
      });
    }
    for (const image of viewer.querySelectorAll("svg")) {
      image.addEventListener("click", () => viewer.querySelector("[data-toggle=is-enlarged]").click());
    }
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") document.querySelector(".is-enlarged [data-toggle=is-enlarged]")?.click();
  });
})();
