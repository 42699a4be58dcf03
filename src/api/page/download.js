// A list as a file for a spreadsheet. The server writes it, with the same code as the command's `-o csv`.

/** A link could not carry the token, so the file is fetched and then handed to the browser.
 * @param {string[]} path @param {Params} params */
function downloadButton(path, params) {
  const label = "Download CSV";
  const title = "All rows for this namespace, these buttons and this moment. A search does not narrow it.";
  const button = html("button", { class: "download", title, "data-key": "download", click: download }, label);
  async function download() {
    if (button.ariaDisabled) return;
    fill(button, "Downloading…").ariaDisabled = "true";
    fill(byId("trouble"));
    try {
      // A client of its own lets the download outlast the view.
      const file = await new Client(showWaiting).sheet(path, params);
      const href = URL.createObjectURL(file);
      html("a", { href, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), MINUTE);
    } catch (error) {
      fill(byId("trouble"), notice("error", "Nothing was downloaded.", sentence(asProblem(error).message)));
    } finally {
      fill(button, label).ariaDisabled = null;
    }
  }
  return button;
}
