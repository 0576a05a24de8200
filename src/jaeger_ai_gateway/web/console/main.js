// Starts the console: finds out who is calling, then puts the panels together.

import { ChatPanel } from "./chat/panel.js";
import { uiTools } from "./chat/ui-tools.js";
import { el, fill, problem } from "./dom.js";
import { Frame } from "./frame.js";
import { BASE } from "./gateway.js";
import { InspectorPanel } from "./inspector/panel.js";
import { chooseTenant, signIn } from "./sign-in.js";
import { readStatus, StatusLine } from "./status.js";
import { restoreTheme } from "./theme.js";
import { traceIdIn } from "./trace/links.js";
import { TracePanel } from "./trace/panel.js";

const query = new URLSearchParams(location.search);
// The page of Jaeger's UI that turned the user away. Only a path will do: anything else could lead to another site.
const nextPage = /^\/(?![/\\])[!-~]*$/.test(query.get("next")) ? BASE + query.get("next") : "";

const may = (caller, scope) => caller.scopes?.includes(scope) ?? true;

async function start() {
  let report = await readStatus();
  if (!report.caller) {
    await signIn();
    report = await readStatus();
    if (!report.caller) throw new Error("The browser did not keep the sign-in. Allow cookies for this site.");
    if (nextPage && may(report.caller, "jaeger_ui")) return location.replace(nextPage);
  }
  const tenant = await chooseTenant(report);
  const status = new StatusLine(report);
  const trace = new TracePanel();
  const follow = (traceId, spanIds) => {
    frame.show("trace");
    trace.reveal(traceId, spanIds).catch(() => {}); // The panel shows what failed.
  };
  const chat = new ChatPanel({
    tools: uiTools(trace, () => frame.hint("trace")),
    follow,
    traceWithSpan: (spanId) => trace.traceWithSpan(spanId),
    onApproval: () => frame.hint("chat"),
    onFailure: () => status.refresh(),
  });
  const inspector = may(report.caller, "inspect") ? new InspectorPanel() : undefined;
  const frame = new Frame({ chat, trace, inspector }, report.caller, tenant);
  fill(document.body, frame.header, frame.main, status.element);

  const traceId = query.get("trace") ?? traceIdIn(nextPage);
  if (traceId) follow(traceId);
  else if (matchMedia("(pointer: fine)").matches) chat.focus();
}

restoreTheme();
start().catch((error) => {
  const retry = el("button", { onclick: () => location.reload() }, "Try again");
  fill(document.body, el("main.gate", {}, problem(error, retry)));
});
