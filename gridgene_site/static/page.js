// What every page does: say when live parts have lost the server, and ask before a drastic button.
const offline = document.getElementById("offline");

document.addEventListener("htmx:beforeSwap", (event) => {
  // An ended session answers with the sign-in page, which has nothing to swap in.
  if (new URL(event.detail.xhr.responseURL).pathname.startsWith("/accounts/")) {
    event.detail.shouldSwap = false;
    location.reload();
  }
});

document.addEventListener("htmx:afterRequest", (event) => {
  offline.hidden = Boolean(event.detail.successful);
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
