// Has a real @ag-ui/client consume streams. Arguments: the client's package.
// Input: JSON, a list of {url, messages, tools} to run against a gateway, or of {stream} to replay.
// Output: JSON, for each either {messages} or {error}.
const { HttpAgent } = require(process.argv[2]);

const realFetch = globalThis.fetch;
console.error = console.warn = () => {};

async function consume({ url, stream, messages, tools }) {
  const replay = async () => new Response(stream, { headers: { "content-type": "text/event-stream" } });
  globalThis.fetch = stream === undefined ? realFetch : replay;
  const agent = new HttpAgent({ url: url ?? "http://127.0.0.1/", threadId: "thread", initialMessages: messages ?? [] });
  try {
    await agent.runAgent({ runId: "run", tools: tools ?? [] });
    return { messages: agent.messages };
  } catch (error) {
    return { error: String(error) };
  }
}

(async () => {
  const verdicts = [];
  for (const run of JSON.parse(require("node:fs").readFileSync(0, "utf8"))) verdicts.push(await consume(run));
  process.stdout.write(JSON.stringify(verdicts));
})();
