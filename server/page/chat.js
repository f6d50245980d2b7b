let conversation = [];
let answering = null; // the AbortController of the answer that is coming

async function* eventsOf(response) {
  let unread = "";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unread + read.value).split("\n");
    unread = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  }
  throw new Error("the answer broke off");
}

// Follows the end of the log, unless the reader has scrolled away from it.
function changeLog(change) {
  const log = byId("messages");
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  change();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

async function streamAnswer(messages, view) {
  const request = { model: byId("model").value, messages, stream: true, stream_options: { include_usage: true } };
  const options = { method: "POST", body: JSON.stringify(request), signal: answering.signal };
  const start = performance.now();
  let ending = "";
  for await (const event of eventsOf(await ask("v1/chat/completions", options))) {
    if (event.error) throw new Error(event.error.message);
    const { delta = {}, finish_reason: reason } = event.choices[0] ?? {};
    if (reason === "length") ending = ", cut off by the context's end";
    changeLog(() => {
      view.reasoning.append(delta.reasoning_content ?? "");
      view.content.append(delta.content ?? "");
      const seconds = ((performance.now() - start) / 1000).toFixed(1);
      if (event.usage) view.note.append(`${event.usage.completion_tokens} tokens in ${seconds} s${ending}`);
    });
  }
}

function showAnswering(controller) {
  answering = controller;
  byId("send").hidden = Boolean(controller);
  byId("stop").hidden = !controller;
}

async function send(text) {
  const turns = conversation;
  const question = { role: "user", content: text };
  const view = { reasoning: element("p", "quiet"), content: element("p", "content"), note: element("p", "quiet") };
  const answer = element("article", "assistant", ...Object.values(view));
  byId("messages").append(element("article", "user", element("p", "", text)), answer);
  answer.scrollIntoView({ block: "nearest" });
  showAnswering(new AbortController());
  try {
    await streamAnswer([...turns, question], view);
  } catch (failure) {
    const isStopped = failure.name === "AbortError";
    changeLog(() => answer.append(element("p", isStopped ? "quiet" : "error", isStopped ? "Stopped" : failure.message)));
  }
  // Templates want the roles to alternate, so a question without an answer is left out.
  const content = view.content.textContent;
  if (content) turns.push(question, { role: "assistant", content });
  showAnswering(null);
}

function offerForChat(names) {
  const choice = byId("model");
  if (JSON.stringify(names) !== JSON.stringify([...choice.options].map((option) => option.value)))
    choice.replaceChildren(...names.map((name) => new Option(name, name)));
  byId("chat").hidden = names.length === 0;
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = byId("draft").value;
  if (answering || !text.trim()) return;
  event.target.reset();
  send(text);
});
byId("draft").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
});
byId("stop").addEventListener("click", () => answering?.abort());
byId("new-chat").addEventListener("click", () => {
  answering?.abort();
  conversation = [];
  byId("messages").replaceChildren();
});
