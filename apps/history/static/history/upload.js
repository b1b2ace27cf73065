// Says at once that files are over the limit. The server refuses them unread, which a browser shows badly.
document.addEventListener("change", ({ target }) => {
  const most = Number(target.dataset.mostBytes);
  if (!most) return;
  const size = [...target.files].reduce((sum, file) => sum + file.size, 0);
  const megabytes = (bytes) => Math.ceil(bytes / 1e6).toLocaleString("en");
  if (size > most) {
    target.setCustomValidity(`These are ${megabytes(size)} MB, and the limit is ${megabytes(most)} MB. Split them.`);
  } else {
    target.setCustomValidity(target.files.length > target.dataset.mostFiles ? "These are too many. Zip them." : "");
  }
  target.reportValidity();
});
