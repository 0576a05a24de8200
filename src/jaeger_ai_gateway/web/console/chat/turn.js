// One turn on the wire: the request, its events, and the answers that the agent waits for.

import { Failure, request } from "../gateway.js";
import { serverSentEvents } from "../sse.js";
import { newId } from "./history.js";

const ADVICE = {
  agent_error: "The agent's own log may say more.",
  agent_lost: "Check that the agent is running, then try again.",
};

/** Feeds the history and the reply. Rejects if the turn fails, or if `signal` cancels it at the gateway. */
export async function runTurn(history, reply, tools, signal) {
  const apply = (event) => {
    history.apply(event);
    reply.apply(event);
  };

  async function runUiTool(asked) {
    if (signal.aborted) return;
    let outcome;
    try {
      outcome = { content: await tools.find((tool) => tool.name === asked.toolName).run(asked.arguments) };
    } catch (error) {
      outcome = { error: error.message };
    }
    // The gateway sends no result event for a UI tool.
    const content = JSON.stringify(outcome.content ?? { ...outcome, error_type: "tool_error" });
    apply({ type: "TOOL_CALL_RESULT", toolCallId: asked.toolCallId, content });
    await answer(asked, outcome).catch((error) => signal.aborted || reply.warn(error));
  }

  function answer({ runId, toolCallId, replica }, fields) {
    const headers = { "jaeger-ai-replica": replica };
    return request("/api/ai/tool-result", { json: { runId, toolCallId, ...fields }, headers, signal });
  }

  const json = {
    threadId: history.threadId,
    runId: newId(),
    messages: history.messages,
    tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
    forwardedProps: { jaeger: { resultTools: tools.map((tool) => tool.name), approvals: true } },
  };
  const response = await request("/api/ai/chat", { json, signal, headers: { accept: "text/event-stream" } });
  let uiCalls = Promise.resolve(); // One after the other, since they share the waterfall.
  try {
    for await (const data of serverSentEvents(response)) {
      const event = JSON.parse(data);
      if (event.type === "RUN_FINISHED") return;
      if (event.type === "RUN_ERROR") {
        reply.withdraw(event.message); // It came as text too, for clients that hide errors.
        throw new Failure(event.message, ADVICE[event.code]);
      }
      if (event.name === "jaeger.result_request") uiCalls = uiCalls.then(() => runUiTool(event.value));
      else if (event.name === "jaeger.approval_request")
        reply.askApproval(event.value, (approved) => answer(event.value, { approved }));
      else apply(event);
    }
  } catch (error) {
    if (error instanceof Failure || signal.aborted) throw error;
    console.error(error);
  }
  throw new Failure("The connection broke before the answer was complete.", "Check the status line, then try again.");
}
