// The start of the report as a file.

import { startInAddress } from "./address.js";
import { historyPage } from "./history.js";
import { page } from "./page.js";

startInAddress(() => {
  const report = JSON.parse(document.getElementById("data").textContent);
  document.getElementById("plain").replaceWith(...(report.commits ? historyPage : page)(report));
});
