// Airflow keeps its colour mode in localStorage. A served report cannot read that, and gets it by a cookie.
// It is short-lived, as the mode can change while none of these pages is open.
function followTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.dataset.theme = theme ?? "";
  document.cookie = `dsdiff_theme=${["light", "dark"].includes(theme) ? theme : ""}; max-age=600; samesite=lax`;
}
addEventListener("storage", followTheme);
addEventListener("pageshow", followTheme);

let typing, asked = 0;
async function search(form) {
  const url = `./?${new URLSearchParams(new FormData(form))}`, turn = ++asked;
  const html = await (await fetch(url)).text();
  const results = new DOMParser().parseFromString(html, "text/html").getElementById("results");
  if (turn !== asked) return;
  if (!results) return form.submit(); // the login has expired
  document.getElementById("results").replaceWith(results);
  history.replaceState(null, "", url);
}
addEventListener("input", ({ target }) => {
  if (target.type !== "search") return;
  clearTimeout(typing);
  typing = setTimeout(search, 200, target.form);
});

addEventListener("keydown", (event) => {
  const box = document.querySelector("[type=search]");
  if (event.key !== "/" || !box || event.target.matches("input")) return;
  event.preventDefault();
  box.focus();
});

// The second half of a double click can land on the page that the first half loaded, and there on another button.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());

followTheme();
