// Drives the server with AG-UI's own client, which refuses to go on while an interrupt is open.
import { HttpAgent } from "@ag-ui/client";

const [url, token] = process.argv.slice(1);
const headers = { Authorization: `Bearer ${token}` };
const agent = new HttpAgent({ url: `${url}/v1/agui`, headers, threadId: "t" });
const say = (content) => agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
const answers = (answer) => agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, ...answer }));
const steps = [];

async function run(resume) {
  await agent.runAgent({ resume });
  steps.push({ last: agent.messages.at(-1).content ?? "", open: agent.pendingInterrupts.length });
}

say("Book the attic");
await run();
await fetch(`${url}/v1/actions/${agent.pendingInterrupts[0].id}/reject`, { method: "POST", headers });
await run(answers({ status: "resolved", payload: { approved: true } }));
say("Book the porch");
await run();
say("No, tell me a joke");
await run(answers({ status: "cancelled" }));
console.log(JSON.stringify(steps));
